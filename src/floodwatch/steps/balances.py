"""The weights or new rows that one balancer gives one fold."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from floodwatch.balancing.interface import Balanced, Imbalanced
from floodwatch.balancing.registry import BALANCERS
from floodwatch.config.plugins import load, module_of
from floodwatch.config.schema import Growth
from floodwatch.energy.recorder import Recorder
from floodwatch.evaluation.splits import TRAINING
from floodwatch.features.rows import Rows
from floodwatch.steps.audits import audited_rows
from floodwatch.steps.folds import fold_seed
from floodwatch.storage.store import Artifact, Record, Step, save_arrays

MADE_FILE = "made.safetensors"
_NO_GROWTH = Growth(rare_share=1, ratio=None, max_new_rows=0)


@dataclass(frozen=True)
class BalanceFold(Step):
    kind = "balances"
    audit: Artifact
    balancer: str
    settings: Any
    growth: Growth | None  # None for a balancer that makes no rows.
    threads: int = field(default=1, compare=False)

    def plugins(self) -> tuple[str, ...]:
        return (module_of(BALANCERS[self.balancer]),)

    def build(self, folder: Path) -> Record:
        balance, fold = load(BALANCERS[self.balancer]), self.audit.linked("fold")
        classes = fold.linked("table").record["classes"]
        rows = audited_rows(self.audit, TRAINING)
        task = Imbalanced(rows, len(classes), self.growth or _NO_GROWTH, fold_seed(fold))
        with threadpool_limits(self.threads), Recorder() as recorder:
            balanced: Balanced = balance(task, self.settings)
        made = balanced.made or rows.take(np.empty(0, int))
        save_arrays(folder / MADE_FILE, values=made.values, targets=made.targets)
        counts = np.bincount(made.targets, minlength=len(classes)).tolist()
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


def made_rows(balance: Artifact, like: Rows) -> Rows:
    """The balancer's new rows, in the columns of `like`."""
    stored, inputs = balance.arrays(MADE_FILE), balance.linked("audit").record["inputs"]
    values = stored["values"].take([inputs.index(name) for name in like.columns], axis=1)
    return replace(like, values=values, targets=stored["targets"])
