"""`floodwatch plan`: a run's settings and tables, loaded as `kedro run` would, and then forecast."""

from pathlib import Path
from typing import Any

from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project
from kedro.utils import find_kedro_project
from omegaconf import OmegaConf

from floodwatch.config.validation import validate_settings
from floodwatch.errors import UserError, suggest
from floodwatch.pipelines.ingest.nodes import ingest
from floodwatch.pipelines.preprocess.nodes import prepare_tables
from floodwatch.steps.forecast import Forecast, forecast
from floodwatch.steps.work import TRAINING_PIPELINES, choose_work, with_splits_for_captures


def plan_run(pipeline: str | None, environment: str | None, params: str) -> Forecast:
    if pipeline and pipeline not in TRAINING_PIPELINES:
        raise UserError(
            f"--pipeline: {pipeline!r} trains nothing. {suggest(pipeline, TRAINING_PIPELINES)}"
        )
    study = find_kedro_project(Path.cwd())
    if study is None:
        raise UserError(
            "This folder is not a study. Make one with `floodwatch init DIR`, and run this in it."
        )
    pairs = [pair.strip() for pair in params.split(",") if pair.strip()]
    if not all("=" in pair for pair in pairs):
        raise UserError("--params takes name=value pairs, joined by commas.")
    given: Any = OmegaConf.to_container(OmegaConf.from_dotlist(pairs))
    bootstrap_project(study)
    with KedroSession.create(study, env=environment, runtime_params=given) as session:
        catalog = session.load_context().catalog  # type: ignore[attr-defined]
        settings, store = validate_settings(catalog.load("parameters")), catalog.load("store")
    settings = with_splits_for_captures(settings)
    work = choose_work(settings, [pipeline] if pipeline else TRAINING_PIPELINES)
    return forecast(prepare_tables(store, ingest(store, settings), settings), settings, work)
