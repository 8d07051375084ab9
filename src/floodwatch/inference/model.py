"""A trained model, whole: it takes raw rows, and is stored as one file of arrays and JSON."""

import json
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import safetensors.numpy

from floodwatch.errors import UserError, check_format
from floodwatch.inference.encoder import Encoder
from floodwatch.plugins import load

MODEL_FILE = "model.safetensors"
FORMAT = 1
# What a stored model may name as its predictor. Loading imports nothing else.
PREDICTORS = {
    "Forest": "floodwatch.inference.forest.Forest",
    "Neighbours": "floodwatch.ml.models.neighbours.Neighbours",
    "Network": "floodwatch.ml.models.networks.network.Network",
}
# These import the user's classes when they load, so they load only from a study's own store.
OWN_PREDICTORS = {
    "OwnNetwork": "floodwatch.ml.models.own_module.OwnNetwork",
    "OwnEstimator": "floodwatch.ml.models.own_estimator.OwnEstimator",
}


class Predictor(Protocol):
    """A trained classifier of encoded rows, made of nothing but arrays and JSON."""

    def probabilities(self, values: np.ndarray, threads: int) -> np.ndarray: ...

    def labels(self, values: np.ndarray, threads: int) -> np.ndarray: ...

    def to_stored(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]: ...

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> Self: ...


@dataclass(frozen=True)
class Model:
    columns: tuple[str, ...]
    classes: tuple[str, ...]
    encoder: Encoder
    predictor: Predictor

    @property
    def are_text(self) -> np.ndarray:
        """For each column, whether it holds category codes."""
        flagged = self.encoder.source[~np.isnan(self.encoder.category)]
        return np.isin(np.arange(len(self.columns)), flagged)

    def probabilities(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        """For each row of raw values, in the order of `columns`, each class's probability."""
        return self.predictor.probabilities(self._encode(values), threads)

    def labels(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        """For each row, the index of its likeliest class."""
        return self.predictor.labels(self._encode(values), threads)

    def _encode(self, values: np.ndarray) -> np.ndarray:
        values = np.ascontiguousarray(values, np.float32)
        if values.ndim != 2 or values.shape[1] != len(self.columns):
            raise ValueError(f"Expected rows of {len(self.columns)} columns, not {values.shape}")
        return self.encoder.transform(values)

    def to_bytes(self) -> bytes:
        arrays, facts = self.predictor.to_stored()
        header = {
            "format": FORMAT,
            "columns": self.columns,
            "classes": self.classes,
            "predictor": type(self.predictor).__name__,
            "facts": facts,
        }
        parts = {"encoder": self.encoder.arrays(), "predictor": arrays}
        return safetensors.numpy.save(
            {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
            | {
                f"{part}.{name}": np.array(array, order="C")
                for part, named in parts.items()
                for name, array in named.items()
            }
        )

    @classmethod
    def from_bytes(cls, content: bytes, trusted: bool = False) -> Self:
        arrays = safetensors.numpy.load(content)
        header = json.loads(arrays["header"].tobytes())
        check_format("This model", header["format"], FORMAT)

        def part(prefix: str) -> dict[str, np.ndarray]:
            return {
                name.removeprefix(prefix): array.copy()
                for name, array in arrays.items()
                if name.startswith(prefix)
            }

        known = PREDICTORS | (OWN_PREDICTORS if trusted else {})
        if header["predictor"] not in known:
            raise UserError(
                "Loading this model would run code that it names, so it opens only in its study."
            )
        kind = load(known[header["predictor"]])
        predictor = kind.from_stored(part("predictor."), header["facts"])
        encoder = Encoder(**part("encoder."))
        return cls(tuple(header["columns"]), tuple(header["classes"]), encoder, predictor)
