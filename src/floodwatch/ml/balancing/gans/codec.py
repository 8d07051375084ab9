"""Reversible encodings between a table's units and what a GAN works in."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.rows import Rows

_LEAST_POINT_MASS = 3  # Rows that share a value, for it to be one that recurs exactly.


class Codec(Protocol):
    def encode(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray: ...

    def decode(self, encoded: np.ndarray) -> np.ndarray: ...


class RankCodec:
    """Each value as its rank among one class's rows, on a normal scale.

    Heavy tails become mild ones. A point mass, flag, category or missing value owns a stretch of
    ranks, and all of that stretch decodes to it. Between other values, decoding interpolates.
    """

    def __init__(self, rows: Rows, whole: np.ndarray, spread: float) -> None:
        self._columns = [
            _Ranks.of(*column) for column in zip(rows.values.T, rows.is_category, strict=True)
        ]
        self._whole, self._spread = whole, spread

    def encode(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Equal values are spread within their stretch, as a generator cannot hit one point."""
        offsets = 0.5 + self._spread * (random.random(values.shape) - 0.5)
        ranks = [
            codec.ranks(*arrays)
            for codec, *arrays in zip(self._columns, values.T, offsets.T, strict=True)
        ]
        return ndtri(np.clip(np.column_stack(ranks), 1e-4, 1 - 1e-4)).astype(np.float32)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return self._from_ranks(ndtr(encoded.astype(float)))

    def decode_by_rank(self, encoded: np.ndarray) -> np.ndarray:
        """Decode many rows by their ranks among themselves: each column then follows the real one."""
        return self._from_ranks((encoded.argsort(axis=0).argsort(axis=0) + 0.5) / len(encoded))

    def _from_ranks(self, ranks: np.ndarray) -> np.ndarray:
        values = np.column_stack(
            [codec.values_at(column) for codec, column in zip(self._columns, ranks.T, strict=True)]
        )
        return np.where(self._whole, np.rint(values), values).astype(np.float32)


@dataclass(frozen=True)
class _Ranks:
    distinct: np.ndarray  # Sorted; NaN is last.
    edges: np.ndarray  # Of each one's stretch of ranks.
    exact: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray, is_category: bool) -> "_Ranks":
        distinct, counts = np.unique(column.astype(float), return_counts=True)
        exact = (
            is_category
            | (counts >= _LEAST_POINT_MASS)
            | np.isnan(distinct)
            | (len(distinct) == 2 < len(column))
        )
        return cls(distinct, np.r_[0, np.cumsum(counts)] / len(column), exact)

    def ranks(self, values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        at = np.searchsorted(self.distinct, values.astype(float)).clip(max=len(self.distinct) - 1)
        offsets = np.where(self.exact[at] & (len(self.distinct) > 1), offsets, 0.5)
        return self.edges[at] + offsets * np.diff(self.edges)[at]

    def values_at(self, ranks: np.ndarray) -> np.ndarray:
        at = (np.searchsorted(self.edges, ranks, side="right") - 1).clip(0, len(self.distinct) - 1)
        known = ~np.isnan(self.distinct)
        if self.exact.all():
            return self.distinct[at]
        # On a log scale, or a draw between the two largest values of a heavy tail would be huge.
        middles, logs = (self.edges[1:] + self.edges[:-1]) / 2, np.arcsinh(self.distinct[known])
        between = np.sinh(np.interp(ranks, middles[known], logs)).clip(
            *self.distinct[known][[0, -1]]
        )
        return np.where(self.exact[at], self.distinct[at], between)


class PcaCodec:
    """Paper 3's space: the principal components of all training rows, each from -1 to 1.

    What it decodes is in the table's units, but need not be a possible row.
    """

    def __init__(self, rows: Rows, variance: float) -> None:
        self._rows = rows
        self._encoder = fit_encoder(rows, "signed_minmax", 16, pca=variance)
        components = self._encoder.transform(rows.values)
        self._middle = (components.max(axis=0) + components.min(axis=0)) / 2
        self._half = np.maximum(np.ptp(components, axis=0) / 2, 1e-9)

    def encode(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return (self._encoder.transform(values) - self._middle) / self._half

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        encoder = self._encoder
        components = encoded * self._half + self._middle
        one_hot = (components @ encoder.axes.T + encoder.centre) / encoder.scale + encoder.shift
        columns = []
        for index in np.unique(encoder.source):
            of_column = encoder.source == index
            cells = one_hot[:, of_column]
            is_category = self._rows.is_category[index]
            columns.append(
                encoder.category[of_column][cells.argmax(axis=1)] if is_category else cells[:, 0]
            )
        return np.column_stack(columns).astype(np.float32)
