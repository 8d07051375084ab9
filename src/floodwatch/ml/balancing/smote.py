"""SMOTE: new rows on the lines between neighbours of one class."""

import warnings
from collections.abc import Iterator

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.metrics import pairwise_distances_argmin

from floodwatch.config.methods import Smote
from floodwatch.ml.balancing.interface import Balanced, Imbalanced
from floodwatch.ml.balancing.simple import copies_of
from floodwatch.ml.balancing.validity import whole_columns

# Finding exact neighbours takes time with the square of a class's rows. A class of over _EXACT_ROWS
# is cut into cells of nearby rows, and neighbours are found within each.
_EXACT_ROWS, _CELL_ROWS = 10_000, 2_000


def interpolate(task: Imbalanced, settings: Smote) -> Balanced:
    rows, wanted = task.rows, task.wanted
    numeric = ~rows.is_category
    synthetic = copies_of(rows, wanted, task.seed)  # What a class of one row keeps.
    spread = _spread_of(rows.values, numeric)
    for target in np.flatnonzero((wanted > 0) & (task.counts > 1) & numeric.any()):
        real = rows.values[rows.targets == target]
        cells = [real] if len(real) <= _EXACT_ROWS else list(_cells(real, numeric, spread))
        ends = np.cumsum([0, *map(len, cells)]) * int(wanted[target]) // len(real)
        places = np.flatnonzero(synthetic.targets == target)
        for index, cell in enumerate(cells):
            if len(of_class := places[ends[index] : ends[index + 1]]):
                seed = task.seed + 10_007 * index
                synthetic.values[of_class] = _grow(
                    cell, numeric, spread, len(of_class), settings.neighbours, seed
                )
    # Between 2 and 3 packets there is no count. A column that is whole in all real rows stays so.
    is_whole = numeric & whole_columns(rows.values)
    synthetic.values[:, is_whole] = np.rint(synthetic.values[:, is_whole])
    return Balanced(synthetic)


def _spread_of(values: np.ndarray, numeric: np.ndarray) -> np.ndarray:
    sample = values[:: 1 + len(values) // 100_000, numeric]
    with warnings.catch_warnings(action="ignore"):  # A column may have no value at all.
        spread = np.nan_to_num(np.nanstd(sample, axis=0, dtype=float))
    return np.where(spread > 0, spread, 1)


def _cells(real: np.ndarray, numeric: np.ndarray, spread: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the rows along their widest column, until each part is small."""
    if len(real) <= _CELL_ROWS:
        yield real
        return
    sample = np.nan_to_num(real[:: len(real) // 1_000, numeric]) / spread
    column = np.flatnonzero(numeric)[sample.var(axis=0).argmax()]
    for half in np.array_split(np.argsort(real[:, column], kind="stable"), 2):
        yield from _cells(real[half], numeric, spread)


def _grow(
    real: np.ndarray,
    numeric: np.ndarray,
    spread: np.ndarray,
    count: int,
    neighbours: int,
    seed: int,
) -> np.ndarray:
    numbers = real[:, numeric].astype(float)
    with warnings.catch_warnings(action="ignore"):
        medians = np.nan_to_num(np.nanmedian(numbers, axis=0))
    scaled = (np.where(np.isnan(numbers), medians, numbers) - medians) / spread
    # imbalanced-learn wants a second class; one row of it is enough, and is never drawn from.
    sampler = SMOTE(
        sampling_strategy={0: len(real) + count},
        k_neighbors=min(neighbours, len(real) - 1),
        random_state=seed,
    )
    labels = np.r_[np.zeros(len(real), int), 1]
    drawn = sampler.fit_resample(np.vstack([scaled, scaled[:1]]), labels)[0][-count:]
    grown = np.clip(drawn * spread + medians, np.fmin.reduce(numbers), np.fmax.reduce(numbers))
    if numeric.all() and not np.isnan(real).any():
        return grown
    # Categories and gaps cannot be interpolated, so the nearest real row lends its own.
    nearest = real[pairwise_distances_argmin(drawn, scaled)]
    nearest[:, numeric] = np.where(np.isnan(nearest[:, numeric]), np.nan, grown)
    return nearest
