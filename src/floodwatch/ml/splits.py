"""Give each row a part. Rows of one group stay together.

Models learn from training rows. Epochs, pruning, searches and thresholds are chosen on tuning rows.
Models are compared on validation rows, which none of them was tuned on, and scored on test rows.
"""

from dataclasses import dataclass

import numpy as np

from floodwatch.config.schema import Split

TRAINING, VALIDATION, TEST = 0, 1, 2
UNSEEN = 3  # An attack that is held out of training altogether.
THINNED = 4  # Left out, to make its class rare.
TUNING = 5
NO_PART = -1
PART_NAMES = ("training", "validation", "test", "unseen", "thinned", "tuning")
TIME_METHODS = ("time", "time_per_label")


@dataclass(frozen=True)
class RowFacts:
    """What a split may go by, for each row."""

    targets: np.ndarray
    groups: np.ndarray
    labels: np.ndarray  # The finest ones.
    files: np.ndarray
    times: np.ndarray | None = None


def fold_count(split: Split) -> int:
    return split.folds if split.method == "folds" else 1


def assign_parts(facts: RowFacts, split: Split, seed: int, fold: int) -> np.ndarray:
    groups = np.unique(facts.groups, return_inverse=True)[1]
    draws = np.random.default_rng(seed).random(groups.max() + 1)[groups]
    if split.method in TIME_METHODS:
        return _in_time(facts, groups, split)
    if split.method == "file":
        is_test = _whole_files(facts, groups, split.test_share, seed)
    elif split.method == "holdout":
        is_test = _places(groups, facts.targets, draws) >= 1 - split.test_share
    else:
        is_test = (_places(groups, facts.targets, draws) * split.folds).astype(int) == fold
    parts = np.where(is_test, TEST, TRAINING).astype(np.int8)
    rest = np.flatnonzero(~is_test)
    if len(rest):
        draws = np.random.default_rng([seed, fold + 1]).random(groups.max() + 1)[groups]
        place = _places(groups[rest], facts.targets[rest], draws[rest])
        _deal_held_out(parts, rest[place < split.validation_share], facts.targets, groups, draws)
    return parts


def _in_time(facts: RowFacts, groups: np.ndarray, split: Split) -> np.ndarray:
    """Training rows come first and test rows last: in the whole table, or within each label."""
    assert facts.times is not None
    strata = facts.labels if split.method == "time_per_label" else np.zeros_like(facts.labels)
    # A group is as late as its last row, so that no training row is later than a held-out one.
    latest = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(latest, groups, facts.times)
    place = _places(groups, strata, latest[groups], tied=True)
    test_from = 1 - split.test_share
    held_out = (place >= test_from * (1 - split.validation_share)) & (place < test_from)
    parts = np.where(place >= test_from, TEST, TRAINING).astype(np.int8)
    draws = np.random.default_rng(0).random(groups.max() + 1)[groups]
    _deal_held_out(parts, np.flatnonzero(held_out), facts.targets, groups, draws)
    return parts


def _deal_held_out(
    parts: np.ndarray, rows: np.ndarray, targets: np.ndarray, groups: np.ndarray, draws: np.ndarray
) -> None:
    """Split each class's held-out rows into tuning and validation halves."""
    if len(rows):
        is_tuning = _places(groups[rows], targets[rows], draws[rows]) < 0.5
        parts[rows] = np.where(is_tuning, TUNING, VALIDATION)


def thin(parts: np.ndarray, members: np.ndarray, keep: int, seed: int) -> None:
    """Leave one class `keep` training rows, and held-out rows in proportion. Test rows all stay."""
    random = np.random.default_rng(seed)
    share = keep / max(1, (members & (parts == TRAINING)).sum())
    for part in (TRAINING, VALIDATION, TUNING):
        rows = random.permutation(np.flatnonzero(members & (parts == part)))
        parts[rows[max(1, round(share * len(rows))) :]] = THINNED


def hold_back(targets: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A stratified share of rows that have no groups."""
    draws = np.random.default_rng(seed).random(len(targets))
    places = _places(np.arange(len(targets)), targets, draws)
    return (places < share) | (np.arange(len(targets)) == places.argmin())


def _places(
    groups: np.ndarray, strata: np.ndarray, order: np.ndarray, tied: bool = False
) -> np.ndarray:
    """Where each row's group falls within its stratum, from 0 to 1, when sorted by `order`.

    A group that spans several strata counts toward its rarest. Only an order with ties needs the
    slower, stable sort.
    """
    rows, sizes = len(groups), np.bincount(groups)
    # A group's leader is the first of its rows in its rarest stratum.
    lead = np.full(len(sizes), np.iinfo(np.int64).max)
    np.minimum.at(lead, groups, np.bincount(strata)[strata] * rows + np.arange(rows))
    leaders = lead[sizes > 0] % rows
    leaders = leaders[np.argsort(order[leaders], kind="stable" if tied else None)]
    leaders = leaders[np.argsort(strata[leaders].astype(np.int16), kind="stable")]
    ranked, stratum = groups[leaders], strata[leaders]
    size = sizes[ranked]
    totals = np.bincount(stratum, size)
    middle = np.cumsum(size) - size / 2 - (np.cumsum(totals) - totals)[stratum]
    of_group = np.empty(len(sizes))
    of_group[ranked] = middle / totals[stratum]
    return of_group[groups]


def _whole_files(facts: RowFacts, groups: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Test on a share of each class's files, at least one; a file counts for its rarest class."""
    rarity = np.bincount(facts.targets)
    files_of: dict[int, list[int]] = {}
    for file in np.unique(facts.files):
        present = np.unique(facts.targets[facts.files == file])
        files_of.setdefault(present[rarity[present].argmin()], []).append(file)
    random = np.random.default_rng(seed)
    tested = [
        file
        for files in files_of.values()
        for file in random.permutation(files)[
            : min(len(files) - 1, max(1, round(share * len(files))))
        ]
    ]
    if not tested:  # Each file has a rarest class of its own.
        tested = list(random.permutation(np.unique(facts.files))[1:2])
    # A row that repeats another file's follows it, so that no test row was trained on.
    return np.isin(facts.files, tested)[np.unique(groups, return_index=True)[1]][groups]
