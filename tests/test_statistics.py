import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from floodwatch.ml.statistics import holm, mcnemar_test, paired_t_test, wilson_interval


def test_wilson_intervals():
    assert wilson_interval(45, 45) == pytest.approx((0.9213, 1), abs=5e-5)
    assert wilson_interval(43, 45) == pytest.approx((0.8517, 0.9877), abs=5e-5)
    for hits, rows in ((0, 7), (3, 10), (9_999, 10_000)):
        assert wilson_interval(hits, rows) == pytest.approx(
            proportion_confint(hits, rows, method="wilson")
        )


@pytest.mark.parametrize("seed", range(4))
def test_paired_t_tests(seed):
    first, second = np.random.default_rng(seed).normal([[0.9], [0.89]], 0.01, (2, 5))
    expected = stats.ttest_rel(first, second)
    assert paired_t_test(first, second) == pytest.approx((expected.statistic, expected.pvalue))
    # In 5 folds a test set is a quarter of a training set: the variance grows by (1/5 + 1/4) / (1/5).
    statistic = expected.statistic / 1.5
    assert paired_t_test(first, second, 1 / 4) == pytest.approx(
        (statistic, 2 * stats.t.sf(abs(statistic), 4))
    )


def test_paired_t_tests_with_nothing_to_go_on():
    assert paired_t_test([0.9], [0.8]) is None
    assert paired_t_test([1, 1], [1, 1]).p_value == 1


@pytest.mark.parametrize(("only_first", "only_second"), [(0, 0), (10, 0), (12, 5), (4_000, 4_150)])
def test_mcnemar(only_first, only_second):
    first = np.repeat([True, True, False, False], [50, only_first, only_second, 3])
    second = np.repeat([True, False, True, False], [50, only_first, only_second, 3])
    expected = mcnemar([[50, only_first], [only_second, 3]], exact=True)
    assert mcnemar_test(first, second) == pytest.approx((expected.statistic, expected.pvalue))


def test_holm():
    p_values = [0.04, 0.001, 0.7, 0.03, 0.011]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
