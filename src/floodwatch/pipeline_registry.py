"""The pipelines. Each includes the steps that it needs, as finished work costs nothing."""

from importlib import import_module
from importlib.util import find_spec
from inspect import signature

from kedro.pipeline import Pipeline

from floodwatch.errors import UserError
from floodwatch.pipelines.export import pipeline as export
from floodwatch.pipelines.gan_augment import pipeline as gan_augment
from floodwatch.pipelines.ingest import pipeline as ingest
from floodwatch.pipelines.planning import pipeline as planning
from floodwatch.pipelines.preprocess import pipeline as preprocess
from floodwatch.pipelines.report import pipeline as report
from floodwatch.pipelines.training import pipeline as training
from floodwatch.study.planning.choices import GAN_PIPELINE, MODEL_PIPELINES

_STUDYS_MODULE = "study_pipelines"


def register_pipelines() -> dict[str, Pipeline]:
    prepared = ingest.create_pipeline() + preprocess.create_pipeline()
    planned = prepared + planning.create_pipeline()
    trainings = {name: training.create_pipeline(name) for name in MODEL_PIPELINES}
    trainings[GAN_PIPELINE] = gan_augment.create_pipeline()
    all_training = sum(trainings.values(), Pipeline([]))
    reporting, exporting = report.create_pipeline(), export.create_pipeline()
    pipelines = {
        "__default__": planned + all_training + reporting + exporting,
        "ingest": ingest.create_pipeline(),
        "preprocess": planned + all_training.only_nodes_with_tags("selection"),
        **{name: planned + nodes + reporting for name, nodes in trainings.items()},
        "report": prepared + reporting - reporting.only_nodes_with_tags(report.RETRAINING),
        "export": planned + training.create_named_models_pipeline() + reporting + exporting,
    }
    return pipelines | _added_by_the_study(pipelines)


def _added_by_the_study(pipelines: dict[str, Pipeline]) -> dict[str, Pipeline]:
    """The pipelines of a study's `study_pipelines.py`. Kedro puts its folder on the import path."""
    if find_spec(_STUDYS_MODULE) is None:
        return {}
    register = getattr(import_module(_STUDYS_MODULE), "register_pipelines", None)
    if register is None or not signature(register).parameters:
        raise UserError(f"{_STUDYS_MODULE}.py must define register_pipelines(pipelines).")
    return register(dict(pipelines))
