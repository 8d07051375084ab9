"""A compact BagDT: the fewest nodes that stay close to the full forest on tuning rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from floodwatch.config.methods import CompactBagDT
from floodwatch.errors import UserError
from floodwatch.inference.forest import Forest, Tree
from floodwatch.ml.models.interface import Learned, Training
from floodwatch.ml.models.trees.bagging import described, grow_bagged
from floodwatch.ml.models.trees.conversion import flatten, from_bagged
from floodwatch.ml.sampling import stratified_sample
from floodwatch.ml.scores import macro_f1

_STEPS = 16  # A leaf's shares are whole sixteenths, which are small to store.
# The price of a leaf, in rows' worth of impurity.
_PRICES = (0, 1, 2, 3, 4.5, 7, 10, 15, 25, 40, 70, 120, 250, 600, 2_000, 10_000)
_TREE_COUNTS = (1, 2, 3, 4, 5, 7, 9, 12, 16, 25, 36)
_DRAWS, _JUDGED_ROWS = 8, 30_000
_LEAST_TREES, _LEAST_NODE_SHARE = 9, 0.1  # Where the tuning rows are too few to go lower.


@dataclass(frozen=True)
class _Candidate:
    forest: Forest
    score: float

    @property
    def nodes(self) -> int:
        return int(self.forest.sizes.sum())


def learn_compact_bagdt(training: Training, settings: CompactBagDT) -> Learned:
    grown = grow_bagged(training, settings)
    judged = stratified_sample(training.tuning_targets, _JUDGED_ROWS, training.seed)
    values, truth = training.tuning_values[judged], training.tuning_targets[judged]
    full = from_bagged(grown.estimators_, grown.classes_, training.class_count)
    full_score = macro_f1(truth, full.labels(values), training.class_count)
    candidates = [_Candidate(full, full_score)]
    votes = [_rounded(estimator.tree_.value[:, 0]) for estimator in grown.estimators_]
    for price in _PRICES:
        trees = [
            _pruned(estimator.tree_, tree_votes, grown.classes_, price)
            for estimator, tree_votes in zip(grown.estimators_, votes, strict=True)
        ]
        candidates += _candidates(trees, full, values, truth)
    candidates.sort(key=lambda candidate: candidate.nodes)
    if settings.max_bytes:
        sizes = [training.stored_bytes(candidate.forest) for candidate in candidates]
        if min(sizes) > settings.max_bytes:
            raise UserError(
                f"No forest fits max_bytes={settings.max_bytes}; the least is {min(sizes)}."
            )
        candidates = [
            c for c, size in zip(candidates, sizes, strict=True) if size <= settings.max_bytes
        ]
    close = [
        candidate for candidate in candidates if candidate.score >= full_score - settings.tolerance
    ]
    if _too_few(truth, settings.tolerance):
        least = _LEAST_NODE_SHARE * full.sizes.sum()
        sound = [c for c in close if c.nodes >= least and len(c.forest.sizes) >= _LEAST_TREES]
        close = sound or close[-1:]
    chosen = close[0] if close else max(candidates, key=lambda candidate: candidate.score)
    learned = described(chosen.forest)
    learned.details.update(
        full_nodes=int(full.sizes.sum()),
        full_validation_macro_f1=full_score,
        within_tolerance=bool(close),
    )
    return learned


def _too_few(truth: np.ndarray, tolerance: float) -> bool:
    """Whether tuning rows are so few that one moves macro-F1 by the tolerance, so luck would decide."""
    counts = np.unique(truth, return_counts=True)[1]
    return bool(len(counts) * counts.min() * tolerance < 1)


def _candidates(
    trees: list[Tree], full: Forest, values: np.ndarray, truth: np.ndarray
) -> list[_Candidate]:
    """The first few of these trees, for several counts.

    Each is scored by the mean of several such sets, as the best single set would be a lucky one.
    """

    def forest(members: list[Tree]) -> Forest:
        return Forest.of(members, full.baseline, full.width, "share")

    found = []
    for count in sorted({*(count for count in _TREE_COUNTS if count < len(trees)), len(trees)}):
        starts = range(0, len(trees) - count + 1, count)[:_DRAWS]
        sets = [forest(trees[start : start + count]) for start in starts]
        scores = [macro_f1(truth, subset.labels(values), len(full.baseline)) for subset in sets]
        found.append(_Candidate(sets[0], min(scores[0], float(np.mean(scores)))))
    return found


def _rounded(shares: np.ndarray) -> np.ndarray:
    """Round class shares to whole steps that still sum to one, by largest remainders."""
    steps = np.floor(shares * _STEPS)
    rank = np.argsort(np.argsort(steps - shares * _STEPS, axis=1, kind="stable"), axis=1)
    return (steps + (rank < _STEPS - steps.sum(axis=1, keepdims=True))) / _STEPS


def _pruned(tree: Any, votes: np.ndarray, classes: np.ndarray, price: float) -> Tree:
    impurity = tree.impurity * tree.weighted_n_node_samples
    left = _cheapest_subtree(
        tree.children_left.copy(), tree.children_right.copy(), impurity, float(price)
    )
    return flatten(
        left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        votes,
        classes,
    )


@njit(cache=True)
def _cheapest_subtree(
    left: np.ndarray, right: np.ndarray, impurity: np.ndarray, price: float
) -> np.ndarray:
    """Cost-complexity pruning. Children follow their parents, so one backward pass does it."""
    costs = impurity + price
    for node in range(len(left) - 1, -1, -1):
        if left[node] > 0:
            split = costs[left[node]] + costs[right[node]]
            if split < costs[node]:
                costs[node] = split
            else:
                left[node] = -1
    return left
