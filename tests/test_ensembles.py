"""Boosters and KNN against the libraries' own predictions, and the compact forest's promises."""

import numpy as np
import pytest
from imblearn.ensemble import RUSBoostClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from test_vote import awkward_rows, problem

from floodwatch.config.defaults import default_section
from floodwatch.errors import UserError
from floodwatch.estimators import Classifier
from floodwatch.ml.models.interface import Training
from floodwatch.ml.models.neighbours import learn_subspace_knn
from floodwatch.ml.models.trees.conversion import from_adaboost, from_gradient_boosting


@pytest.mark.parametrize("kind", [AdaBoostClassifier, RUSBoostClassifier])
@pytest.mark.parametrize(("classes", "depth"), [(2, 1), (5, 4), (5, None)])
def test_adaboost_and_rusboost(kind, classes, depth):
    values, targets = problem(classes)
    peer = kind(DecisionTreeClassifier(max_depth=depth), n_estimators=20, random_state=0).fit(
        values, targets
    )
    forest, rows = from_adaboost(peer, classes), problem(classes, seed=1)[0]
    np.testing.assert_allclose(forest.probabilities(rows), peer.predict_proba(rows), atol=1e-12)
    np.testing.assert_array_equal(forest.labels(rows), peer.predict(rows))


@pytest.mark.parametrize(("classes", "missing"), [(2, 0), (2, 0.1), (5, 0.1)])
def test_gradient_boosting(classes, missing):
    values, targets = problem(classes, missing)
    peer = HistGradientBoostingClassifier(max_iter=12, random_state=0).fit(values, targets + 1)
    nodes = np.concatenate([tree.nodes for trees in peer._predictors for tree in trees])
    rows = awkward_rows(
        values, [nodes["num_threshold"][nodes["feature_idx"] == c] for c in range(9)]
    )
    forest = from_gradient_boosting(peer, 10, classes + 1)  # Class 0 has no row.
    expected = list(peer.staged_predict_proba(rows))[9]
    np.testing.assert_allclose(forest.probabilities(rows)[:, 1:], expected, atol=1e-12)
    np.testing.assert_array_equal(forest.labels(rows), expected.argmax(axis=1) + 1)


def test_a_booster_that_stops_early_says_how_many_learners_it_has():
    values = np.arange(200.0)[:, None]
    assert Classifier("adaboost").fit(values, values[:, 0] > 80).details_["learners"] == 1
    noise = np.random.default_rng(0).integers(2, size=200)
    assert Classifier("boosted_trees").fit(values, noise).details_["learners"] < 20


@pytest.mark.parametrize(("rows", "learners"), [(3000, 50), (3, 3)])
def test_subspace_knn_is_a_majority_of_scikit_learn_knns(rows, learners):
    values, targets = make_classification(
        rows + 300, 12, n_informative=8, n_classes=4, random_state=0
    )
    values = values.astype(np.float32)
    training = Training(values[:rows], targets[:rows], None, None, None, 4, 0, 1)
    knn = learn_subspace_knn(
        training, default_section("model.subspace_knn", learners=learners)
    ).predictor
    assert (knn.subspaces.sum(axis=1) == 8).all()
    votes = [
        KNeighborsClassifier(min(5, rows))
        .fit(values[:rows, subspace], targets[:rows])
        .predict(values[rows:, subspace])
        for subspace in knn.subspaces
    ]
    np.testing.assert_allclose(knn.probabilities(values[rows:], 2), np.eye(4)[votes].mean(axis=0))


def test_subspace_knn_stores_its_rows_once_even_if_they_are_all_alike():
    values = np.zeros((5000, 13), np.float32)
    values[:2000] = np.random.default_rng(0).normal(size=(2000, 13))
    fitted = Classifier("subspace_knn").fit(values, values[:, 0] > 0)
    assert len(fitted.model_.to_bytes()) < 1.2 * values.nbytes
    assert not fitted.predict(values[-5:]).any()


def test_compact_bagdt_keeps_to_its_tolerance_and_its_budget():
    values, targets = make_classification(
        6000, 10, n_informative=5, n_classes=3, flip_y=0.1, random_state=0
    )
    held = values[4000:], targets[4000:]

    def compact(**settings):
        return Classifier("compact_bagdt", settings).fit(values[:4000], targets[:4000], held)

    close, loose = compact(tolerance=0.005), compact(tolerance=0.05)
    assert loose.details_["nodes"] < close.details_["nodes"] < close.details_["full_nodes"] / 2
    for model, tolerance in ((close, 0.005), (loose, 0.05)):
        score = f1_score(held[1], model.predict(held[0]), average="macro")
        assert score >= model.details_["full_validation_macro_f1"] - tolerance
    small = compact(tolerance=0, max_bytes=4000)
    assert len(small.model_.to_bytes()) <= 4000 and not small.details_["within_tolerance"]
    with pytest.raises(UserError, match="No forest fits"):
        compact(max_bytes=100)
