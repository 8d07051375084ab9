"""The pipelines. Each includes the steps that it needs, as finished work costs nothing."""

from kedro.pipeline import Pipeline

from floodwatch.pipelines.export.pipeline import create_pipeline as export_nodes
from floodwatch.pipelines.gan_augment.pipeline import create_pipeline as gan_nodes
from floodwatch.pipelines.ingest.pipeline import create_pipeline as ingest_nodes
from floodwatch.pipelines.preprocess.pipeline import create_pipeline as preprocess_nodes
from floodwatch.pipelines.report.pipeline import create_pipeline as report_nodes
from floodwatch.pipelines.training.pipeline import create_pipeline as training_nodes
from floodwatch.steps.work import GAN_PIPELINE, MODEL_PIPELINES


def register_pipelines() -> dict[str, Pipeline]:
    ingest = ingest_nodes()
    preprocess = ingest + preprocess_nodes()
    report = preprocess + report_nodes()
    training = {name: report + training_nodes(name) for name in MODEL_PIPELINES}
    training[GAN_PIPELINE] = report + gan_nodes()
    everything = sum(training.values(), export_nodes())
    return {
        "__default__": everything,
        "ingest": ingest,
        "preprocess": preprocess,
        **training,
        "report": report,
        "export": everything,
    }
