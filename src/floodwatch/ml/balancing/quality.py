"""How synthetic rows compare with real ones of their class that the balancer never saw."""

from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import ks_2samp, rankdata
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neighbors import NearestNeighbors

from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.rows import Rows

LEAST_HELD_OUT, _FOLDS = 6, 3
_MOST_ROWS, _MOST_TRAINING_ROWS = 800, 20_000
_NEAR_COPY = 0.1  # Of the usual distance from a held-out row to its nearest training row.
_COLLAPSED_DIVERSITY, _COLLAPSED_COVERAGE = 0.5, 0.2
_QUANTILES = np.linspace(0.02, 0.98, 25)


def judge_rows(synthetic: Rows, held_out: Rows, training: Rows, seed: int = 0) -> dict[str, Any]:
    """Quality measures of one class's synthetic rows. Distances are on quantile-scaled columns."""
    random = np.random.default_rng(seed)
    synthetic, held_out, training = (
        rows.take(random.permutation(len(rows))[:most])
        for rows, most in (
            (synthetic, _MOST_ROWS),
            (held_out, _MOST_ROWS),
            (training, _MOST_TRAINING_ROWS),
        )
    )
    encode = fit_encoder(training, "quantile", 16).transform
    fake, real, seen = (
        encode(rows.values).astype(float) for rows in (synthetic, held_out, training)
    )
    nearest = NearestNeighbors(n_neighbors=1).fit(seen)
    origins = nearest.kneighbors(np.vstack([fake, real]), return_distance=False)[:, 0]
    near = _NEAR_COPY * np.median(_distances(real, seen))
    diversity = float(pdist(fake).mean() / max(pdist(real).mean(), 1e-9)) if len(fake) > 1 else 0.0
    # A real row is covered if a made one is as near as its fifth real neighbour.
    radii = NearestNeighbors(n_neighbors=5).fit(real).kneighbors()[0][:, -1]
    coverage = float((_distances(real, fake) <= radii + 1e-6).mean())
    return {
        "error": float(np.mean(_distances(fake, real) ** 2) / fake.shape[1]),
        "diversity": diversity,
        "coverage": coverage,
        "collapsed": diversity < _COLLAPSED_DIVERSITY
        or coverage < _COLLAPSED_COVERAGE * min(1, len(fake) / len(real)),
        "marginal_distance": float(ks_2samp(fake, real, method="asymp").statistic.mean()),
        "correlation_distance": float(
            np.abs(_rank_correlations(fake) - _rank_correlations(real)).mean()
        ),
        "told_apart": told_apart(synthetic.values, held_out.values, origins, seed),
        "near_copies": float((_distances(fake, seen) <= near + 1e-6).mean()),
        "quantiles": _quantiles_to_show(synthetic, held_out),
    }


def told_apart(
    synthetic: np.ndarray, real: np.ndarray, origins: np.ndarray, seed: int
) -> float | None:
    """The cross-validated AUC of a forest that separates the two; 0.5 is ideal.

    `origins` has the nearest training row of each synthetic row and then of each real one. Rows of one
    origin stay in one fold, or the forest would know a copy by its twin and not by how it looks.
    """
    is_synthetic = np.arange(len(synthetic) + len(real)) < len(synthetic)
    if min(len(set(origins[is_synthetic])), len(set(origins[~is_synthetic]))) < _FOLDS:
        return None
    rows, areas = np.vstack([synthetic, real]), []
    folds = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=seed)
    for fitted, judged in folds.split(rows, is_synthetic, origins):
        if all(len(set(is_synthetic[part])) == 2 for part in (fitted, judged)):
            forest = RandomForestClassifier(60, random_state=seed).fit(
                rows[fitted], is_synthetic[fitted]
            )
            areas.append(
                roc_auc_score(is_synthetic[judged], forest.predict_proba(rows[judged])[:, 1])
            )
    return float(np.mean(areas)) if areas else None


def _distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return NearestNeighbors(n_neighbors=1).fit(others).kneighbors(rows)[0][:, 0]


def _rank_correlations(rows: np.ndarray) -> np.ndarray:
    ranks = rankdata(rows, axis=0) - (len(rows) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-9)
    return ranks.T @ ranks * (1 - np.eye(rows.shape[1]))


def _quantiles_to_show(synthetic: Rows, real: Rows) -> dict[str, Any]:
    """Real and synthetic quantiles of the four numeric columns with the most distinct values."""
    variety = np.array([len(np.unique(column)) for column in real.values.T]) * ~real.is_category
    return {
        real.columns[at]: [
            np.quantile(np.nan_to_num(rows.values[:, at]), _QUANTILES).tolist()
            for rows in (real, synthetic)
        ]
        for at in np.argsort(-variety, kind="stable")[:4]
        if variety[at] > 1
    }
