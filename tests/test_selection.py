import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.feature_selection import f_classif
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.tree import DecisionTreeClassifier
from small_settings import CHANGES

from floodwatch.config.defaults import default_section
from floodwatch.errors import UserError
from floodwatch.estimators import Balancer, Classifier, Selector
from floodwatch.ml.rows import Rows
from floodwatch.ml.selection.binned_tree import BINS, cross_validate
from floodwatch.ml.selection.filters import PAPER_COLUMNS
from floodwatch.ml.selection.pso import Fitness, masks_at, stratified_folds
from floodwatch.ml.selection.rankings import mutual_information, rank_columns
from floodwatch.ml.selection.registry import SELECTORS


@pytest.fixture
def table():
    """Two telling columns and a near copy among noise, with gaps, text and a class of two rows."""
    random = np.random.default_rng(0)
    labels = random.permutation(np.repeat([0, 1, 2, 3], [400, 300, 200, 2]))
    table = pd.DataFrame(random.normal(size=(902, 12)), columns=PAPER_COLUMNS[:12])
    table["Drate"] += 5 * (labels == 1)
    table["HTTP"] += 5 * (labels == 2)
    table.loc[::7, "IRC"] = np.nan
    copy = table["Drate"] + random.normal(0, 0.01, 902)
    return table.assign(copy=copy, proto=random.choice(["tcp", "udp"], 902)), labels


@pytest.mark.parametrize("name", SELECTORS)
def test_every_selector(table, name):
    values, labels = table
    selector = Selector(name, CHANGES.get(f"selector.{name}")).fit(values, labels)
    chosen = set(values.columns[selector.get_support()])
    assert "HTTP" in chosen and chosen & {"Drate", "copy"}
    assert (len(chosen) < 14) == (name != "all")
    assert selector.transform(values[:9]).shape == (9, len(selector.get_feature_names_out()))
    again = clone(selector).set_params(n_jobs=1).fit(values, labels)
    assert (
        again.details_ == selector.details_
        and (again.get_support() == selector.get_support()).all()
    )
    assert (
        make_pipeline(selector, Classifier("bagdt")).fit(values, labels).score(values, labels)
        > 0.95
    )


def test_the_swarm_improves_and_drops_the_noise(table):
    selector = Selector("pso", {"column_price": 0.01}).fit(*table)
    assert len(selector.get_feature_names_out()) <= 3
    curve = selector.details_["convergence"]
    assert len(curve) == 10 and (np.diff(curve) >= 0).all()
    assert selector.details_["checked_score"] > 0.7


def test_a_mask_is_never_empty_or_too_wide():
    positions = np.array([[0.1, 0.4, 0.2, 0.3], [0.6, 0.9, 0.7, 0.8], [0.2, 0.1, 0.6, 0.5]])
    assert masks_at(positions, default_section("selector.pso")).tolist() == [
        [0, 1, 0, 0],
        [0, 1, 0, 1],
        [0, 0, 1, 0],
    ]


def test_the_compiled_tree_is_scikit_learns_where_no_splits_tie():
    random = np.random.default_rng(0)
    bins = random.integers(0, BINS, (1, 2000)).astype(np.uint8).T.repeat(10, axis=1)
    targets = (bins[:, 0] // (BINS // 4) + (random.random(2000) < 0.3)).astype(np.uint16)
    folds = stratified_folds(targets, 3, 0)
    confusions = cross_validate(bins, np.arange(10), targets, folds, 5)
    expected = cross_val_score(DecisionTreeClassifier(), bins, targets, cv=PredefinedSplit(folds))
    assert [np.trace(confusion) / confusion.sum() for confusion in confusions] == pytest.approx(
        expected
    )


def test_the_compiled_fitness_ranks_masks_as_scikit_learn_does():
    values, targets = make_classification(2500, 18, n_informative=8, n_classes=4, random_state=0)
    settings = default_section("selector.pso", score="accuracy", column_price=0)
    masks = np.random.default_rng(0).random((25, 18)) < 0.5
    ours = Fitness(Rows.of(values, targets), settings, 0).of_swarm(masks)
    folds, tree = (
        PredefinedSplit(stratified_folds(targets, 3, 0)),
        DecisionTreeClassifier(random_state=0),
    )
    theirs = [cross_val_score(tree, values[:, mask], targets, cv=folds).mean() for mask in masks]
    assert spearmanr(ours, theirs).statistic > 0.95
    assert np.abs(ours - theirs).mean() < 0.02  # Two trees on one mask differ by about 0.01.


def test_the_swarm_leaves_no_trace(tmp_path):
    script = """
import logging, numpy as np
from floodwatch.estimators import Selector
values = np.random.default_rng(0).random((60, 4))
np.random.seed(1)
Selector("pso", {"particles": 4, "iterations": 2}).fit(values, values[:, 0] > 0.5)
assert np.random.random() == np.random.RandomState(1).random() and not logging.root.handlers
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_filters(table):
    assert len({"Drate", "copy"} & set(Selector("mrmr_pca").fit(*table).details_["order"][:3])) == 1
    (pair,) = Selector("corr_pca").fit(*table).details_["correlated"].items()
    assert set(pair) == {"Drate", "copy"}
    with pytest.raises(UserError, match="list of CICIoT2023 columns"):
        Selector("paper19").fit(np.eye(6), [0, 1] * 3)


def test_rankings_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    targets = random.integers(3, size=900)
    values = (random.random((900, 3)) + targets[:, None] * [0, 0.1, 1]) / 3
    scores = rank_columns(values, targets, 0, 1)
    np.testing.assert_allclose(scores["Fisher score"] * 897 / 2, f_classif(values, targets)[0])
    assert all(ranking.argmax() == 2 for ranking in scores.values())
    codes = (values[:, 1] * 20).astype(int)
    assert mutual_information(codes, targets) == pytest.approx(mutual_info_score(codes, targets))


def test_an_imbalanced_learn_pipeline_on_a_frame_with_text(flows):
    values, labels = flows.drop(columns="verdict"), flows["verdict"]
    grown, grown_labels = Balancer("smote", {"growth": {"ratio": 1}}).fit_resample(values, labels)
    assert (grown_labels == "scan").sum() == 2 * (labels == "scan").sum()
    assert set(grown["proto"]) == {"tcp", "udp"}
    pipeline = make_pipeline(
        Selector("pso", CHANGES["selector.pso"]), Balancer("smote"), Classifier("bagdt")
    )
    assert cross_val_score(pipeline, values, labels, cv=3).mean() > 0.85
    with pytest.raises(UserError, match="Did you mean 'trees'"):
        Classifier("bagdt", {"tres": 3}).fit(values, labels)
