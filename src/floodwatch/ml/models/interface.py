"""What every classifier provides. A learner is a function from `Training` to `Learned`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from floodwatch.inference.model import Predictor


@dataclass(frozen=True)
class Training:
    """All that a learner may see. Validation and test rows are not here."""

    values: np.ndarray
    targets: np.ndarray
    class_weights: np.ndarray | None
    tuning_values: np.ndarray
    tuning_targets: np.ndarray
    class_count: int  # A class may have no training row.
    seed: int
    threads: int
    device: str = "auto"
    checkpoint: Path | None = None  # Where long training may keep its state between runs.
    # The size of the whole stored model, were this its predictor.
    stored_bytes: Callable[[Predictor], int] = lambda _: 0

    @property
    def row_weights(self) -> np.ndarray | None:
        return None if self.class_weights is None else self.class_weights[self.targets]


@dataclass(frozen=True)
class Learned:
    predictor: Predictor
    details: dict[str, Any] = field(default_factory=dict)  # For the report, as JSON.
