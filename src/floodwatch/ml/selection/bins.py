"""Columns as small integers that keep their order."""

import numpy as np


def to_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """At most `bins` (up to 256) values a column. Bin 0 holds the missing ones."""
    binned = np.zeros(values.shape, np.uint8)
    for index, column in enumerate(values.T):
        known = ~np.isnan(column)
        distinct, position, counts = np.unique(
            column[known], return_inverse=True, return_counts=True
        )
        if len(distinct) >= bins:
            # By the root of the counts, so that a point mass does not use up the tails' bins.
            mass = np.sqrt(counts)
            position = ((np.cumsum(mass) - mass / 2) / mass.sum() * (bins - 1)).astype(int)[
                position
            ]
        binned[known, index] = position + 1
    return binned
