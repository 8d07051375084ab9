"""What a model does to raw rows: one-hot categories, imputation, scaling and PCA."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numba import njit

QUANTILES = 128


@dataclass(frozen=True)
class Encoder:
    """A fitted preprocessing. Each array but the last two has an entry per encoded column."""

    source: np.ndarray  # The raw column that it is made from.
    category: np.ndarray  # The code that it flags, or NaN for a number.
    fill: np.ndarray  # What stands for a missing value; NaN to leave it missing.
    log: np.ndarray  # Whether to take the signed logarithm.
    knots: np.ndarray  # Quantile scaling maps each of these values
    levels: np.ndarray  # to one of these. Both are empty without it.
    shift: np.ndarray
    scale: np.ndarray
    centre: np.ndarray  # PCA's mean and axes; empty without it.
    axes: np.ndarray

    @property
    def width(self) -> int:
        return self.axes.shape[1] if self.axes.size else len(self.source)

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def transform(self, values: np.ndarray) -> np.ndarray:
        if self.changes_nothing and values.shape[1] == len(self.source):
            return values
        encoded = _encode(values, *self._steps)
        return _project(encoded, self.centre, self.axes) if self.axes.size else encoded

    @cached_property
    def _steps(self) -> tuple[np.ndarray, ...]:
        return tuple(self.arrays().values())[:-2]

    @cached_property
    def changes_nothing(self) -> bool:
        plain = (
            np.isnan(self.category) & np.isnan(self.fill) & (self.shift == 0) & (self.scale == 1)
        )
        return bool(plain.all() and not (self.log.any() or self.knots.size or self.axes.size))


@njit(cache=True, nogil=True)
def _encode(
    values: np.ndarray,
    source: np.ndarray,
    category: np.ndarray,
    fill: np.ndarray,
    log: np.ndarray,
    knots: np.ndarray,
    levels: np.ndarray,
    shift: np.ndarray,
    scale: np.ndarray,
) -> np.ndarray:
    encoded = np.empty((len(values), len(source)), np.float32)
    last = knots.shape[1] - 1
    for row in range(len(values)):
        for column in range(len(source)):
            value: float = np.float64(values[row, source[column]])
            if not np.isnan(category[column]):
                value = np.float64(value == category[column])
            else:
                if not np.isfinite(value):
                    value = fill[column]
                if log[column] and value != 0:
                    value = np.copysign(np.log1p(abs(value)), value)
                if last > 0:
                    value = _interpolate(value, knots, levels, column)
            encoded[row, column] = (value - shift[column]) * scale[column]
    return encoded


@njit(cache=True, inline="always")
def _interpolate(value: float, knots: np.ndarray, levels: np.ndarray, column: int) -> float:
    last = knots.shape[1] - 1
    if value <= knots[column, 0]:
        return levels[column, 0]
    if value >= knots[column, last]:
        return levels[column, last]
    below, step = 0, QUANTILES // 2
    while step:
        below += step * (knots[column, below + step] <= value)
        step //= 2
    low, high = np.float64(knots[column, below]), np.float64(knots[column, below + 1])
    rise = levels[column, below + 1] - levels[column, below]
    return levels[column, below] + rise * (value - low) / (high - low)


@njit(cache=True, nogil=True)
def _project(values: np.ndarray, centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    # Not BLAS, whose rounding depends on the batch: a row on a threshold would change sides.
    projected = np.empty((len(values), axes.shape[1]), np.float32)
    sums = np.empty(axes.shape[1])
    for row in range(len(values)):
        sums[:] = 0
        for column in range(len(centre)):
            offset = values[row, column] - centre[column]
            for axis in range(len(sums)):
                sums[axis] += offset * axes[column, axis]
        projected[row] = sums
    return projected
