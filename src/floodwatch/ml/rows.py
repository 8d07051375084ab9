"""Rows as models and balancers see them: one float32 matrix, in the table's own units."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Rows:
    values: np.ndarray  # NaN is a missing value; a category is its `category_code`.
    targets: np.ndarray  # Indices into the task's classes.
    columns: tuple[str, ...]
    is_category: np.ndarray  # For each column.

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: np.ndarray) -> "Rows":
        return replace(self, values=self.values[rows], targets=self.targets[rows])

    def with_columns(self, names: list[str]) -> "Rows":
        at = [self.columns.index(name) for name in names]
        return Rows(self.values.take(at, axis=1), self.targets, tuple(names), self.is_category[at])

    @classmethod
    def of(cls, values: np.ndarray, targets: np.ndarray) -> "Rows":
        """Rows of numbers whose columns have no names."""
        width = values.shape[1]
        names = tuple(f"x{column}" for column in range(width))
        return cls(np.ascontiguousarray(values, np.float32), targets, names, np.zeros(width, bool))
