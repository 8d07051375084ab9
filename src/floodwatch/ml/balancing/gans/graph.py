"""The graph of one class's training flows, as a few neighbours for each."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

NONE = -1


def traffic_neighbours(flows: np.ndarray, count: int, seconds: float) -> np.ndarray:
    """The flows nearest in time that share a source or a destination. `flows` holds those three.

    A flood is one clique, so only `count` are kept; NONE fills the rest.
    """
    times, offsets = flows[:, 2], np.r_[-count:0, 1 : count + 1]
    found = []
    for address in flows.T[:2]:
        order = np.lexsort((times, address))
        near = order[(np.argsort(order)[:, None] + offsets).clip(0, len(order) - 1)]
        joined = (address[near] == address[:, None]) & (
            np.abs(times[near] - times[:, None]) <= seconds
        )
        found.append(np.where(joined & (near != np.arange(len(flows))[:, None]), near, NONE))
    near = np.sort(np.hstack(found), axis=1)
    near[:, 1:][near[:, 1:] == near[:, :-1]] = NONE  # One that shares both addresses counts once.
    gaps = np.where(near == NONE, np.inf, np.abs(times[near] - times[:, None]))
    return np.take_along_axis(near, gaps.argsort(axis=1, kind="stable")[:, :count], axis=1)


def nearest_neighbours(encoded: np.ndarray, count: int) -> np.ndarray:
    near = NearestNeighbors(n_neighbors=min(count, len(encoded) - 1)).fit(encoded).kneighbors()[1]
    return np.pad(near, ((0, 0), (0, count - near.shape[1])), constant_values=NONE)
