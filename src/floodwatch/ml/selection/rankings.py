"""How much each column, taken alone or in a forest, tells about the class."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import chi2

from floodwatch.ml.sampling import stratified_sample
from floodwatch.ml.selection.bins import to_bins

INFORMATION_BINS, _FOREST_ROWS = 32, 20_000


def rank_columns(
    scaled: np.ndarray, targets: np.ndarray, seed: int, threads: int
) -> dict[str, np.ndarray]:
    """Paper 3's four scores, of columns that run from 0 to 1."""
    groups = [scaled[targets == target] for target in np.unique(targets)]
    between = sum(len(group) * (group.mean(axis=0) - scaled.mean(axis=0)) ** 2 for group in groups)
    within = sum(len(group) * group.var(axis=0) for group in groups)
    few = stratified_sample(targets, _FOREST_ROWS, seed)
    forest = RandomForestClassifier(30, n_jobs=threads, random_state=seed).fit(
        scaled[few], targets[few]
    )
    binned = to_bins(scaled, INFORMATION_BINS).T
    return {
        "Fisher score": between / np.maximum(within, 1e-12),
        "Mutual information": np.array([mutual_information(column, targets) for column in binned]),
        "Chi-square": np.nan_to_num(chi2(np.maximum(scaled, 0), targets)[0]),
        "Forest importance": forest.feature_importances_,
    }


def mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """Of two columns of small integers, in nats."""

    def entropy(codes: np.ndarray) -> float:
        shares = np.bincount(codes) / len(codes)
        return -float(shares[shares > 0] @ np.log(shares[shares > 0]))

    joint = first.astype(np.int64) * (int(second.max()) + 1) + second
    return entropy(first) + entropy(second) - entropy(joint)
