"""Open a study's catalog as `kedro run` would, and read what a run is set to do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.utils import find_kedro_project
from omegaconf import OmegaConf

from floodwatch.config.schema import Settings
from floodwatch.config.sections import field_types, settings_from
from floodwatch.errors import UserError, suggest
from floodwatch.study.planning.choices import NAMED_MODELS, TRAINING_PIPELINES


def settings_in(catalog: DataCatalog) -> Settings:
    return settings_from({name: catalog.load(f"params:{name}") for name in field_types(Settings)})


def pipeline_named(names: Sequence[str] | None) -> Pipeline:
    """The pipelines that `--pipeline` names, as one; with no names, the default one."""
    for name in set(names or ()) - set(pipelines):
        raise UserError(f"--pipeline: there is no {name!r}. {suggest(name, pipelines)}")
    return sum((pipelines[name] for name in names or ["__default__"]), Pipeline([]))


def training_pipelines_in(pipeline: Pipeline) -> set[str]:
    """The names of the training pipelines that have a training node in this pipeline."""
    namespaces = (node.namespace or "" for node in pipeline.nodes if "training" in node.tags)
    return {name.partition(".")[0] for name in namespaces} & {*TRAINING_PIPELINES, NAMED_MODELS}


def open_catalog(environment: str | None, params: str = "") -> DataCatalog:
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
        return session.load_context().catalog  # type: ignore[attr-defined]
