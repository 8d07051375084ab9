"""Rough core-seconds and bytes of each step. The constants were fitted to runs on a server processor."""

import math
from typing import Any

from floodwatch.config.model_registry import ModelEntry

_GPU_GAIN = 20
_PYTORCH_BYTES = 400e6


def training_seconds(
    entry: ModelEntry, settings: Any, rows: float, columns: int, on_gpu: bool
) -> float:
    budgets = (getattr(settings, name, None) for name in ("trees", "rounds", "learners", "epochs"))
    passes = next(filter(None, budgets), 1)
    if entry.on_gpu:
        passes = min(passes, (settings.max_steps or math.inf) * settings.batch / rows)
        rows += 10 * settings.batch  # A small table has smaller batches, whose steps cost as much.
    seconds = entry.cost * passes * rows * columns / 1e6
    return 0.1 + seconds / (_GPU_GAIN if on_gpu else 1)


def trial_bytes(entry: ModelEntry, rows: float, columns: int, classes: int) -> float:
    """A trial's peak memory: three float32 copies of its rows, and its sorted probabilities."""
    return rows * (12 * columns + 12 * classes) + _PYTORCH_BYTES * entry.on_gpu


def selection_seconds(settings: Any, rows: float, columns: int) -> float:
    if hasattr(settings, "particles"):
        return (
            1e-8 * settings.particles * settings.iterations * min(rows, settings.max_rows) * columns
        )
    return 0.5 if settings else 0


def synthesis_seconds(settings: Any, new_rows: float, rare_classes: int, on_gpu: bool) -> float:
    """The time to train a GAN, if these are a GAN's settings, and to generate and judge rows."""
    steps = getattr(settings, "epochs", 0) * getattr(settings, "steps_per_epoch", 0)
    # A Wasserstein critic takes several steps, and attention costs about as much as one more.
    passes = 1 + getattr(settings, "critic_steps", 0) + hasattr(settings, "heads")
    training = steps * passes * (1e-4 if on_gpu else 6e-4 + 4e-4 * rare_classes)
    return training + 2e-5 * new_rows + 0.5 * rare_classes
