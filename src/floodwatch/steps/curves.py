"""A learning curve: one trial's model, trained again on growing shares of its real rows."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from floodwatch.evaluation.scores import macro_f1
from floodwatch.features.sampling import stratified_sample
from floodwatch.models.training import train_model
from floodwatch.steps.trials import Trial
from floodwatch.storage.store import Record, Step


@dataclass(frozen=True)
class LearningCurve(Step):
    kind = "curves"
    trial: Trial
    points: int
    threads: int = field(default=1, compare=False)

    def plugins(self) -> tuple[str, ...]:
        return self.trial.plugins()

    def is_threaded(self) -> bool:
        return self.trial.is_threaded()

    def memory_bytes(self) -> float:
        return self.trial.memory_bytes()

    def gpus(self) -> tuple[str, ...]:
        return self.trial.gpus()

    def build(self, folder: Path) -> Record:
        recipe, training, validation, classes = self.trial.ingredients()
        points = []
        for share in np.geomspace(0.05, 1, self.points):
            rows = training.take(
                stratified_sample(training.targets, round(share * len(training)), 0)
            )
            model, _ = train_model(
                recipe,
                rows,
                validation,
                classes,
                class_weights=self.trial.class_weights,
                threads=replace(self.trial, threads=self.threads).training_threads,
                device=self.trial.device,
            )
            scores = (
                macro_f1(part.targets, model.labels(part.values, self.threads), len(classes))
                for part in (rows, validation)
            )
            points.append([len(rows), *scores])
        return {
            "trial": self.trial.selection.store.locate(self.trial).name,
            "curve": dict(
                zip(("rows", "training", "validation"), zip(*points, strict=True), strict=True)
            ),
        }
