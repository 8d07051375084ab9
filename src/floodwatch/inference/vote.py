"""The compiled vote, which every tree model predicts through.

A step down a tree waits on two dependent loads, and a branch on its outcome is often mispredicted.
So nine trees are walked at once, in registers and without branches: the waits overlap, and nothing
is stored until all nine have reached a leaf. Values are compared as integers that sort like them.
"""

from typing import Any

import numpy as np
from numba import njit, uint32, uint64

LANES = 9  # As many as x86 has registers for.
# A node is four int32. Siblings are adjacent. A leaf is its own child, and no value exceeds its
# threshold. Its votes run from its FIRST_VOTE to that of the next node.
NODE, THRESHOLD, COLUMN, CHILD, FIRST_VOTE = 4, 0, 1, 2, 3
LEAF_KEY = 2**31 - 1
_BLOCK_KEYS = 32_768  # A block of rows stays in the cache while the trees pass over it.

Lanes = Any  # A tuple of LANES unsigned integers.


@njit(cache=True, nogil=True)
def vote(
    values: np.ndarray,
    nodes: np.ndarray,
    roots: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    baseline: np.ndarray,
    safe_leads: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    """Each row's winning class. If `scores` has rows, it receives every class's sum.

    Otherwise a row leaves the vote once it leads by over `safe_leads[g]` after g groups of trees.
    """
    count, width = values.shape
    class_count = len(baseline)
    block = max(1, min(count, _BLOCK_KEYS // (2 * width), _BLOCK_KEYS // class_count))
    keys = np.empty(block * 2 * width, np.int32)
    sums = np.empty(block * class_count)
    voting = np.empty(block, np.uint32)
    winners = np.empty(count, np.int32)
    bits = values.view(np.int32)
    for start in range(0, count, block):
        rows = left = min(block, count - start)
        for row in range(rows):
            voting[row] = row
            _write_keys(bits, start + row, keys, uint64(row * 2 * width))
            for target in range(class_count):
                sums[uint64(row * class_count + target)] = baseline[target]
        for group, lead in enumerate(safe_leads):
            trees = roots[group * LANES : (group + 1) * LANES]
            if len(trees) == LANES:
                _vote_across_trees(nodes, trees, classes, weights, keys, voting[:left], sums, block)
            else:
                _vote_across_rows(nodes, trees, classes, weights, keys, voting[:left], sums, block)
            if lead < np.inf and (len(scores) == 0 or group == len(safe_leads) - 1):
                left = _settle(sums, class_count, voting[:left], lead, winners[start:])
        if len(scores):
            scores[start : start + rows] = sums[: rows * class_count].reshape(rows, class_count)
    return winners


@njit(cache=True, inline="always")
def _order_key(bits: Any) -> Any:
    """The bits of a float32, as an int32 that sorts as it does. Both zeros give 0."""
    magnitude = bits & 0x7FFFFFFF
    return -magnitude if bits < 0 else magnitude


@njit(cache=True, inline="always")
def _write_keys(bits: np.ndarray, row: int, keys: np.ndarray, at: Any) -> None:
    """Each value twice: for splits that send a missing one left, then for those that go right."""
    width = uint64(bits.shape[1])
    for column in range(width):
        word = bits[uint64(row), column]
        missing = (word & 0x7F800000) == 0x7F800000  # NaN or infinite.
        keys[at + column] = -LEAF_KEY if missing else _order_key(word)
        keys[at + width + column] = LEAF_KEY if missing else _order_key(word)


@njit(cache=True, inline="always")
def _step(nodes: np.ndarray, keys: np.ndarray, row: Any, node: Any) -> Any:
    column = uint64(uint32(nodes[node + uint64(COLUMN)]))
    goes_right = uint64(keys[row + column] > nodes[node + uint64(THRESHOLD)])
    return uint64(uint32(nodes[node + uint64(CHILD)])) + uint64(NODE) * goes_right


@njit(cache=True, inline="always")
def _descend(nodes: np.ndarray, keys: np.ndarray, rows: Lanes, at: Lanes) -> Lanes:
    before = uint64(0)
    while True:
        at = (
            _step(nodes, keys, rows[0], at[0]),
            _step(nodes, keys, rows[1], at[1]),
            _step(nodes, keys, rows[2], at[2]),
            _step(nodes, keys, rows[3], at[3]),
            _step(nodes, keys, rows[4], at[4]),
            _step(nodes, keys, rows[5], at[5]),
            _step(nodes, keys, rows[6], at[6]),
            _step(nodes, keys, rows[7], at[7]),
            _step(nodes, keys, rows[8], at[8]),
        )
        # Children lie after their parents, so the sum grows until every lane is at a leaf.
        total = at[0] + at[1] + at[2] + at[3] + at[4] + at[5] + at[6] + at[7] + at[8]
        if total == before:
            return at
        before = total


@njit(cache=True, inline="always")
def _same(value: Any) -> Lanes:
    return value, value, value, value, value, value, value, value, value


@njit(cache=True, inline="always")
def _nine(array: np.ndarray, first: int, scale: Any) -> Lanes:
    """Nine entries from `first` on, scaled. Past the array's end, its last one is repeated."""
    last = len(array) - 1

    def at(lane: int) -> Any:
        return uint64(array[uint64(min(first + lane, last))]) * scale

    return at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7), at(8)


@njit(cache=True, inline="always")
def _cast(
    nodes: np.ndarray,
    leaf: Any,
    classes: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    at: Any,
) -> None:
    entry = uint64(uint32(nodes[leaf + uint64(FIRST_VOTE)]))
    end = uint64(uint32(nodes[leaf + uint64(FIRST_VOTE + NODE)]))
    while True:  # Every leaf has a vote.
        sums[at + uint64(classes[entry])] += weights[entry]
        entry += uint64(1)
        if entry >= end:
            break


@njit(cache=True, nogil=True)
def _vote_across_trees(
    nodes: np.ndarray,
    trees: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    keys: np.ndarray,
    voting: np.ndarray,
    sums: np.ndarray,
    block: int,
) -> None:
    key_stride, sum_stride = uint64(len(keys) // block), uint64(len(sums) // block)
    roots = _nine(trees, 0, uint64(1))
    for row in voting:
        for leaf in _descend(nodes, keys, _same(uint64(row) * key_stride), roots):
            _cast(nodes, leaf, classes, weights, sums, uint64(row) * sum_stride)


@njit(cache=True, nogil=True)
def _vote_across_rows(
    nodes: np.ndarray,
    trees: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    keys: np.ndarray,
    voting: np.ndarray,
    sums: np.ndarray,
    block: int,
) -> None:
    """For the trees that do not fill the lanes: nine rows go down one tree."""
    key_stride, sum_stride = uint64(len(keys) // block), uint64(len(sums) // block)
    for root in trees:
        for first in range(0, len(voting), LANES):
            leaves = _descend(nodes, keys, _nine(voting, first, key_stride), _same(uint64(root)))
            for lane in range(min(LANES, len(voting) - first)):
                at = uint64(voting[uint64(first + lane)]) * sum_stride
                _cast(nodes, leaves[lane], classes, weights, sums, at)


@njit(cache=True, nogil=True)
def _settle(
    sums: np.ndarray, class_count: int, voting: np.ndarray, safe_lead: float, winners: np.ndarray
) -> int:
    """Note each row's leader, and keep in `voting` those that can still be overtaken."""
    left = 0
    for row in voting:
        best = second = -np.inf
        leader = 0
        for target in range(class_count):
            total = sums[uint64(row * class_count + target)]
            leader = target if total > best else leader
            second = max(second, min(best, total))
            best = max(best, total)
        winners[row] = leader
        voting[uint64(left)] = row
        left += best - second <= safe_lead
    return left
