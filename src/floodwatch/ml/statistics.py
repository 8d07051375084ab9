"""Intervals, and tests of whether two models differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

CONFIDENCE, SIGNIFICANCE = 0.95, 0.05


class Test(NamedTuple):
    statistic: float
    p_value: float


def wilson_interval(hits: float, rows: float) -> tuple[float, float]:
    z = special.ndtri((1 + CONFIDENCE) / 2)
    centre, half = hits + z**2 / 2, z * np.sqrt(hits * (rows - hits) / rows + z**2 / 4)
    return max(0.0, (centre - half) / (rows + z**2)), min(1.0, (centre + half) / (rows + z**2))


def _standard_error(values: np.ndarray, test_per_training_row: float) -> float:
    """The standard error over folds, with Nadeau and Bengio's correction for shared training rows."""
    return float(np.sqrt(values.var(ddof=1) * (1 / len(values) + test_per_training_row)))


def paired_t_test(
    first: Sequence[float], second: Sequence[float], test_per_training_row: float = 0
) -> Test | None:
    """A two-sided paired t-test, corrected if a ratio is given. None with fewer than two pairs."""
    gaps = np.subtract(first, second)
    if len(gaps) < 2:
        return None
    error = _standard_error(gaps, test_per_training_row)
    if error == 0:
        return Test(0.0, 1.0) if gaps[0] == 0 else Test(float(np.copysign(np.inf, gaps[0])), 0.0)
    statistic = float(gaps.mean() / error)
    return Test(statistic, float(2 * special.stdtr(len(gaps) - 1, -abs(statistic))))


def mcnemar_test(first_right: np.ndarray, second_right: np.ndarray) -> Test:
    """McNemar's exact test. The statistic is the smaller count of rows that only one model gets right."""
    only_first, only_second = (
        (first_right & ~second_right).sum(),
        (second_right & ~first_right).sum(),
    )
    fewer, rows = int(min(only_first, only_second)), int(only_first + only_second)
    return Test(fewer, min(1.0, 2 * float(special.bdtr(fewer, rows, 0.5))))


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values with Holm's correction for multiple tests."""
    order = np.argsort(p_values)
    scaled = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(scaled, 1)[np.argsort(order)].tolist()


def macro_f1_interval(confusion: np.ndarray, draws: int = 1_000) -> tuple[float, float, float]:
    """The score and its bootstrap interval, with each class's test rows drawn again.

    The counts may be means over seeds, and so fractions.
    """
    totals = confusion.sum(axis=1)
    shares = confusion / np.where(totals > 0, totals, 1)[:, None]
    support = np.ceil(totals - 1e-9).astype(int)
    random, present = np.random.default_rng(0), (support + confusion.sum(axis=0)) > 0

    def score(matrix: np.ndarray) -> float:
        sizes = matrix.sum(axis=1) + matrix.sum(axis=0)
        return float((2 * np.diag(matrix) / np.maximum(sizes, 1e-9))[present].mean())

    scores = [score(random.multinomial(support, shares)) for _ in range(draws)]
    low, high = np.quantile(scores, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return score(confusion), float(low), float(high)


def macro_f1_test(
    truth: np.ndarray, first: np.ndarray, second: np.ndarray, draws: int = 4_000
) -> Test:
    """A paired permutation test on the rows. The statistic is the gap in macro-F1.

    If two models are alike, their answers for a row might as well be swapped. Rows with the same
    truth and answers are swapped in one draw, so the time does not grow with the rows.
    """
    classes = int(max(truth.max(), first.max(), second.max())) + 1
    cells = (truth.astype(np.int64) * classes + first) * classes + second
    cells, rows = np.unique(cells, return_counts=True)
    kinds = np.unravel_index(cells, (classes,) * 3)
    true, *answers = (np.eye(classes)[kind] for kind in kinds)
    support = rows @ true

    def scores(kept: np.ndarray, scores: np.ndarray, other: np.ndarray) -> np.ndarray:
        hits = kept @ (scores * true) + (rows - kept) @ (other * true)
        size = support + kept @ scores + (rows - kept) @ other
        return (2 * hits / np.maximum(size, 1)).sum(axis=-1) / (size > 0).sum(axis=-1)

    def gaps(kept: np.ndarray) -> np.ndarray:
        return scores(kept, *answers) - scores(kept, *answers[::-1])

    gap = float(gaps(rows))
    by_chance = gaps(np.random.default_rng(0).binomial(rows, 0.5, (draws, len(rows))))
    return Test(gap, float((1 + (np.abs(by_chance) >= abs(gap) - 1e-12).sum()) / (1 + draws)))


def beats_guessing(confusion: np.ndarray) -> bool:
    """Whether the mean recall over classes is clearly above what any guess gets: one in their number.

    It must close a fifth of the gap to a perfect score, and by more than the best of many guessing
    models would by luck.
    """
    support = confusion.sum(axis=1)
    recalls, rows = np.diag(confusion)[support > 0] / support[support > 0], support[support > 0]
    chance = 1 / len(rows)
    error = np.sqrt((chance * (1 - chance) / rows).sum()) / len(rows)
    return bool(recalls.mean() - chance > max(0.2 * (1 - chance), 2.5 * error))
