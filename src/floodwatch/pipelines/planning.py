"""`floodwatch plan`: a run's settings and tables, loaded as `kedro run` would, and then forecast."""

from floodwatch.config.validation import validate_settings
from floodwatch.errors import UserError, suggest
from floodwatch.pipelines.ingest.nodes import ingest
from floodwatch.pipelines.preprocess.nodes import prepare_tables
from floodwatch.pipelines.studies import open_catalog
from floodwatch.steps.forecast import Forecast, forecast
from floodwatch.steps.running import without_earlier_models, working_in
from floodwatch.steps.work import TRAINING_PIPELINES, with_splits_for_captures, work_of_run

_PLANNED = (*TRAINING_PIPELINES, "export", "__default__")


def plan_run(pipeline: str | None, environment: str | None, params: str) -> Forecast:
    if pipeline and pipeline not in _PLANNED:
        raise UserError(f"--pipeline: {pipeline!r} trains nothing. {suggest(pipeline, _PLANNED)}")
    catalog = open_catalog(environment, params)
    settings, store = validate_settings(catalog.load("parameters")), catalog.load("store")
    settings = with_splits_for_captures(settings, store.credentials)
    work = work_of_run(settings, [pipeline or "__default__"])
    with working_in(store, settings):
        tables = prepare_tables(store, ingest(store, settings), settings)
        if pipeline == "export":
            work = without_earlier_models(work, tables, settings)
        return forecast(tables, settings, work)
