"""Seeded samples that keep the rare classes."""

import numpy as np


def class_quotas(counts: np.ndarray, total: int, balanced: bool, least: int = 1) -> np.ndarray:
    """How many rows of each class make up `total`.

    Balanced quotas are equal, but for classes that cannot fill theirs. Natural ones keep the
    proportions, but leave each class `least` rows, or a tenth of an equal share if that is more.
    """
    if counts.sum() <= total:
        return counts
    floors = np.minimum(counts, max(least, total // (10 * int(np.count_nonzero(counts)))))
    wishes = np.where(counts > 0, 1.0, 0.0) if balanced else counts.astype(float)

    def quotas(scale: float) -> np.ndarray:
        return np.clip(np.floor(wishes * scale), floors, counts).astype(int)

    low, high = 0.0, float(counts.max())
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if quotas(middle).sum() <= total else (low, middle)
    chosen = quotas(low)
    # Classes that tie at the last step share what is left.
    tied = np.flatnonzero(quotas(high) > chosen)
    chosen[tied[: max(0, total - chosen.sum())]] += 1
    return chosen


def sample_classes(targets: np.ndarray, quotas: np.ndarray, seed: int) -> np.ndarray:
    """Sorted indices of `quotas[c]` rows of each class c."""
    random = np.random.default_rng(seed)
    chosen = [
        random.choice(np.flatnonzero(targets == target), quota, replace=False)
        for target, quota in enumerate(quotas)
    ]
    return np.sort(np.concatenate(chosen))


def stratified_sample(targets: np.ndarray, total: int, seed: int) -> np.ndarray:
    """At most about `total` rows, in the classes' proportions, with the rare ones kept."""
    if len(targets) <= total:
        return np.arange(len(targets))
    return sample_classes(targets, class_quotas(np.bincount(targets), total, False), seed)
