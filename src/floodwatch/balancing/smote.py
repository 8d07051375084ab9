"""SMOTE: new rows on the lines between neighbours of one class."""

import warnings
from dataclasses import replace

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.metrics import pairwise_distances_argmin

from floodwatch.balancing.interface import Balanced, Imbalanced
from floodwatch.balancing.simple import copies_of
from floodwatch.config.schema import Smote


def interpolate(task: Imbalanced, settings: Smote) -> Balanced:
    rows, wanted = task.rows, task.wanted
    numeric = ~rows.is_category
    made = copies_of(rows, wanted, task.seed)  # What a class of one row keeps.
    values = made.values.copy()
    with warnings.catch_warnings(action="ignore"):  # A column may have no value at all.
        spread = np.nan_to_num(np.nanstd(rows.values[:, numeric], axis=0, dtype=float))
    spread[spread == 0] = 1
    for target in np.flatnonzero((wanted > 0) & (task.counts > 1) & numeric.any()):
        real = rows.values[rows.targets == target]
        values[made.targets == target] = _grow(
            real, numeric, spread, int(wanted[target]), settings.neighbours, task.seed
        )
    return Balanced(replace(made, values=values))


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
