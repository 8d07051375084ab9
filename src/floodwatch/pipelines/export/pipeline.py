from kedro.pipeline import Node, Pipeline

from floodwatch.pipelines.export.nodes import export_detector


def create_pipeline() -> Pipeline:
    return Pipeline(
        [Node(export_detector, ["store", "findings"], "detector", name="export_detector")]
    )
