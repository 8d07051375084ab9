"""What becomes of synthetic rows besides training: they are judged, and exported beside the real ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from floodwatch.engine.store import Artifact, Record, Step
from floodwatch.ml.balancing.validity import Rules
from floodwatch.ml.matrix import numbers_of
from floodwatch.ml.splits import TEST, TRAINING
from floodwatch.study.data.audits import audited_rows
from floodwatch.study.data.folds import part_of, rows_of, table_of
from floodwatch.study.training.balances import stored_synthetic_rows
from floodwatch.tables.conversion import ROWS_FILE


@dataclass(frozen=True)
class JudgeRows(Step):
    """Compare synthetic rows with the fold's test rows. The result is reported, and decides nothing."""

    kind = "qualities"
    balance: Artifact

    def build(self, folder: Path) -> Record:
        from floodwatch.ml.balancing.quality import LEAST_HELD_OUT, judge_rows

        audit = self.balance.linked("audit")
        training, test = audited_rows(audit, TRAINING), audited_rows(audit, TEST)
        synthetic, classes = (
            stored_synthetic_rows(self.balance, training),
            audit.linked("fold").linked("table").record["classes"],
        )
        judged = {}
        for target, name in enumerate(classes):
            of_class = [
                rows.take(np.flatnonzero(rows.targets == target))
                for rows in (synthetic, test, training)
            ]
            if len(of_class[0]) and len(of_class[1]) >= LEAST_HELD_OUT:
                judged[name] = judge_rows(of_class[0], of_class[1], of_class[2])
        invalid = int(Rules.of(training).broken_by(synthetic.values).sum())
        return {
            "balance": self.balance.name,
            "classes": judged,
            "invalid_share": invalid / max(len(synthetic), 1),
        }


@dataclass(frozen=True)
class AugmentedTable(Step):
    """A fold's real training rows and the synthetic ones, in the table's units, for another tool."""

    kind = "augmented"
    balance: Artifact

    def build(self, folder: Path) -> Record:
        pq.write_table(augmented_table(self.balance), folder / ROWS_FILE)
        rows = sum(self.balance.record["made_rows"].values())
        return {
            "about": self.balance.record["about"],
            "balance": self.balance.name,
            "synthetic_rows": rows,
        }


def augmented_table(balance: Artifact) -> pa.Table:
    audit = balance.linked("audit")
    table = part_of(audit.linked("fold"), TRAINING)
    real = rows_of(table, audit.record["inputs"])
    synthetic, columns = stored_synthetic_rows(balance, real), {}
    for index, name in enumerate(real.columns):
        values = np.r_[real.values[:, index], synthetic.values[:, index]]
        if real.is_category[index]:
            codes, first_rows = np.unique(numbers_of(table[name]), return_index=True)
            positions = np.searchsorted(codes, values).clip(max=len(codes) - 1)
            values = table[name].take(first_rows[positions])
        columns[name] = values
    classes = pa.array(list(table_of(audit).record["classes"]))
    added = {
        "label": classes.take(np.r_[real.targets, synthetic.targets]),
        "synthetic": np.arange(len(real) + len(synthetic)) >= len(real),
    }
    for name, values in added.items():
        columns[name if name not in columns else f"floodwatch_{name}"] = values
    return pa.table(columns)
