"""Tests that find a counter, a clock or a copy of the label, whatever the column is called."""

from collections.abc import Sequence

import numpy as np

_DISTINCT_SHARE = 0.75
_CLOCK_AGREEMENT = 0.8
_COPY_AGREEMENT = 0.995
_LEAST_ROWS = 20


def find_leak(
    values: np.ndarray, lines: np.ndarray, labelings: Sequence[np.ndarray], ordered: bool
) -> str | None:
    """Why the column gives the label away, if it does.

    `values` are in the order of their `lines`. `labelings` are the labels as small integers at
    each level of detail, the finest first. A category is not `ordered`.
    """
    if any(is_label_copy(values, labels) for labels in labelings):
        return "is a one-to-one copy of the label"
    known = np.isfinite(values)
    if not ordered or known.sum() < max(_LEAST_ROWS, len(values) / 2):
        return None
    values, lines, labels = values[known].astype(float), lines[known], labelings[0][known]
    if is_counter(values, lines):
        return "is a counter: its values are evenly spaced, and count the rows"
    if len(np.unique(values)) < _DISTINCT_SHARE * len(values):
        return None
    if neighbour_agreement(values, labels) >= _CLOCK_AGREEMENT:
        return "is a clock: its values are distinct, and sorted they fall into runs of one label"
    if _rises_steadily(values):
        return "is a clock: it rises steadily from each row to the next"
    return None


def is_label_copy(values: np.ndarray, labels: np.ndarray) -> bool:
    distinct, codes = np.unique(values, return_inverse=True)  # NaN counts as one value.
    classes, labels = np.unique(labels, return_inverse=True)
    if len(classes) < 2 or not len(classes) <= len(distinct) <= 2 * len(classes):
        return False
    table = np.zeros((len(classes), len(distinct)))
    np.add.at(table, (labels, codes), 1)
    # Averaged over classes, or a nearly constant column would copy a nearly constant label.
    recall = (table.max(axis=1) / table.sum(axis=1)).mean()
    purity = table.max(axis=0).sum() / len(values)
    one_each = len(set(table.argmax(axis=1))) == len(classes)
    return bool(one_each and min(recall, purity) >= _COPY_AGREEMENT)


def is_counter(values: np.ndarray, lines: np.ndarray) -> bool:
    """Either it keeps step with the file's lines, or it fills a grid without repeating itself."""
    moved = np.diff(lines) > 0
    slopes = np.diff(values)[moved] / np.diff(lines)[moved]
    if len(slopes) >= _LEAST_ROWS:
        step = np.median(slopes)
        if step != 0 and np.isclose(slopes, step, rtol=1e-3, atol=0).mean() >= 0.9:
            return True
    gaps = np.diff(np.unique(values))
    if len(gaps) < _LEAST_ROWS:
        return False
    steps = gaps / gaps.min()
    if np.abs(steps - np.rint(steps)).max() > 0.05:
        return False
    # Measurements drawn at random from so few places would often land on the same one.
    places, rows = steps.sum() + 1, len(values)
    expected_repeats = rows + places * np.expm1(-rows / places)
    return bool(expected_repeats >= 10 and rows - len(gaps) - 1 <= 0.1 * expected_repeats)


def neighbour_agreement(values: np.ndarray, labels: np.ndarray) -> float:
    """How often sorted neighbours share a label: 0 by chance, 1 always. A mean over classes."""
    # Equal values are shuffled, or the file's order would pass for the column's.
    shuffle = np.random.default_rng(0).permutation(len(values))
    ranked = labels[shuffle][np.argsort(values[shuffle], kind="stable")]
    counts = np.bincount(ranked)
    same = np.bincount(ranked[1:][ranked[1:] == ranked[:-1]], minlength=len(counts))
    usable = (counts >= 5) & (counts < len(values))
    if usable.sum() < 2:
        return 0.0
    chance = counts[usable] / len(values)
    return float(((same[usable] / (counts[usable] - 1) - chance) / (1 - chance)).mean())


def _rises_steadily(values: np.ndarray) -> bool:
    """A table sorted by a measurement also rises, but by leaps in its tails."""
    even = np.linspace(values[0], values[-1], len(values))
    return bool(
        (np.diff(values) >= 0).mean() >= 0.99 and np.abs(values - even).max() < 0.1 * np.ptp(values)
    )
