from functools import partial

from kedro.pipeline import Node, Pipeline

from floodwatch.config.sections import EXECUTOR
from floodwatch.pipelines.preprocess import nodes
from floodwatch.pipelines.wiring import inputs
from floodwatch.reporting.summaries import audit_files


def create_pipeline() -> Pipeline:
    node, data = partial(Node, namespace="preprocess", tags="data"), ("data", "datasets", *EXECUTOR)
    return Pipeline(
        [
            node(
                nodes.prepare_tables,
                inputs(ingested="datasets", params=("task", "features", *data)),
                "tables",
                name="prepare_tables",
            ),
            node(
                nodes.prepare_second_tables,
                inputs("tables", params=data),
                "second_tables",
                name="prepare_second_tables",
            ),
            node(
                nodes.split_tables,
                inputs("tables", params=("split", "seeds", "pipeline", *EXECUTOR)),
                "folds",
                name="split_tables",
            ),
            node(
                nodes.audit_folds,
                inputs("folds", params=("features.audit", *EXECUTOR)),
                "audits",
                name="audit_folds",
            ),
            node(audit_files, "audits", "audit_summary", name="summarise_audits"),
        ]
    )
