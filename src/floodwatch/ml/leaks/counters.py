"""Signs of a counter or a clock that a measurement does not have.

Predicting the label well is not one of them: a packet rate may do that too.
"""

import numpy as np

LEAST_ROWS, _LEAST_MOVES = 20, 12
_SURE = 4.5  # Standard deviations from what chance would give.
_GRID_BLOCK = 16
_ONE_WAY_SHARE = 0.65
_NARROW_BAND, _NARROW_COLUMN, _BAND_AGREEMENT = 1e-3, 1e-4, 0.5


def counts_lines(values: np.ndarray, lines: np.ndarray) -> bool:
    """Whether it moves by the same step with each line of the file."""
    moved = np.diff(lines) > 0
    slopes = np.diff(values)[moved] / np.diff(lines)[moved]
    if len(slopes) < LEAST_ROWS:
        return False
    step = np.median(slopes)
    return bool(step != 0 and np.isclose(slopes, step, rtol=1e-3, atol=0).mean() >= 0.9)


def is_evenly_spread(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether its values fill a grid more evenly than random draws can, in any order of the rows.

    A counter gives each number once in a capture. Measurements land on some numbers twice and on
    others never. Captures are often of one class, so the classes are also looked at apart.
    """
    gaps = np.diff(np.unique(values))
    if len(gaps) < LEAST_ROWS:
        return False
    steps = gaps / gaps.min()
    if steps.sum() > 1e12 or np.abs(steps - np.rint(steps)).max() > 0.05:
        return False
    step = gaps.sum() / np.rint(steps).sum()
    places = np.rint((values - values.min()) / step).astype(np.int64)
    apart = places + labels.astype(np.int64) * (places.max() // _GRID_BLOCK + 1) * _GRID_BLOCK
    return min(_dispersion(places), _dispersion(apart)) < -_SURE


def _dispersion(places: np.ndarray) -> float:
    """A chi-square test of the counts within blocks of neighbouring places, as a z-score.

    It is 0 for random draws from a flat density, above 0 for any other, and below 0 for a counter.
    """
    taken, counts = np.unique(places, return_counts=True)
    blocks, block_of = np.unique(taken // _GRID_BLOCK, return_inverse=True)
    rows, squares = np.bincount(block_of, counts), np.bincount(block_of, counts**2)
    # Where a dense stretch ends, only part of its block is filled, which is no unevenness.
    starts = np.searchsorted(taken, blocks * _GRID_BLOCK)
    first, last = taken[starts], taken[np.r_[starts[1:], len(taken)] - 1]
    is_dense = rows >= _GRID_BLOCK / 2
    low = np.where(is_dense & ~np.isin(blocks - 1, blocks), first, blocks * _GRID_BLOCK)
    high = np.where(is_dense & ~np.isin(blocks + 1, blocks), last + 1, (blocks + 1) * _GRID_BLOCK)
    width = np.maximum(high - low, 4)
    excess = width * squares / rows - rows - (width - 1)
    variance = 2 * (width - 1) * (1 - 1 / rows)
    return float(excess.sum() / np.sqrt(max(variance.sum(), 1)))


def climbs(values: np.ndarray) -> bool:
    """Whether, in this order, it moves one way far more often than the other.

    A measurement falls about as often as it rises, however much it depends on its neighbours. A
    counter falls only when it restarts, or where two captures are interleaved.
    """
    steps = np.diff(values)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    moves = rises + falls
    if min(rises, falls) == 0:
        return moves >= _LEAST_MOVES
    if abs(rises - falls) < _SURE * np.sqrt(moves):
        return False
    if falls > rises:  # Newest first. A smoothed rate also falls most of the time, between bursts.
        return falls >= 0.995 * moves
    return rises >= moves * (_ONE_WAY_SHARE if moves >= 0.9 * len(steps) else 0.95)


def is_sorted_measurement(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the table was sorted by this column, which thins out in a tail as no counter does."""
    largest = values[labels == np.bincount(labels).argmax()]
    steps = np.diff(largest)
    if len(steps) < LEAST_ROWS or min((steps > 0).mean(), (steps < 0).mean()) > 0.001:
        return False
    for side in (largest, -largest):
        middle, shoulder, tail, end = np.quantile(side, [0.5, 0.9, 0.97, 0.995])
        if (end - tail) / 0.025 > 4 * (shoulder - middle) / 0.4:
            return True
    return False


def lies_in_narrow_bands(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether its many values differ only in their last digits, overall or within each class."""
    if len(np.unique(values)) < LEAST_ROWS:
        return False
    low, high = np.quantile(values, [0.01, 0.99])
    if 0 < high - low < _NARROW_COLUMN * abs(low):
        return True
    classes = (values[labels == label] for label in np.unique(labels))
    shares = [_narrow_share(rows) for rows in classes if len(rows) >= LEAST_ROWS]
    # A flood at a paced rate is narrow too, but the traffic beside it is not.
    if not shares or np.mean(shares) < 0.4 or np.quantile(shares, 0.15, method="lower") < 0.2:
        return False
    return neighbour_agreement(values, labels) >= _BAND_AGREEMENT


def _narrow_share(values: np.ndarray) -> float:
    """The share of a class's rows whose nearest eighth of its values lie within a narrow band."""
    distinct, counts = np.unique(values, return_counts=True)
    reach = max(8, len(distinct) // 8)
    if len(distinct) < 2 * reach:
        return 0
    is_narrow = distinct[reach:] - distinct[:-reach] < _NARROW_BAND * np.abs(distinct[reach:])
    started = np.cumsum(np.r_[is_narrow, np.zeros(reach, int)])
    is_covered = started > np.r_[np.zeros(reach + 1, int), started[: -reach - 1]]
    return float(counts[is_covered].sum() / len(values))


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
