import numpy as np
import pytest

from floodwatch.config.defaults import default_section
from floodwatch.ml.sampling import class_quotas
from floodwatch.ml.splits import TEST, TRAINING, TUNING, VALIDATION, RowFacts, assign_parts


def facts(seed, repeats=True):
    random = np.random.default_rng(seed)
    targets = random.permutation(np.repeat([0, 1, 2], [900, 290, 10]))
    groups = random.integers(900, size=1200) if repeats else np.arange(1200)
    return RowFacts(targets, groups, targets, random.integers(6, size=1200), random.random(1200))


@pytest.mark.parametrize("method", ["folds", "holdout", "file", "time", "time_per_label"])
@pytest.mark.parametrize("seed", range(4))
def test_a_group_never_spans_parts(method, seed):
    rows = facts(seed)
    parts = assign_parts(rows, default_section("split", method=method), seed, 0)
    assert set(parts) == {TRAINING, TUNING, VALIDATION, TEST}
    assert len(set(zip(rows.groups, parts, strict=True))) == len(set(rows.groups))


def test_folds_are_stratified_and_test_each_row_once():
    rows, split = facts(0, repeats=False), default_section("split", method="folds")
    folds = np.array([assign_parts(rows, split, 0, fold) for fold in range(3)])
    assert ((folds == TEST).sum(axis=0) == 1).all()
    for parts in folds:
        np.testing.assert_allclose(
            np.bincount(rows.targets[parts == TEST]), [300, 96.7, 3.3], atol=1
        )
        for part in (TUNING, VALIDATION):
            counts = np.bincount(rows.targets[parts == part], minlength=3)
            np.testing.assert_allclose(counts, [45, 14.5, 0.5], atol=1)
    assert (assign_parts(rows, split, 1, 0) != folds[0]).any()


def is_in_order(parts, times):
    stage = np.select([parts == TRAINING, parts == TEST], [0, 2], 1)
    return (np.diff(stage[np.argsort(times)]) >= 0).all()


def test_a_time_split_is_one_cut_or_one_for_each_label():
    rows = facts(0, repeats=False)
    rows.times[rows.labels == 1] += 0.5  # This label was captured later.
    once = assign_parts(rows, default_section("split", method="time"), 0, 0)
    assert is_in_order(once, rows.times)
    apart = assign_parts(rows, default_section("split", method="time_per_label"), 0, 0)
    assert not is_in_order(apart, rows.times)
    for label in range(3):
        assert is_in_order(apart[rows.labels == label], rows.times[rows.labels == label])
    for parts in (once, apart):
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
