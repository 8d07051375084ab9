from kedro.pipeline import Node, Pipeline

from floodwatch.pipelines.ingest.nodes import ingest
from floodwatch.reporting.summaries import ingest_files


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(ingest, ["store", "settings"], "datasets", name="ingest"),
            Node(ingest_files, "datasets", "ingest_summary", name="summarise_ingest"),
        ]
    )
