"""Any ensemble of trees as flat arrays: bagged, boosted, or a single tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from floodwatch.inference.threads import over_rows
from floodwatch.inference.vote import LANES, LEAF_KEY, NODE, vote

_ROWS_PER_THREAD = 2_048


@dataclass(frozen=True)
class Tree:
    """Nodes in breadth-first order, so the children of the k-th split are nodes 2k+1 and 2k+2."""

    tests: np.ndarray  # Per node: 0 for a leaf, else 1 + 2 × column + (missing goes right).
    thresholds: np.ndarray  # Per split. A value goes left if it is at most this.
    vote_counts: np.ndarray  # Per leaf: how many of the following it has; at least one.
    vote_classes: np.ndarray
    vote_weights: np.ndarray


_PARTS = ("tests", "thresholds", "vote_counts", "vote_classes", "vote_weights")


@dataclass(frozen=True)
class Forest:
    trees: Tree  # All trees, end to end.
    sizes: np.ndarray  # Nodes in each tree.
    baseline: np.ndarray  # Each class's sum before any vote.
    width: int
    link: Literal["share", "softmax"]  # How sums become probabilities.

    @classmethod
    def of(
        cls,
        trees: Sequence[Tree],
        baseline: np.ndarray,
        width: int,
        link: Literal["share", "softmax"],
    ) -> Self:
        joined = Tree(*(np.concatenate([getattr(tree, part) for tree in trees]) for part in _PARTS))
        return cls(joined, np.array([len(tree.tests) for tree in trees]), baseline, width, link)

    def labels(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        return over_rows(self._labels, values, threads, _ROWS_PER_THREAD)

    def probabilities(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        return over_rows(self._probabilities, values, threads, _ROWS_PER_THREAD)

    def _labels(self, values: np.ndarray) -> np.ndarray:
        return vote(self._checked(values), *self._compiled, _NO_SCORES)

    def _probabilities(self, values: np.ndarray) -> np.ndarray:
        sums = np.empty((len(values), len(self.baseline)))
        vote(self._checked(values), *self._compiled, sums)
        if self.link == "share":
            sums /= len(self.sizes)
            return sums
        np.exp(sums - sums.max(axis=1, keepdims=True), out=sums)
        return sums / sums.sum(axis=1, keepdims=True)

    def _checked(self, values: np.ndarray) -> np.ndarray:
        if values.shape[1] != self.width:  # The compiled code checks no bounds.
            raise ValueError(f"Expected {self.width} columns, not {values.shape[1]}")
        return np.ascontiguousarray(values, np.float32)

    @cached_property
    def _compiled(self) -> tuple[np.ndarray, ...]:
        """The arrays that `vote` walks."""
        trees, count = self.trees, len(self.trees.tests)
        is_split = trees.tests > 0
        tests = trees.tests[is_split].astype(np.int64) - 1
        roots = np.cumsum(self.sizes, dtype=np.int64) - self.sizes.astype(np.int64)
        # A tree of k splits has 2k+1 nodes, so each earlier tree moves the children on by one.
        tree_of = np.repeat(np.arange(len(roots)), self.sizes)
        children = np.where(is_split, 2 * np.cumsum(is_split) - 1 + tree_of, np.arange(count))
        bits = trees.thresholds.view(np.int32)
        votes = np.zeros(count, np.int64)
        votes[~is_split] = trees.vote_counts
        nodes = np.zeros((count + 1, NODE), np.int32)
        nodes[:, 0] = LEAF_KEY
        nodes[:-1][is_split, 0] = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
        nodes[:-1][is_split, 1] = tests // 2 + tests % 2 * self.width
        nodes[:-1, 2] = children * NODE
        nodes[1:, 3] = np.cumsum(votes)
        if (
            children.max() >= count
            or (children[is_split] <= np.flatnonzero(is_split)).any()
            or children[is_split].max(initial=0) + 1 >= max(count, 2)
            or tests.max(initial=0) // 2 >= self.width
            or trees.vote_counts.min() < 1
            or not nodes[-1, 3] == len(trees.vote_classes) == len(trees.vote_weights)
            or trees.vote_classes.max() >= len(self.baseline)
        ):
            raise ValueError("The forest's arrays are damaged")
        return (
            nodes.ravel(),
            (roots * NODE).astype(np.uint32),
            trees.vote_classes.astype(np.uint16),
            trees.vote_weights.astype(np.float64),
            self.baseline.astype(np.float64),
            self._safe_leads(nodes[roots, 3]),
        )

    def _safe_leads(self, first_votes: np.ndarray) -> np.ndarray:
        """After each group of trees, the lead that the remaining ones cannot undo."""
        weights = self.trees.vote_weights
        highest = np.maximum(np.maximum.reduceat(weights, first_votes), 0)
        swings = highest - np.minimum(np.minimum.reduceat(weights, first_votes), 0)
        done = np.cumsum(np.add.reduceat(swings, np.arange(0, len(swings), LANES)))
        remaining = (done[-1] - done) * (1 + 1e-9)
        # Before the halfway mark no lead is safe, and looking would only cost time.
        return np.where(remaining <= done, remaining, np.inf)

    def to_stored(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        arrays = {part: getattr(self.trees, part) for part in _PARTS} | {"sizes": self.sizes}
        # Most leaves share a few weights, so each is stored once.
        distinct, arrays["vote_weights"] = np.unique(self.trees.vote_weights, return_inverse=True)
        narrow = {
            name: array if name == "thresholds" else array.astype(np.min_scalar_type(array.max()))
            for name, array in arrays.items()
        }
        facts = {"width": self.width, "link": self.link}
        return narrow | {"weights": distinct, "baseline": self.baseline}, facts

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> Self:
        parts = arrays | {"vote_weights": arrays["weights"][arrays["vote_weights"]]}
        trees = Tree(*(parts[part] for part in _PARTS))
        return cls(trees, arrays["sizes"].astype(np.int64), arrays["baseline"], **facts)


_NO_SCORES = np.empty((0, 0))
