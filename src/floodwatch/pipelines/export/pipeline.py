from kedro.pipeline import Node, Pipeline

from floodwatch.pipelines.export.nodes import export_detector
from floodwatch.pipelines.report.pipeline import EVIDENCE, RECOMMENDING
from floodwatch.pipelines.wiring import inputs


def create_pipeline() -> Pipeline:
    wiring = inputs(*EVIDENCE, params=("export", "models", *RECOMMENDING))
    return Pipeline(
        [
            Node(
                export_detector,
                wiring,
                "detector",
                name="export_detector",
                namespace="export",
                tags="publishing",
            )
        ]
    )
