"""The weights or new rows that one balancer gives one fold."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from floodwatch.config.methods import Growth
from floodwatch.energy.recorder import Recorder
from floodwatch.engine.store import Artifact, Record, Step, save_arrays
from floodwatch.ml.balancing.interface import Balanced, Imbalanced
from floodwatch.ml.balancing.registry import BALANCERS
from floodwatch.ml.matrix import numbers_of
from floodwatch.ml.rows import Rows
from floodwatch.ml.splits import TRAINING
from floodwatch.plugins import load, module_of
from floodwatch.study.data.audits import audited_rows
from floodwatch.study.data.folds import fold_seed, part_of, rows_in, table_of
from floodwatch.study.data.ingest import columns_in
from floodwatch.study.data.tables import bytes_of
from floodwatch.tables.layout import Role

SYNTHETIC_FILE = "made.safetensors"
_QUICK_ROWS = 300_000
_NO_GROWTH = Growth(rare_share=1, ratio=None, max_new_rows=0)


@dataclass(frozen=True)
class BalanceFold(Step):
    kind = "balances"
    audit: Artifact
    balancer: str
    settings: Any
    growth: Growth | None  # None for a balancer that makes no rows.

    def options(self) -> Record:
        growth = {"growth": asdict(self.growth)} if self.growth else {}
        return growth | (asdict(self.settings) if self.settings else {})

    def plugins(self) -> tuple[str, ...]:
        return (module_of(BALANCERS[self.balancer]),)

    def is_slow(self) -> bool:
        return self.growth is not None and table_of(self.audit).record["rows"] > _QUICK_ROWS

    def memory_bytes(self) -> float:
        return 3 * bytes_of(table_of(self.audit))

    def balance(self, task: Imbalanced) -> Balanced:
        return load(BALANCERS[self.balancer])(task, self.settings)

    def build(self, folder: Path) -> Record:
        classes = table_of(self.audit).record["classes"]
        task = imbalanced_rows(self.audit, self.growth)
        rows = task.rows
        load(BALANCERS[self.balancer])  # Importing a library is no part of the work.
        # On one thread, as the order of equally near neighbours depends on their number.
        with threadpool_limits(1), Recorder() as recorder:
            balanced = self.balance(task)
        synthetic = balanced.synthetic or rows.take(np.empty(0, int))
        save_arrays(folder / SYNTHETIC_FILE, values=synthetic.values, targets=synthetic.targets)
        counts = np.bincount(synthetic.targets, minlength=len(classes)).tolist()
        return {
            "about": self.audit.record["about"] | {"balancer": self.balancer},
            "audit": self.audit.name,
            "class_weights": balanced.class_weights,
            "made_rows": {
                name: count for name, count in zip(classes, counts, strict=True) if count
            },
            "details": balanced.details,
            "phases": {"generation": recorder.reading.to_json()},
        }


def imbalanced_rows(audit: Artifact, growth: Growth | None) -> Imbalanced:
    """The fold's training rows for a balancer. With no growth, only their classes are read."""
    fold, table = audit.linked("fold"), table_of(audit).record
    if growth is None:
        return Imbalanced(rows_in(fold, TRAINING, []), len(table["classes"]), _NO_GROWTH, 0)
    names = flow_columns(table)
    flows = flows_of(part_of(fold, TRAINING, names)) if names else None
    rows = audited_rows(audit, TRAINING)
    return Imbalanced(rows, len(table["classes"]), growth, fold_seed(fold), flows)


def flow_columns(table: Record) -> list[str]:
    """The columns of a row's source, destination and time, if the table has them."""
    addresses, clocks = (
        [c.name for c in columns_in(table) if c.role == role] for role in (Role.ADDRESS, Role.CLOCK)
    )
    return [*addresses[:2], clocks[0]] if len(addresses) >= 2 and clocks else []


def flows_of(rows: pa.Table) -> np.ndarray:
    return np.column_stack([numbers_of(column) for column in rows.columns])


def stored_synthetic_rows(balance: Artifact, like: Rows) -> Rows:
    """The balancer's new rows, in the columns of `like`."""
    stored, inputs = balance.arrays(SYNTHETIC_FILE), balance.linked("audit").record["inputs"]
    if not len(stored["targets"]):
        return like.take(stored["targets"])
    values = stored["values"].take([inputs.index(name) for name in like.columns], axis=1)
    return replace(like, values=values, targets=stored["targets"])
