"""What a model does to raw rows: one-hot categories, imputation, scaling and PCA.

It is fitted on a trial's training rows, stored with the model, and needs only NumPy and Numba.
"""

import warnings
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numba import njit

from floodwatch.features.rows import Rows

_QUANTILES = 128
_CHUNK_ROWS = 65_536


@dataclass(frozen=True)
class Encoder:
    """Each array but the last two has an entry per encoded column."""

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
        return {each.name: getattr(self, each.name) for each in fields(self)}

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


def fit_encoder(
    rows: Rows, scaler: str, max_categories: int, impute: bool = True, pca: float | None = None
) -> Encoder:
    """`pca` is the share of variance to keep. Scaling and PCA always impute, by the median."""
    source, category = _one_hot(rows, max_categories)
    count, is_number = len(source), np.isnan(category)
    empty = np.empty((count, 0), np.float32)
    parts = {
        "source": source,
        "category": category,
        "fill": np.full(count, np.nan, np.float32),
        "log": is_number & scaler.startswith("log"),
        "knots": empty,
        "levels": empty,
        "shift": np.zeros(count),
        "scale": np.ones(count),
        "centre": np.empty(0),
        "axes": np.empty((0, 0)),
    }
    if impute or pca or scaler != "none":
        with warnings.catch_warnings(action="ignore"):  # A column may have no value at all.
            medians = np.nan_to_num(np.nanmedian(rows.values, axis=0))
        parts["fill"] = medians[source].astype(np.float32)
    if scaler == "quantile":
        parts["knots"], parts["levels"] = _quantiles(Encoder(**parts).transform(rows.values))
    if scaler not in ("none", "log"):
        shift, spread = _location(Encoder(**parts).transform(rows.values), scaler)
        # Standardised, a rare category's flag would be a huge number.
        scaled = is_number | scaler.endswith("minmax")
        parts["shift"] = np.where(scaled, shift, 0)
        parts["scale"] = 1 / np.where(scaled & (spread > 0), spread, 1)
    if pca:
        parts["centre"], parts["axes"] = _principal_axes(
            Encoder(**parts).transform(rows.values), pca
        )
    return Encoder(**parts)


def _one_hot(rows: Rows, max_categories: int) -> tuple[np.ndarray, np.ndarray]:
    """A flag for each of the commonest categories. Any other, or a new one, raises no flag."""
    source, category = [], []
    for index, column in enumerate(rows.values.T):
        codes = [np.nan]
        if rows.is_category[index]:
            distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            codes = list(distinct[np.argsort(-counts, kind="stable")[:max_categories]]) or [-1]
        source += [index] * len(codes)
        category += codes
    return np.array(source, np.uint16), np.array(category, np.float32)


def _quantiles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ranks = np.linspace(0, 1, _QUANTILES)
    knots = np.ascontiguousarray(np.quantile(values, ranks, axis=0, method="nearest").T)
    # A value that fills many quantiles maps to the middle of them.
    tied = knots[:, :, None] == knots[:, None, :]
    return knots, ((tied * ranks).sum(axis=2) / tied.sum(axis=2)).astype(np.float32)


def _location(values: np.ndarray, scaler: str) -> tuple[np.ndarray, np.ndarray]:
    low, high = values.min(axis=0).astype(float), values.max(axis=0).astype(float)
    if scaler == "signed_minmax":
        return (low + high) / 2, (high - low) / 2
    if scaler.endswith("minmax"):
        return low, high - low
    return values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float) * (high > low)


def _principal_axes(values: np.ndarray, variance: float) -> tuple[np.ndarray, np.ndarray]:
    centre = values.mean(axis=0, dtype=float)
    scatter = np.zeros((len(centre), len(centre)))
    for start in range(0, len(values), _CHUNK_ROWS):
        centred = values[start : start + _CHUNK_ROWS] - centre
        scatter += centred.T @ centred
    spreads, axes = np.linalg.eigh(scatter)
    explained = np.cumsum(spreads[::-1]) / max(spreads.sum(), 1e-300)
    kept = axes[:, ::-1][:, : np.searchsorted(explained, variance, side="right") + 1]
    signs = np.sign(kept[np.abs(kept).argmax(axis=0), np.arange(kept.shape[1])])
    return centre, np.ascontiguousarray(kept * signs)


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
    below, step = 0, _QUANTILES // 2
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
