from collections.abc import Callable

from kedro.pipeline import Node, Pipeline

from floodwatch.pipelines.preprocess import nodes
from floodwatch.reporting.summaries import audit_files


def create_pipeline() -> Pipeline:
    wiring: list[tuple[Callable, list[str], str]] = [
        (nodes.prepare_tables, ["datasets", "settings"], "tables"),
        (nodes.prepare_second_tables, ["tables", "settings"], "second_tables"),
        (nodes.split_tables, ["tables", "settings", "work"], "folds"),
        (nodes.audit_folds, ["folds", "settings"], "audits"),
        (nodes.select_columns, ["audits", "settings", "work"], "selections"),
        (nodes.balance_folds, ["audits", "settings", "work"], "balances"),
    ]
    return Pipeline(
        [
            *(
                Node(run, ["store", *inputs], output, name=run.__name__)
                for run, inputs, output in wiring
            ),
            Node(audit_files, "audits", "audit_summary", name="summarise_audits"),
        ]
    )
