import numpy as np
import pytest

from floodwatch.config.defaults import default_section
from floodwatch.evaluation.splits import TEST, TRAINING, VALIDATION, RowFacts, assign_parts
from floodwatch.features.sampling import class_quotas


def facts(seed, repeats=True):
    random = np.random.default_rng(seed)
    targets = random.permutation(np.repeat([0, 1, 2], [900, 290, 10]))
    groups = random.integers(900, size=1200) if repeats else np.arange(1200)
    return RowFacts(targets, groups, targets, random.integers(6, size=1200), random.random(1200))


@pytest.mark.parametrize("method", ["folds", "holdout", "file", "time"])
@pytest.mark.parametrize("seed", range(4))
def test_a_group_never_spans_parts(method, seed):
    rows = facts(seed)
    parts = assign_parts(rows, default_section("split", method=method), seed, 0)
    assert set(parts) == {TRAINING, VALIDATION, TEST}
    assert len(set(zip(rows.groups, parts, strict=True))) == len(set(rows.groups))


def test_folds_are_stratified_and_test_each_row_once():
    rows, split = facts(0, repeats=False), default_section("split", method="folds")
    folds = np.array([assign_parts(rows, split, 0, fold) for fold in range(3)])
    assert ((folds == TEST).sum(axis=0) == 1).all()
    for parts in folds:
        np.testing.assert_allclose(
            np.bincount(rows.targets[parts == TEST]), [300, 96.7, 3.3], atol=1
        )
        np.testing.assert_allclose(
            np.bincount(rows.targets[parts == VALIDATION]), [90, 29, 1], atol=1
        )
    assert (assign_parts(rows, split, 1, 0) != folds[0]).any()


def test_a_time_split_tests_each_label_on_its_latest_rows():
    rows = facts(0, repeats=False)
    parts = assign_parts(rows, default_section("split", method="time"), 0, 0)
    for label in range(3):
        own = rows.labels == label
        assert (np.diff(parts[own][np.argsort(rows.times[own])]) >= 0).all()
    assert (parts == TEST).mean() == pytest.approx(0.3, abs=0.01)


def test_a_file_split_keeps_files_whole():
    rows = facts(0, repeats=False)
    parts = assign_parts(rows, default_section("split", method="file"), 0, 0)
    assert not set(rows.files[parts == TEST]) & set(rows.files[parts != TEST])


def test_quotas():
    counts = np.array([100_000, 50_000, 400, 12, 0])
    assert class_quotas(counts, 3_000, balanced=True).tolist() == [1294, 1294, 400, 12, 0]
    natural = class_quotas(counts, 3_000, balanced=False, least=10)
    assert natural.sum() == 3_000
    assert natural[2:].tolist() == [75, 12, 0]
    assert natural[0] / natural[1] == pytest.approx(2, abs=0.01)
