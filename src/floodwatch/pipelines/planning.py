"""`floodwatch plan`: a run's settings and tables, loaded as `kedro run` would, and then forecast."""

from floodwatch.config.validation import validate_settings
from floodwatch.errors import UserError, suggest
from floodwatch.pipelines.ingest.nodes import ingest
from floodwatch.pipelines.preprocess.nodes import prepare_tables
from floodwatch.pipelines.studies import open_catalog
from floodwatch.steps.forecast import Forecast, forecast
from floodwatch.steps.running import working_in
from floodwatch.steps.work import TRAINING_PIPELINES, choose_work, with_splits_for_captures


def plan_run(pipeline: str | None, environment: str | None, params: str) -> Forecast:
    if pipeline and pipeline not in TRAINING_PIPELINES:
        raise UserError(
            f"--pipeline: {pipeline!r} trains nothing. {suggest(pipeline, TRAINING_PIPELINES)}"
        )
    catalog = open_catalog(environment, params)
    settings, store = validate_settings(catalog.load("parameters")), catalog.load("store")
    settings = with_splits_for_captures(settings, store.credentials)
    work = choose_work(settings, [pipeline] if pipeline else TRAINING_PIPELINES)
    with working_in(store, settings):
        return forecast(prepare_tables(store, ingest(store, settings), settings), settings, work)
