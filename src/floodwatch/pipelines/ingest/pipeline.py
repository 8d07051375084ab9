from functools import partial

from kedro.pipeline import Node, Pipeline

from floodwatch.config.sections import EXECUTOR
from floodwatch.pipelines.ingest.nodes import ingest
from floodwatch.pipelines.wiring import inputs
from floodwatch.reporting.summaries import ingest_files


def create_pipeline() -> Pipeline:
    node = partial(Node, namespace="ingest", tags="data")
    return Pipeline(
        [
            node(
                ingest,
                inputs("store", params=("data", "datasets", *EXECUTOR)),
                "datasets",
                name="read_data",
            ),
            node(ingest_files, "datasets", "ingest_summary", name="summarise_ingest"),
        ]
    )
