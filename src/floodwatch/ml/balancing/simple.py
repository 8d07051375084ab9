"""The simple balancers: none, class weights, and copies of real rows."""

import numpy as np

from floodwatch.config.methods import Weights
from floodwatch.ml.balancing.interface import Balanced, Imbalanced
from floodwatch.ml.rows import Rows


def leave_alone(_: Imbalanced, __: None) -> Balanced:
    return Balanced()


def weigh(task: Imbalanced, settings: Weights) -> Balanced:
    weights = np.maximum(task.counts, 1) ** -settings.power
    return Balanced(class_weights=weights / np.average(weights, weights=task.counts))


def copy(task: Imbalanced, _: None) -> Balanced:
    return Balanced(copies_of(task.rows, task.wanted, task.seed))


def copies_of(rows: Rows, wanted: np.ndarray, seed: int) -> Rows:
    """Each row of a class is copied about equally often."""
    random = np.random.default_rng(seed)
    chosen = [
        np.resize(random.permutation(np.flatnonzero(rows.targets == target)), count)
        for target, count in enumerate(wanted)
    ]
    return rows.take(np.concatenate(chosen))
