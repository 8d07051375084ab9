"""What every selector provides: a function of training rows, settings, a seed and threads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from floodwatch.ml.rows import Rows


@dataclass(frozen=True)
class Selection:
    columns: list[str]
    pca: float | None = None  # The share of variance that the model's own PCA is to keep.
    details: dict[str, Any] = field(default_factory=dict)
    # Further details that chose nothing. They are worked out later, and are no part of its cost.
    explain: Callable[[], dict[str, Any]] = dict


def keep_all(rows: Rows, settings: None, seed: int, threads: int) -> Selection:
    return Selection(list(rows.columns))
