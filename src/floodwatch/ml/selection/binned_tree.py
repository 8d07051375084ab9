"""A Gini tree on binned columns that only predicts held-out rows: PSO-DT's inner loop.

The tree is never stored, and a branch that no held-out row reaches is never grown.
"""

from typing import Any

import numpy as np
from numba import njit, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

BINS = 64  # Most nodes are small, and their cost is in scanning bins.


@njit(cache=True, nogil=True)
def cross_validate(
    binned: np.ndarray,
    columns: np.ndarray,
    targets: np.ndarray,
    folds: np.ndarray,
    class_count: int,
) -> np.ndarray:
    """The confusion matrix of each fold, for trees that see only `columns`."""
    # Eight bins to a word, so that one load serves eight histograms.
    words = np.zeros((len(binned), (len(columns) + 7) // 8), np.uint64)
    bins = words.view(np.uint8)
    for row in range(len(binned)):
        for position, column in enumerate(columns):
            bins[row, position] = binned[row, column]
    confusions = np.zeros((folds.max() + 1, class_count, class_count), np.int64)
    histograms = np.zeros(bins.shape[1] * BINS * class_count, np.int32)
    for fold, confusion in enumerate(confusions):
        fitted = np.flatnonzero(folds != fold).astype(np.uint32)
        held = np.flatnonzero(folds == fold).astype(np.uint32)
        _grow(words, len(columns), targets, fitted, held, histograms, confusion)
    return confusions


@njit(cache=True, nogil=True)
def _grow(
    words: np.ndarray,
    width: int,
    targets: np.ndarray,
    fitted: np.ndarray,
    held: np.ndarray,
    histograms: np.ndarray,
    confusion: np.ndarray,
) -> None:
    bins = words.view(np.uint8)
    counts, slots = np.zeros(len(confusion), np.int64), np.zeros(len(confusion), np.uint64)
    totals, lefts = counts.copy(), counts.copy()
    occupied = np.zeros(bins.shape[1] * BINS, np.uint8)
    waiting = [(0, len(fitted), 0, len(held))]
    while waiting:
        start, end, held_start, held_end = waiting.pop()
        rows, asked = fitted[start:end], held[held_start:held_end]
        counts[:] = 0
        for row in rows:
            counts[targets[row]] += 1
        present = 0  # Deep nodes hold few classes, so only those get a slot in the histograms.
        for target, count in enumerate(counts):
            slots[target], totals[present] = present, count
            present += int(count > 0)
        column = cut = -1
        if present > 1:
            _count(words, targets, rows, slots, present, histograms, occupied)
            column, cut = _best_split(
                histograms, occupied, width, totals[:present], lefts[:present]
            )
        if column < 0:
            answer = int(counts.argmax())
            for row in asked:
                confusion[targets[row], answer] += 1
            continue
        middle = start + _partition(bins, rows, column, cut)
        held_middle = held_start + _partition(bins, asked, column, cut)
        if held_middle > held_start:
            waiting.append((start, middle, held_start, held_middle))
        if held_middle < held_end:
            waiting.append((middle, end, held_middle, held_end))


@njit(cache=True, inline="always")
def _count(
    words: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    present: int,
    histograms: np.ndarray,
    occupied: np.ndarray,
) -> None:
    for row in rows:
        slot = slots[targets[row]]
        for index in range(words.shape[1]):
            word = words[row, index]
            for byte in range(8):
                cell = uint64((8 * index + byte) * BINS) + (
                    (word >> uint64(8 * byte)) & uint64(BINS - 1)
                )
                histograms[cell * uint64(present) + slot] += 1
                occupied[cell] = 1


@njit(cache=True, inline="always")
def _best_split(
    histograms: np.ndarray, occupied: np.ndarray, width: int, totals: np.ndarray, lefts: np.ndarray
) -> tuple[int, int]:
    """The column and the last bin that goes left. It leaves the histograms empty again."""
    present, size = len(totals), totals.sum()
    flags = occupied.view(np.uint64)
    best, best_column, best_cut = -1.0, -1, -1
    for column in range(len(occupied) // BINS):
        lefts[:] = 0
        left_size, previous, purity = 0, 0, -1.0
        for index in range(column * BINS // 8, (column + 1) * BINS // 8):
            word: Any = flags[uint64(index)]
            flags[uint64(index)] = 0
            while word:
                cell: Any = 8 * index + np.int64(trailing_zeros(word)) // 8
                word &= word - uint64(1)
                if purity > best and column < width:  # The split just below this bin.
                    best, best_column, best_cut = purity, column, (previous + cell - 1) // 2 % BINS
                left_squares = right_squares = 0
                for slot in range(present):
                    at = uint64(cell * present + slot)
                    left = lefts[slot] + histograms[at]
                    left_size += histograms[at]
                    lefts[slot], histograms[at] = left, 0
                    left_squares += left * left
                    right_squares += (totals[slot] - left) * (totals[slot] - left)
                purity = left_squares / left_size + right_squares / max(size - left_size, 1)
                previous = cell
    return best_column, best_cut


@njit(cache=True, inline="always")
def _partition(bins: np.ndarray, rows: np.ndarray, column: int, cut: int) -> int:
    """Move the rows that go left to the front, and count them."""
    left = uint64(0)
    for position in range(len(rows)):
        row = rows[position]
        goes_left = uint64(bins[row, uint64(column)] <= cut)
        rows[position], rows[left] = rows[left], row
        left += goes_left
    return np.int64(left)  # type: ignore[return-value]
