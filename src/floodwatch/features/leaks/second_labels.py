"""Find a column that is the label again: a copy, a finer label or a coarser one."""

import numpy as np

from floodwatch.features.rows import category_code

_AGREEMENT = 0.995
_MOST_VALUES, _MOST_CODES_IN_ORDER = 500, 64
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
    names_class = _names_the_class(counts, shares)
    is_constant_in_classes = shares.max(axis=1).mean() >= _AGREEMENT
    if names_class and is_constant_in_classes:
        return "is a one-to-one copy of the label"
    if names_class and (is_text or not _is_a_count(distinct, shares)):
        return "is a finer label: each of its few values occurs in one class only"
    if _groups_the_classes(counts):
        return "is a coarser label: all rows of a class have the same value"
    return None


def _names_the_class(counts: np.ndarray, shares: np.ndarray) -> bool:
    is_repeated = counts.sum(axis=0) >= _LEAST_ROWS_OF_A_VALUE
    if np.median(shares[:, is_repeated].sum(axis=1)) < _REPEATED_SHARE:
        return False
    is_common_enough = (shares[:, is_repeated].sum(axis=1) >= 0.5).all()
    return bool(is_common_enough and shares.max(axis=0).sum() / len(shares) >= _AGREEMENT)


def _groups_the_classes(counts: np.ndarray) -> bool:
    """With no exception: a measured flag may follow the classes too, but has a stray row or two."""
    rows_of_values = np.sort(counts.sum(axis=0))
    has_two_sides = rows_of_values[-2] >= _LEAST_GROUP_ROWS
    return bool(has_two_sides and ((counts > 0).sum(axis=1) == 1).all())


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
    return bool(are_neighbours[same_class].mean() >= 0.85 and not classes_touch)


def _is_protocol(distinct: np.ndarray, is_text: bool) -> bool:
    known = list(map(category_code, _PROTOCOL_NAMES)) if is_text else _PROTOCOL_NUMBERS
    # Small numbers are also what codes are made of; 17, for UDP, is not among a few codes.
    return bool(np.isin(distinct, known).all() and (is_text or 17 in distinct))
