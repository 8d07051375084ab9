"""Fit the encoder that is stored with a model, on its training rows."""

import warnings

import numpy as np

from floodwatch.inference.encoder import QUANTILES, Encoder
from floodwatch.ml.rows import Rows

_CHUNK_ROWS = 65_536


def fit_encoder(
    rows: Rows, scaler: str, max_categories: int, impute: bool = True, pca: float | None = None
) -> Encoder:
    """Fit an encoder. `pca` is the share of variance to keep. Scaling and PCA impute the median."""
    source, category = _one_hot(rows, max_categories)
    count, is_number = len(source), np.isnan(category)
    empty = np.empty((count, 0), np.float32)
    parts = {
        "source": source,
        "category": category,
        "fill": np.full(count, np.nan, np.float32),
        "log": is_number & scaler.startswith("log"),
        "knots": empty,
        "levels": empty,
        "shift": np.zeros(count),
        "scale": np.ones(count),
        "centre": np.empty(0),
        "axes": np.empty((0, 0)),
    }
    if impute or pca or scaler != "none":
        with warnings.catch_warnings(action="ignore"):  # A column may have no value at all.
            medians = np.nan_to_num(np.nanmedian(rows.values, axis=0))
        parts["fill"] = medians[source].astype(np.float32)
    if scaler == "quantile":
        parts["knots"], parts["levels"] = _quantiles(Encoder(**parts).transform(rows.values))
    if scaler not in ("none", "log"):
        shift, spread = _location(Encoder(**parts).transform(rows.values), scaler)
        # Standardised, a rare category's flag would be a huge number.
        scaled = is_number | scaler.endswith("minmax")
        parts["shift"] = np.where(scaled, shift, 0)
        parts["scale"] = 1 / np.where(scaled & (spread > 0), spread, 1)
    if pca:
        parts["centre"], parts["axes"] = _principal_axes(
            Encoder(**parts).transform(rows.values), pca
        )
    return Encoder(**parts)


def _one_hot(rows: Rows, max_categories: int) -> tuple[np.ndarray, np.ndarray]:
    """A flag for each of the commonest categories. Any other, or a new one, raises no flag."""
    source, category = [], []
    for index, column in enumerate(rows.values.T):
        codes = [np.nan]
        if rows.is_category[index]:
            distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            codes = list(distinct[np.argsort(-counts, kind="stable")[:max_categories]]) or [-1]
        source += [index] * len(codes)
        category += codes
    return np.array(source, np.uint16), np.array(category, np.float32)


def _quantiles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ranks = np.linspace(0, 1, QUANTILES)
    knots = np.ascontiguousarray(np.quantile(values, ranks, axis=0, method="nearest").T)
    # A value that fills many quantiles maps to the middle of them.
    tied = knots[:, :, None] == knots[:, None, :]
    return knots, ((tied * ranks).sum(axis=2) / tied.sum(axis=2)).astype(np.float32)


def _location(values: np.ndarray, scaler: str) -> tuple[np.ndarray, np.ndarray]:
    low, high = values.min(axis=0).astype(float), values.max(axis=0).astype(float)
    if scaler == "signed_minmax":
        return (low + high) / 2, (high - low) / 2
    if scaler.endswith("minmax"):
        return low, high - low
    return values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float) * (high > low)


def _principal_axes(values: np.ndarray, variance: float) -> tuple[np.ndarray, np.ndarray]:
    centre = values.mean(axis=0, dtype=float)
    scatter = np.zeros((len(centre), len(centre)))
    for start in range(0, len(values), _CHUNK_ROWS):
        centred = values[start : start + _CHUNK_ROWS] - centre
        scatter += centred.T @ centred
    spreads, axes = np.linalg.eigh(scatter)
    explained = np.cumsum(spreads[::-1]) / max(spreads.sum(), 1e-300)
    kept = axes[:, ::-1][:, : np.searchsorted(explained, variance, side="right") + 1]
    signs = np.sign(kept[np.abs(kept).argmax(axis=0), np.arange(kept.shape[1])])
    return centre, np.ascontiguousarray(kept * signs)
