"""Find the rows that a model cannot tell apart."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numba import njit

from floodwatch.features.matrix import numbers_of


def row_hashes(table: pa.Table, names: Iterable[str]) -> np.ndarray:
    """64 bits a row, equal where these columns are equal as float32."""
    hashes = np.zeros(len(table), np.uint64)
    for name in sorted(names):
        values = np.asarray(numbers_of(table[name]), np.float32)
        _mix_in(hashes, values, values.view(np.uint32))
    return hashes


@njit(cache=True, nogil=True)
def _mix_in(hashes: np.ndarray, values: np.ndarray, bits: np.ndarray) -> None:
    for row, value in enumerate(values):
        # Every NaN is the same missing value, and -0 is 0.
        word = 0x7FC00000 if np.isnan(value) else 0 if value == 0 else bits[row]
        mixed = (hashes[row] + np.uint64(word) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        hashes[row] = mixed ^ (mixed >> np.uint64(29))


def first_of_each(hashes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The first row of each distinct pair of values and class, in order."""
    keys = hashes + targets.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.sort(np.unique(keys, return_index=True)[1])


def conflicts(hashes: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """Rows whose values also occur under another class, and the best accuracy that this leaves."""
    order = np.lexsort((targets, hashes))
    hashes, targets = hashes[order], targets[order]
    new_values = np.r_[True, hashes[1:] != hashes[:-1]]
    pairs = np.flatnonzero(new_values | np.r_[True, targets[1:] != targets[:-1]])
    sizes = np.diff(pairs, append=len(hashes))
    groups = np.flatnonzero(new_values[pairs])
    largest, totals = np.maximum.reduceat(sizes, groups), np.add.reduceat(sizes, groups)
    return {
        "conflicting_rows": int(totals[totals > largest].sum()),
        "accuracy_ceiling": float(largest.sum() / len(hashes)),
    }
