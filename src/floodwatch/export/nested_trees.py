"""A forest's flat arrays as linked trees, which are easier to lay out anew."""

from typing import NamedTuple

import numpy as np

from floodwatch.inference.forest import Forest

Leaf = tuple[tuple[int, float], ...]  # Its votes: a class and a weight each.


class Split(NamedTuple):
    column: int
    missing_goes_right: bool
    threshold: float  # A value goes left if it is at most this.
    left: "Split | Leaf"
    right: "Split | Leaf"


def nested_trees(forest: Forest) -> list[Split | Leaf]:
    flat = forest.trees
    tests, thresholds = flat.tests.tolist(), flat.thresholds.tolist()
    counts = flat.vote_counts.tolist()
    votes = list(zip(flat.vote_classes.tolist(), flat.vote_weights.tolist(), strict=True))
    roots = []
    # From the last node back, so that children are made before their parents.
    for size in np.flip(forest.sizes).tolist():
        nodes: list[Split | Leaf] = [()] * size
        right = size - 1
        for at in reversed(range(size)):
            if test := tests.pop():
                column, missing = divmod(test - 1, 2)
                children = nodes[right - 1], nodes[right]
                nodes[at], right = (
                    Split(column, bool(missing), thresholds.pop(), *children),
                    right - 2,
                )
            else:
                nodes[at] = tuple(votes.pop() for _ in range(counts.pop()))[::-1]
        roots.append(nodes[0])
    return roots[::-1]
