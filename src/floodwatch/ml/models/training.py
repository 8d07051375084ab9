"""Train any registered model on rows in the table's units."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from floodwatch.config.model_registry import ModelEntry
from floodwatch.inference.model import Model
from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.models.interface import Training
from floodwatch.ml.rows import Rows
from floodwatch.ml.sampling import stratified_sample
from floodwatch.plugins import load

_WARM_UP_ROWS = 64
_warmed_up: set[tuple[str, ...]] = set()


@dataclass(frozen=True)
class Recipe:
    """A model and all that it is trained with, but the rows."""

    entry: ModelEntry
    settings: Any
    max_categories: int
    seed: int
    pca: float | None = None


def train_model(
    recipe: Recipe,
    training: Rows,
    tuning: Rows,
    classes: tuple[str, ...],
    *,
    synthetic: Rows | None = None,
    class_weights: np.ndarray | None = None,
    threads: int = 1,
    device: str = "auto",
    checkpoint: Path | None = None,
) -> tuple[Model, dict[str, Any]]:
    """The model, and its learner's details. Synthetic rows are learned from, but scale nothing."""
    learn = load(recipe.entry.learner)
    # PCA of unscaled columns would find only the one with the largest units.
    unscaled_pca = recipe.pca and recipe.settings.scaler == "none"
    scaler = "log_standard" if unscaled_pca else recipe.settings.scaler
    with threadpool_limits(threads):
        encoder = fit_encoder(
            training, scaler, recipe.max_categories, not recipe.entry.takes_missing, recipe.pca
        )
        values, targets = training.values, training.targets
        if synthetic is not None and len(synthetic):
            values, targets = (
                np.vstack([values, synthetic.values]),
                np.r_[targets, synthetic.targets],
            )
        seen = Training(
            encoder.transform(values),
            targets,
            class_weights,
            encoder.transform(tuning.values),
            tuning.targets,
            len(classes),
            recipe.seed,
            threads,
            device,
            checkpoint,
            lambda predictor: len(Model(training.columns, classes, encoder, predictor).to_bytes()),
        )
        learned = learn(seen, recipe.settings)
    return Model(training.columns, classes, encoder, learned.predictor), learned.details


def warm_up(recipe: Recipe, training: Rows, classes: tuple[str, ...], device: str) -> None:
    """Train a network briefly, so that PyTorch's start-up is not charged to the first trial."""
    load(recipe.entry.learner)
    kind = recipe.entry.learner, getattr(recipe.settings, "path", ""), device
    if recipe.entry.on_gpu and kind not in _warmed_up:
        few = training.take(stratified_sample(training.targets, _WARM_UP_ROWS, seed=0))
        brief = replace(recipe, settings=replace(recipe.settings, epochs=1))
        with suppress(ArithmeticError):  # Whether it diverges is for the real training to show.
            train_model(brief, few, few, classes, device=device)
        _warmed_up.add(kind)
