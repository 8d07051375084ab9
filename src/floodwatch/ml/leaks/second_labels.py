"""Find a column that is the label again: a copy, a finer label or a coarser one."""

import numpy as np

from floodwatch.inference.categories import category_code

# Text is not measured, so less agreement shows it to be a label, with some rows mislabelled.
_AGREEMENT, _AGREEMENT_OF_TEXT = 0.995, 0.985
MARKS_ONE_CLASS = "is part of a one-hot label: it marks exactly the rows of one class"
_MOST_VALUES, _MOST_CODES_IN_ORDER = 2_000, 64
# A value on fewer rows than this agrees with any label, and so shows nothing.
_LEAST_ROWS_OF_A_VALUE, _REPEATED_SHARE = 3, 0.9
_LEAST_CLASS_ROWS, _LEAST_GROUP_ROWS = 5, 15
# A flood is named after its protocol, so among floods alone the protocol follows the label.
_PROTOCOL_NAMES = ("tcp", "udp", "icmp", "igmp", "gre", "esp", "ipv6-icmp", "icmpv6", "sctp", "arp")
_PROTOCOL_NUMBERS = (0, 1, 2, 6, 17, 47, 50, 58, 132)


def second_label(values: np.ndarray, labels: np.ndarray, is_text: bool) -> str | None:
    """How the column restates these labels, if it does. Text comes as its category codes."""
    distinct, codes = np.unique(values, return_inverse=True)  # NaN counts as one value.
    if not 2 <= len(distinct) <= _MOST_VALUES or _is_protocol(distinct, is_text):
        return None
    cells = labels.astype(np.int64) * len(distinct) + codes
    counts = np.bincount(cells, minlength=(labels.max() + 1) * len(distinct))
    counts = counts.reshape(-1, len(distinct))
    counts = counts[counts.sum(axis=1) >= _LEAST_CLASS_ROWS]
    if len(counts) < 2:
        return None
    # Each class weighs the same, or a nearly constant column would copy a nearly constant label.
    shares = counts / counts.sum(axis=1, keepdims=True)
    agreement = _AGREEMENT_OF_TEXT if is_text else _AGREEMENT
    names_class = _names_the_class(counts, shares, agreement)
    is_constant_in_classes = shares.max(axis=1).mean() >= agreement
    if names_class and is_constant_in_classes:
        return "is a one-to-one copy of the label"
    if names_class and (is_text or not _is_a_count(distinct, shares)):
        return "is a finer label: each of its few values occurs in one class only"
    if not _groups_the_classes(counts, is_text and is_constant_in_classes):
        return None
    if (
        not is_text
        and distinct.tolist() == [0, 1]
        and (counts[:, 1] > 0).sum() == 1
        and len(counts) > 3
    ):
        return MARKS_ONE_CLASS
    return "is a coarser label: all rows of a class have the same value"


def _names_the_class(counts: np.ndarray, shares: np.ndarray, agreement: float) -> bool:
    is_repeated = counts.sum(axis=0) >= _LEAST_ROWS_OF_A_VALUE
    if np.median(shares[:, is_repeated].sum(axis=1)) < _REPEATED_SHARE:
        return False
    is_common_enough = (shares[:, is_repeated].sum(axis=1) >= 0.5).all()
    return bool(is_common_enough and shares.max(axis=0).sum() / len(shares) >= agreement)


def _groups_the_classes(counts: np.ndarray, allows_strays: bool) -> bool:
    """Whether each class has one value, as in a coarser label. A measured flag has stray rows."""
    usual = counts.argmax(axis=1)
    group_rows = np.sort(np.bincount(usual, counts.sum(axis=1), minlength=2))
    has_strays = counts.max(axis=1).sum() < counts.sum()
    return bool(group_rows[-2] >= _LEAST_GROUP_ROWS and (allows_strays or not has_strays))


def _is_a_count(distinct: np.ndarray, shares: np.ndarray) -> bool:
    """Whether it looks like a whole-numbered measurement that separates the classes.

    Such a column gives a class a run of neighbouring values, and thins out before the next class
    begins. Codes are scattered, or run on from one class into the next.
    """
    is_common = np.isfinite(distinct) & (shares.max(axis=0) >= 0.01)
    values, classes = distinct[is_common], shares.argmax(axis=0)[is_common]
    same_class = classes[1:] == classes[:-1]
    if same_class.sum() < 2 * len(shares):
        return False
    if len(distinct) > _MOST_CODES_IN_ORDER:
        return bool(same_class.mean() > 0.7)
    gaps = np.diff(values)
    are_neighbours = gaps < 2.5 * np.median(gaps[same_class])
    classes_touch = (gaps[~same_class] < 1.5 * gaps.min()).any()
    # Such as 101, 102, 201: the hundreds name the class, and the units its kinds.
    is_numbered_by_hundreds = bool((values % 100 < 20).all() and (gaps[~same_class] > 80).all())
    return bool(
        are_neighbours[same_class].mean() >= 0.85
        and not classes_touch
        and not is_numbered_by_hundreds
    )


def _is_protocol(distinct: np.ndarray, is_text: bool) -> bool:
    known = list(map(category_code, _PROTOCOL_NAMES)) if is_text else _PROTOCOL_NUMBERS
    # Small numbers are also what codes are made of; 17, for UDP, is not among a few codes.
    return bool(np.isin(distinct, known).all() and (is_text or 17 in distinct))
