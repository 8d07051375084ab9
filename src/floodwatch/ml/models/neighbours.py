"""Subspace KNN: many nearest-neighbour learners, each on some columns, over one copy of the rows.

The rows are kept in the order of one k-d tree. A query walks it once for all learners, and skips a
box that lies, for each learner, beyond the neighbours that it has already found.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numba import njit

from floodwatch.config.methods import SubspaceKnn
from floodwatch.inference.threads import over_rows
from floodwatch.ml.models.interface import Learned, Training

_LEAF_ROWS, _ROWS_PER_THREAD = 12, 64


@dataclass(frozen=True)
class Neighbours:
    rows: np.ndarray
    targets: np.ndarray
    left_sizes: np.ndarray  # Of the tree's splits, depth first.
    subspaces: np.ndarray  # Learners by columns.
    class_weights: np.ndarray
    neighbours: int

    def probabilities(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        """The share of learners that name each class."""
        return over_rows(self._votes, values, threads, _ROWS_PER_THREAD) / len(self.subspaces)

    def labels(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        return self.probabilities(values, threads).argmax(axis=1)

    def _votes(self, values: np.ndarray) -> np.ndarray:
        count = min(self.neighbours, len(self.rows))
        return _vote(
            values, self.rows, *self._index, len(self.subspaces), count, self.class_weights
        )

    @cached_property
    def _index(self) -> tuple[np.ndarray, ...]:
        # Learners are padded to whole vector registers, with copies of the first ones.
        padded = np.resize(self.subspaces, (-(-len(self.subspaces) // 8) * 8, self.rows.shape[1]))
        uses = np.ascontiguousarray(padded.T, np.float32)
        return (
            self.targets.astype(np.int32),
            uses,
            *_boxes(self.rows, self.left_sizes.astype(np.int64)),
        )

    def to_stored(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return arrays, {"neighbours": arrays.pop("neighbours")}

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> Self:
        return cls(neighbours=facts["neighbours"], **arrays)


def learn_subspace_knn(training: Training, settings: SubspaceKnn) -> Learned:
    width = training.values.shape[1]
    draws = np.random.default_rng(training.seed).random((settings.learners, width))
    subspaces = draws.argsort(axis=1) < max(1, int(settings.column_share * width))
    order, left_sizes = _arrange(training.values)
    weights = (
        np.ones(training.class_count) if training.class_weights is None else training.class_weights
    )
    predictor = Neighbours(
        training.values[order],
        training.targets[order].astype(np.min_scalar_type(training.class_count)),
        left_sizes.astype(np.min_scalar_type(left_sizes.max(initial=0))),
        subspaces,
        weights.astype(float),
        settings.neighbours,
    )
    return Learned(predictor, {"learners": settings.learners})


def _arrange(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Order the rows as a k-d tree. Splits are at the mean, as a median would split a flag's zeros."""
    leaves, left_sizes, waiting = [], [], [np.arange(len(values))]
    while waiting:
        rows = waiting.pop()
        if len(rows) <= _LEAF_ROWS:
            leaves.append(rows)
            continue
        chosen = values[rows]
        column = chosen[:, chosen.var(axis=0, dtype=float).argmax()]
        low = column <= column.mean(dtype=float)
        if low.all() or not low.any():
            low = np.arange(len(rows)) < len(rows) // 2
        left_sizes.append(low.sum())
        waiting += [rows[~low], rows[low]]
    return np.concatenate(leaves), np.array(left_sizes, np.int64)


@njit(cache=True)
def _boxes(rows: np.ndarray, left_sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's first row, last row and first child (0 in a leaf); and its lows and highs."""
    nodes = np.zeros((2 * len(left_sizes) + 1, 3), np.int64)
    nodes[0, 1] = len(rows)
    waiting, splits = [0], 0
    while waiting:
        node = waiting.pop()
        start, end = nodes[node, 0], nodes[node, 1]
        if end - start > _LEAF_ROWS:
            child, middle = 2 * splits + 1, start + left_sizes[splits]
            nodes[node, 2] = child
            nodes[child, :2], nodes[child + 1, :2] = (start, middle), (middle, end)
            waiting.extend([child + 1, child])
            splits += 1
    boxes = np.empty((len(nodes), 2, rows.shape[1]), np.float32)
    for node in range(len(nodes) - 1, -1, -1):
        start, end, child = nodes[node]
        for column in range(rows.shape[1]):
            inside = (
                boxes[child : child + 2, :, column]
                if child
                else rows[start:end, column : column + 1]
            )
            boxes[node, 0, column], boxes[node, 1, column] = inside.min(), inside.max()
    return nodes, boxes


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _vote(
    queries: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    uses: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    learners: int,
    count: int,
    class_weights: np.ndarray,
) -> np.ndarray:
    width, lanes = uses.shape
    votes = np.zeros((len(queries), len(class_weights)))
    squares, distances = np.empty(width, np.float32), np.empty(lanes, np.float32)
    nearest, classes = np.empty((count, lanes), np.float32), np.zeros((count, lanes), np.int32)
    farthest, tally = nearest[count - 1], np.empty(len(class_weights))
    waiting = np.empty(len(nodes), np.int64)
    for index, query in enumerate(queries):
        nearest[:] = np.inf
        waiting[0], pending = 0, 1
        while pending:
            pending -= 1
            node = waiting[pending]
            _gaps(query, boxes, node, squares)
            if not _any_closer(squares, uses, farthest, distances):
                continue
            child = nodes[node, 2]
            if child:
                right_first = _gaps(query, boxes, child + 1, squares) < _gaps(
                    query, boxes, child, squares
                )
                waiting[pending], waiting[pending + 1] = (
                    child + 1 - right_first,
                    child + right_first,
                )
                pending += 2
                continue
            for row in range(nodes[node, 0], nodes[node, 1]):
                for column in range(width):
                    squares[column] = min(
                        (query[column] - rows[row, column]) ** 2, np.float32(1e30)
                    )
                if _any_closer(squares, uses, farthest, distances):
                    _insert(distances, targets[row], nearest, classes)
        for learner in range(learners):
            tally[:] = 0
            for target in classes[:, learner]:
                tally[target] += class_weights[target]
            votes[index, tally.argmax()] += 1
    return votes


@njit(cache=True, inline="always")
def _gaps(query: np.ndarray, boxes: np.ndarray, node: int, squares: np.ndarray) -> Any:
    """Write the squared gap to the box in each column, and return their sum."""
    total = np.float32(0)
    for column in range(len(squares)):
        gap = max(
            boxes[node, 0, column] - query[column],
            query[column] - boxes[node, 1, column],
            np.float32(0),
        )
        squares[column] = min(gap * gap, np.float32(1e30))
        total += squares[column]
    return total


@njit(cache=True, inline="always")
def _any_closer(
    squares: np.ndarray, uses: np.ndarray, farthest: np.ndarray, distances: np.ndarray
) -> bool:
    for lane in range(len(distances)):
        distances[lane] = 0
    for column in range(len(squares)):
        square = squares[column]
        if square > 0:  # Near a query, most flags are equal.
            for lane in range(len(distances)):
                distances[lane] += square * uses[column, lane]
    closer = 0
    for lane in range(len(distances)):
        closer += distances[lane] < farthest[lane]
    return closer > 0


@njit(cache=True, inline="always")
def _insert(distances: np.ndarray, target: int, nearest: np.ndarray, classes: np.ndarray) -> None:
    """Insert a candidate into every learner's sorted list of neighbours."""
    for place in range(len(nearest) - 1, -1, -1):
        above = max(place - 1, 0)
        for lane in range(len(distances)):
            distance, here, before = distances[lane], nearest[place, lane], nearest[above, lane]
            shifts = (place > 0) & (distance < before)
            label = classes[above, lane] if shifts else np.int32(target)
            classes[place, lane] = label if distance < here else classes[place, lane]
            nearest[place, lane] = min(here, before if shifts else distance)
