"""Share a batch of rows among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np


def over_rows(
    work: Callable[[np.ndarray], np.ndarray], values: np.ndarray, threads: int, least_rows: int
) -> np.ndarray:
    """Apply `work`, which must release the GIL, on threads that each get at least `least_rows`."""
    pieces = min(threads, len(values) // least_rows)
    if pieces <= 1:
        return work(values)
    edges = np.linspace(0, len(values), 4 * pieces + 1).astype(int)
    with ThreadPoolExecutor(pieces) as pool:
        return np.concatenate(list(pool.map(work, (values[a:b] for a, b in pairwise(edges)))))
