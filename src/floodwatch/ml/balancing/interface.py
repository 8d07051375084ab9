"""What every balancer provides: a function from `Imbalanced` to `Balanced`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from floodwatch.config.methods import Growth
from floodwatch.ml.rows import Rows


@dataclass(frozen=True)
class Imbalanced:
    """All that a balancer may see: real training rows, in the table's units."""

    rows: Rows
    class_count: int
    growth: Growth
    seed: int
    flows: np.ndarray | None = None  # Each row's source, destination and time, for graphs only.

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.rows.targets, minlength=self.class_count)

    @property
    def rare(self) -> np.ndarray:
        return is_rare(self.counts, self.growth)

    @property
    def wanted(self) -> np.ndarray:
        return wanted_rows(self.counts, self.growth)


def is_rare(counts: np.ndarray, growth: Growth) -> np.ndarray:
    return (counts > 0) & (counts < growth.rare_share * counts.max())


def wanted_rows(counts: np.ndarray, growth: Growth) -> np.ndarray:
    """How many rows to make for each class."""
    wanted = np.where(is_rare(counts, growth), counts.max() - counts, 0)
    if growth.ratio:
        wanted = np.minimum(wanted, np.ceil(counts * growth.ratio))
    return (wanted * min(1, growth.max_new_rows / max(wanted.sum(), 1))).astype(int)


@dataclass(frozen=True)
class Balanced:
    synthetic: Rows | None = None  # New rows only, in the table's units.
    class_weights: np.ndarray | None = None
    details: dict[str, Any] = field(default_factory=dict)
