"""Rules that all training rows obey, such as min <= max, for checking synthetic rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from floodwatch.ml.rows import Rows

_FIRST_LOOK = 500


def whole_columns(values: np.ndarray) -> np.ndarray:
    return ((values == np.rint(values)) | np.isnan(values)).all(axis=0)


@dataclass(frozen=True)
class Rules:
    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray
    may_be_missing: np.ndarray
    categories: dict[int, np.ndarray]
    orders: list[tuple[int, int]]  # The first column never exceeds the second, as with Min and Max.

    @classmethod
    def of(cls, rows: Rows) -> "Rules":
        values, numeric = rows.values, np.flatnonzero(~rows.is_category)
        low, high, missing = np.fmin.reduce(values), np.fmax.reduce(values), np.isnan(values)
        by_column = np.ascontiguousarray(values.T)
        few = by_column[:, :: max(1, len(values) // _FIRST_LOOK)]
        orders = [
            (int(small), int(large))
            for small in numeric
            for large in numeric[~(few[small] > few[numeric]).any(axis=1)]
            # Where the two ranges do not overlap, keeping to them keeps the order.
            if small != large
            and high[small] > low[large]
            and not (by_column[small] > by_column[large]).any()
        ]
        categories = {int(at): np.unique(values[:, at]) for at in np.flatnonzero(rows.is_category)}
        return cls(low, high, whole_columns(values), missing.any(axis=0), categories, orders)

    def mended(self, values: np.ndarray) -> np.ndarray:
        """The rows with each broken order repaired, by raising the column that should be larger."""
        values = values.copy()
        while broken := [(a, b) for a, b in self.orders if (values[:, a] > values[:, b]).any()]:
            for small, large in broken:
                floor = np.ceil(values[:, small]) if self.whole[large] else values[:, small]
                values[:, large] = np.where(
                    values[:, small] > values[:, large], floor, values[:, large]
                )
        return values

    def broken_by(self, values: np.ndarray) -> np.ndarray:
        """For each row, whether it breaks a rule."""
        missing = np.isnan(values)
        wrong = (
            (values < self.low) | (values > self.high) | (self.whole & (values != np.rint(values)))
        )
        for column, known in self.categories.items():
            wrong[:, column] = ~np.isin(values[:, column], known)
        broken: Any = np.where(missing, ~self.may_be_missing, wrong).any(axis=1)
        for small, large in self.orders:
            broken |= values[:, small] > values[:, large]
        return broken
