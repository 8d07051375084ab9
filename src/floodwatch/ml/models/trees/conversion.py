"""From scikit-learn's trees to ours, keeping its exact treatment of thresholds and gaps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from floodwatch.inference.forest import Forest, Tree


def flatten(
    left: np.ndarray,
    right: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    missing_left: np.ndarray,
    votes: np.ndarray,
    classes: np.ndarray,
) -> Tree:
    """A tree from arrays by node. A leaf's `left` is not positive; `votes` is nodes by `classes`."""
    levels = [np.zeros(1, np.int64)]
    while len(splits := levels[-1][left[levels[-1]] > 0]):
        levels.append(np.column_stack([left[splits], right[splits]]).ravel())
    order = np.concatenate(levels)
    is_split = left[order] > 0
    splits, leaf_votes = order[is_split], votes[order[~is_split]]
    tests = np.zeros(len(order), np.int64)
    tests[is_split] = 1 + 2 * columns[splits] + (missing_left[splits] == 0)
    cast = leaf_votes != 0
    cast[~cast.any(axis=1), 0] = True
    cut = _rounded_down(thresholds[splits])
    return Tree(tests, cut, cast.sum(axis=1), classes[np.nonzero(cast)[1]], leaf_votes[cast])


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """Thresholds as float32, rounded down so that no row changes side."""
    largest = np.finfo(np.float32).max
    exact = np.clip(thresholds, -largest, largest)
    near = exact.astype(np.float32)
    return np.where(near > exact, np.nextafter(near, -largest), near)


def from_decision_tree(
    estimator: Any, classes: np.ndarray, votes: np.ndarray | None = None
) -> Tree:
    """By default a leaf votes its class shares."""
    tree = estimator.tree_
    return flatten(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        tree.value[:, 0] if votes is None else votes,
        classes,
    )


def from_bagged(estimators: Sequence[Any], classes: np.ndarray, class_count: int) -> Forest:
    trees = [from_decision_tree(estimator, classes) for estimator in estimators]
    return Forest.of(trees, np.zeros(class_count), estimators[0].n_features_in_, "share")


def from_adaboost(booster: Any, class_count: int) -> Forest:
    """Each tree gives its whole weight to one class, scaled so that softmax is scikit-learn's."""
    classes, weights = booster.classes_, booster.estimator_weights_
    scale = len(classes) / (len(classes) - 1) ** 2 / weights.sum()
    trees = []
    for estimator, weight in zip(booster.estimators_, weights, strict=False):
        shares = estimator.tree_.value[:, 0]
        votes = np.eye(shares.shape[1])[shares.argmax(axis=1)] * weight * scale
        trees.append(from_decision_tree(estimator, estimator.classes_, votes))
    return Forest.of(trees, _baseline(classes, class_count), booster.n_features_in_, "softmax")


def from_gradient_boosting(booster: Any, rounds: int, class_count: int) -> Forest:
    """With two classes there is one tree a round, which votes for or against the second."""
    classes = booster.classes_
    voted = classes[-booster.n_trees_per_iteration_ :]
    trees = [
        flatten(
            nodes["left"].astype(np.int64),
            nodes["right"].astype(np.int64),
            nodes["feature_idx"],
            nodes["num_threshold"],
            nodes["missing_go_to_left"],
            nodes["value"][:, None],
            np.array([target]),
        )
        for predictors in booster._predictors[:rounds]
        for target, nodes in zip(voted, (predictor.nodes for predictor in predictors), strict=True)
    ]
    baseline = _baseline(classes, class_count)
    baseline[voted] = booster._baseline_prediction.ravel()
    return Forest.of(trees, baseline, booster.n_features_in_, "softmax")


def _baseline(classes: np.ndarray, class_count: int) -> np.ndarray:
    """Each class's starting score: minus infinity for one that had no training row."""
    return np.where(np.isin(np.arange(class_count), classes), 0.0, -np.inf)
