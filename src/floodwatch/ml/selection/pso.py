"""PSO-DT: a swarm searches for the columns on which a decision tree does best."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics import confusion_matrix
from sklearn.tree import DecisionTreeClassifier

from floodwatch.config.methods import Pso
from floodwatch.ml.rows import Rows
from floodwatch.ml.sampling import stratified_sample
from floodwatch.ml.selection.binned_tree import BINS, cross_validate
from floodwatch.ml.selection.bins import to_bins
from floodwatch.ml.selection.interface import Selection
from floodwatch.progress import progress_bar

# PySwarms would take over logging and write a file, when it is imported and for each swarm.
_quiet_logging = patch.dict(
    os.environ, LOG_CFG=str(Path(__file__).with_name("pyswarms_logging.yml"))
)
with _quiet_logging:
    from pyswarms.single import GlobalBestPSO

_CHECK_FOLDS = 5


def select_by_swarm(rows: Rows, settings: Pso, seed: int, threads: int) -> Selection:
    sample = rows.take(stratified_sample(rows.targets, settings.max_rows, seed))
    fitness = Fitness(sample, settings, seed)
    with (
        ThreadPoolExecutor(threads) as pool,
        progress_bar("PSO", settings.iterations, "round") as bar,
    ):

        def of_swarm(masks: np.ndarray) -> np.ndarray:
            bar.update()
            return fitness.of_swarm(masks, pool.map)

        position, curve = search(of_swarm, len(rows.columns), settings, seed)
    mask = masks_at(position[None], settings)[0]
    return Selection(
        [name for name, chosen in zip(rows.columns, mask, strict=True) if chosen],
        details={
            "convergence": curve,
            "positions": dict(zip(rows.columns, position.round(4).tolist(), strict=True)),
            "masks_tried": len(fitness.known),
        },
        explain=lambda: {"checked_score": _check(sample, mask, settings.score, seed)},
    )


def masks_at(positions: np.ndarray, settings: Pso) -> np.ndarray:
    """The columns that each particle selects: those above 0.5, or the highest if none or too many."""
    most = max(1, int(settings.max_column_share * positions.shape[1]))
    ranks = np.argsort(np.argsort(-positions, axis=1, kind="stable"), axis=1)
    return ((positions > 0.5) & (ranks < most)) | (ranks == 0)


def search(
    fitness: Callable[[np.ndarray], np.ndarray], width: int, settings: Pso, seed: int
) -> tuple[np.ndarray, list[float]]:
    """The best position found, and the best fitness after each round."""
    with _seeded(seed), _quiet_logging:
        swarm = GlobalBestPSO(
            settings.particles,
            width,
            {"w": settings.inertia, "c1": settings.own_pull, "c2": settings.swarm_pull},
            bounds=(np.zeros(width), np.ones(width)),
            bh_strategy="nearest",
        )
        _, position = swarm.optimize(
            lambda positions: -fitness(masks_at(positions, settings)),
            settings.iterations,
            verbose=False,
        )
    return position, [-float(cost) for cost in swarm.cost_history]


class Fitness:
    """A tree's cross-validated score, less the price of its columns. Each mask is scored once."""

    def __init__(self, rows: Rows, settings: Pso, seed: int) -> None:
        self._binned, self._settings = to_bins(rows.values, BINS), settings
        self._targets = np.unique(rows.targets, return_inverse=True)[1].astype(np.uint16)
        self._folds = stratified_folds(rows.targets, settings.folds, seed)
        self.known: dict[bytes, float] = {}

    def of_swarm(self, masks: np.ndarray, function: Callable[..., Any] = map) -> np.ndarray:
        new = {mask.tobytes(): mask for mask in masks if mask.tobytes() not in self.known}
        self.known.update(zip(new, function(self.of, new.values()), strict=True))
        return np.array([self.known[mask.tobytes()] for mask in masks])

    def of(self, mask: np.ndarray) -> float:
        columns, classes = np.flatnonzero(mask), int(self._targets.max()) + 1
        confusions = cross_validate(self._binned, columns, self._targets, self._folds, classes)
        score = _score(confusions.sum(axis=0), self._settings.score)
        return score - self._settings.column_price * len(columns)


def stratified_folds(targets: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Unlike scikit-learn's, it takes a class with fewer rows than folds."""
    order = np.lexsort((np.random.default_rng(seed).random(len(targets)), targets))
    return (np.argsort(order) % count).astype(np.int8)


def _score(confusion: np.ndarray, name: str) -> float:
    if name == "accuracy":
        return float(np.trace(confusion) / confusion.sum())
    return float(np.mean(2 * np.diag(confusion) / (confusion.sum(axis=0) + confusion.sum(axis=1))))


def _check(rows: Rows, mask: np.ndarray, score: str, seed: int) -> float:
    """The winner's score again, by scikit-learn's own tree on unbinned values and new folds."""
    values, folds = rows.values[:, mask], stratified_folds(rows.targets, _CHECK_FOLDS, seed + 1)
    predicted = np.empty_like(rows.targets)
    for fold in np.unique(folds):
        held = folds == fold
        tree = DecisionTreeClassifier(random_state=seed).fit(values[~held], rows.targets[~held])
        predicted[held] = tree.predict(values[held])
    return _score(confusion_matrix(rows.targets, predicted), score)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """PySwarms draws from NumPy's global generator."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
