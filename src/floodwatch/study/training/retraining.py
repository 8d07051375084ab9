"""A trial's model, trained again on other rows or columns. The scores are reported, and decide nothing."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from floodwatch.config.schema import Split
from floodwatch.engine.store import Artifact, Record, Step
from floodwatch.inference.model import Model
from floodwatch.ml.models.training import Recipe, train_model
from floodwatch.ml.rows import Rows
from floodwatch.ml.sampling import stratified_sample
from floodwatch.ml.scores import macro_f1
from floodwatch.ml.splits import (
    TEST,
    THINNED,
    TRAINING,
    TUNING,
    UNSEEN,
    VALIDATION,
    RowFacts,
    assign_parts,
)
from floodwatch.study.data.audits import audited_rows
from floodwatch.study.data.folds import PARTS_FILE, rows_of
from floodwatch.study.data.stored_rows import load_rows
from floodwatch.study.data.tables import GROUP, TARGET
from floodwatch.study.training.trials import TrainModel


@dataclass(frozen=True)
class Retraining(Step):
    trial: TrainModel
    threads: int = field(default=1, compare=False, kw_only=True)

    def plugins(self) -> tuple[str, ...]:
        return self.trial.plugins()

    def is_threaded(self) -> bool:
        return self.trial.is_threaded()

    def memory_bytes(self) -> float:
        return self.trial.memory_bytes()

    def gpus(self) -> tuple[str, ...]:
        return self.trial.gpus()

    @property
    def _audit(self) -> Artifact:
        return self.trial.selection.linked("audit")

    def _record(self, **figures: object) -> Record:
        return {"trial": self._audit.store.locate(self.trial).name, **figures}

    def _train(
        self, recipe: Recipe, training: Rows, tuning: Rows, synthetic: Rows | None = None
    ) -> Model:
        return train_model(
            recipe,
            training,
            tuning,
            tuple(self.trial.table.record["classes"]),
            synthetic=synthetic,
            class_weights=self.trial.class_weights,
            threads=replace(self.trial, threads=self.threads).training_threads,
            device=self.trial.device,
        )[0]

    def _score(self, model: Model, rows: Rows) -> float:
        return macro_f1(rows.targets, model.labels(rows.values, self.threads), len(model.classes))


@dataclass(frozen=True)
class LearningCurve(Retraining):
    """Train a trial's model again on growing shares of its real training rows."""

    kind = "curves"
    points: int

    def build(self, folder: Path) -> Record:
        recipe, training, tuning, _ = self.trial.ingredients()
        validation = audited_rows(self._audit, VALIDATION, list(training.columns))
        curve: dict[str, list[float]] = {"rows": [], "training": [], "validation": []}
        for share in np.geomspace(0.05, 1, self.points):
            sample = stratified_sample(training.targets, round(share * len(training)), 0)
            rows = training.take(sample)
            model = self._train(recipe, rows, tuning)
            curve["rows"].append(len(rows))
            curve["training"].append(self._score(model, rows))
            curve["validation"].append(self._score(model, validation))
        return self._record(curve=curve)


@dataclass(frozen=True)
class WithoutColumns(Retraining):
    """Train a trial's model again on the columns that passed the audit, less these."""

    kind = "controls"
    columns: tuple[str, ...]

    def build(self, folder: Path) -> Record:
        kept = [name for name in self._audit.record["inputs"] if name not in self.columns]
        recipe, training, tuning, _ = self.trial.ingredients(kept)
        model = self._train(recipe, training, tuning, self.trial.synthetic_rows(training))
        score = self._score(model, audited_rows(self._audit, TEST, kept))
        return self._record(without_columns={"columns": self.columns, "macro_f1": score})


@dataclass(frozen=True)
class RandomSplit(Retraining):
    """Train a trial's model again on a random split of the rows that were split by time."""

    kind = "controls"
    split: Split

    def build(self, folder: Path) -> Record:
        recipe, training, _, _ = self.trial.ingredients()
        parts = self._audit.linked("fold").arrays(PARTS_FILE)["parts"]
        used = ~np.isin(parts, [UNSEEN, THINNED])
        table = load_rows(self.trial.table, [*training.columns, TARGET, GROUP], used)
        rows = rows_of(table, training.columns)
        facts = RowFacts(rows.targets, table[GROUP].to_numpy(), rows.targets, rows.targets)
        parts = assign_parts(facts, replace(self.split, method="holdout"), recipe.seed, 0)
        training, tuning, test = (
            rows.take(np.flatnonzero(parts == part)) for part in (TRAINING, TUNING, TEST)
        )
        score = self._score(self._train(recipe, training, tuning), test)
        return self._record(random_split={"macro_f1": score})


def stored_about(trials: list[Artifact], kind: str) -> list[Artifact]:
    """The retrainings of these trials that any version has stored, the oldest first."""
    stored = trials[0].store.artifacts_in(kind) if trials else []
    found = [retraining for retraining in stored if retraining.linked("trial") in trials]
    return sorted(found, key=lambda retraining: retraining.record["created"])
