"""The compiled vote against scikit-learn's own prediction."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from floodwatch.inference.forest import Forest
from floodwatch.ml.models.trees.conversion import from_bagged


def problem(classes=5, missing=0.0, seed=0):
    values, targets = make_classification(
        1500, 9, n_informative=6, n_classes=classes, flip_y=0.1, random_state=seed
    )
    values = (values * [1e-30, 1, 1, 1, 1, 1, 1, 1e6, 1e30]).astype(np.float32)
    values[:, 1] = values[:, 1].round()
    values[np.random.default_rng(seed).random(values.shape) < missing] = np.nan
    return values, targets


def awkward_rows(values, thresholds_by_column):
    """Rows on, just under and just over thresholds, with gaps and both zeros."""
    random = np.random.default_rng(1)
    rows = values[random.integers(len(values), size=6000)]
    for column, thresholds in enumerate(thresholds_by_column):
        near = thresholds[np.abs(thresholds) < 1e38].astype(np.float32)
        choices = np.r_[near, np.nextafter(near, 1e38), np.nextafter(near, -1e38), 0.0, -0.0]
        changed = random.random(len(rows)) < 0.5
        rows[changed, column] = random.choice(choices, changed.sum())
    rows[random.random(rows.shape) < 0.05] = np.nan
    return rows


@pytest.mark.parametrize(
    ("trees", "classes", "missing", "leaf"),
    [(1, 2, 0, 1), (8, 5, 0.1, 1), (9, 2, 0.1, 3), (50, 5, 0, 1), (50, 12, 0.1, 4), (64, 2, 0, 1)],
)
def test_it_agrees_with_scikit_learn(trees, classes, missing, leaf):
    values, targets = problem(classes, missing)
    peer = RandomForestClassifier(trees, min_samples_leaf=leaf, random_state=0).fit(values, targets)
    forest = Forest.from_stored(*from_bagged(peer.estimators_, peer.classes_, classes).to_stored())
    splits = [tree.tree_ for tree in peer.estimators_]
    rows = awkward_rows(
        values, [np.concatenate([t.threshold[t.feature == c] for t in splits]) for c in range(9)]
    )
    expected = peer.predict_proba(rows)
    top = np.sort(expected, axis=1)
    clear = top[:, -1] - top[:, -2] > 1e-12
    for threads in (1, 2):
        np.testing.assert_allclose(forest.probabilities(rows, threads), expected, atol=1e-12)
        np.testing.assert_array_equal(
            forest.labels(rows, threads)[clear], expected.argmax(1)[clear]
        )
    assert [forest.labels(row[None])[0] for row in rows[:50]] == forest.labels(rows[:50]).tolist()


def small_forest():
    values, targets = problem()
    peer = RandomForestClassifier(3, random_state=0).fit(values, targets)
    return values, from_bagged(peer.estimators_, peer.classes_, 5)


def test_infinite_values_are_missing_ones():
    values, forest = small_forest()
    expected = forest.probabilities(np.where(values > 1, np.nan, values))
    np.testing.assert_array_equal(
        forest.probabilities(np.where(values > 1, np.inf, values)), expected
    )


def test_no_rows_and_trees_of_one_leaf():
    values = np.ones((30, 2), np.float32)
    peer = RandomForestClassifier(10, random_state=0).fit(values, [1] * 25 + [3] * 5)
    forest = from_bagged(peer.estimators_, peer.classes_, 4)
    assert forest.labels(values[:2]).tolist() == [1, 1]
    assert forest.probabilities(values[:0]).shape == (0, 4)


def test_what_would_read_out_of_bounds_is_refused():
    values, forest = small_forest()
    with pytest.raises(ValueError, match="Expected 9 columns"):
        forest.labels(values[:, :4])
    trees = forest.trees
    for damage in (
        {"tests": trees.tests * 9},
        {"tests": np.ones_like(trees.tests)},
        {"vote_classes": trees.vote_classes + 1},
        {"vote_weights": trees.vote_weights[:-1]},
    ):
        with pytest.raises(ValueError):
            replace(forest, trees=replace(trees, **damage)).labels(values)
