"""What becomes of made rows besides training: they are judged, and exported beside the real ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from floodwatch.balancing.validity import Rules
from floodwatch.evaluation.splits import TEST, TRAINING
from floodwatch.features.matrix import numbers_of
from floodwatch.sources.conversion import ROWS_FILE
from floodwatch.steps.audits import audited_rows
from floodwatch.steps.balances import made_rows
from floodwatch.steps.folds import part_of, rows_of
from floodwatch.storage.store import Artifact, Record, Step


@dataclass(frozen=True)
class JudgeRows(Step):
    """Against the fold's test rows. Like a test score, this is reported and decides nothing."""

    kind = "qualities"
    balance: Artifact

    def build(self, folder: Path) -> Record:
        from floodwatch.balancing.quality import LEAST_HELD_OUT, judge_rows

        audit = self.balance.linked("audit")
        training, test = audited_rows(audit, TRAINING), audited_rows(audit, TEST)
        made, classes = (
            made_rows(self.balance, training),
            audit.linked("fold").linked("table").record["classes"],
        )
        judged = {}
        for target, name in enumerate(classes):
            own = [
                rows.take(np.flatnonzero(rows.targets == target)) for rows in (made, test, training)
            ]
            if len(own[0]) and len(own[1]) >= LEAST_HELD_OUT:
                judged[name] = judge_rows(own[0], own[1], own[2])
        invalid = int(Rules.of(training).broken_by(made.values).sum())
        return {
            "balance": self.balance.name,
            "classes": judged,
            "invalid_share": invalid / max(len(made), 1),
        }


@dataclass(frozen=True)
class AugmentedTable(Step):
    """A fold's real training rows and the made ones, in the table's units, for another tool."""

    kind = "augmented"
    balance: Artifact

    def build(self, folder: Path) -> Record:
        audit = self.balance.linked("audit")
        table = part_of(audit.linked("fold"), TRAINING)
        real = rows_of(table, audit.record["inputs"])
        made = made_rows(self.balance, real)
        columns = {}
        for index, name in enumerate(real.columns):
            values = np.r_[real.values[:, index], made.values[:, index]]
            if real.is_category[index]:
                codes, first = np.unique(numbers_of(table[name]), return_index=True)
                values = table[name].take(
                    first[np.searchsorted(codes, values).clip(max=len(codes) - 1)]
                )
            columns[name] = values
        classes = pa.array(list(audit.linked("fold").linked("table").record["classes"]))
        added = {
            "label": classes.take(np.r_[real.targets, made.targets]),
            "synthetic": np.arange(len(real) + len(made)) >= len(real),
        }
        for name, values in added.items():
            columns[name if name not in columns else f"floodwatch_{name}"] = values
        pq.write_table(pa.table(columns), folder / ROWS_FILE)
        return {"about": self.balance.record["about"], "balance": self.balance.name}
