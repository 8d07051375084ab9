"""A trial: one model, trained in one fold with one selector and one balancer, and scored."""

import traceback
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from floodwatch.config.model_registry import OWN, ModelEntry
from floodwatch.energy.recorder import Recorder
from floodwatch.engine.executor import WORKER_START_SECONDS
from floodwatch.engine.store import Artifact, DamageError, Record, Step, Store, save_arrays
from floodwatch.errors import without_secrets
from floodwatch.files.filesystems import is_storage_error
from floodwatch.inference.model import MODEL_FILE, Model
from floodwatch.ml.models.training import Recipe, train_model, warm_up
from floodwatch.ml.rows import Rows
from floodwatch.ml.scores import score
from floodwatch.ml.splits import TEST, TRAINING, TUNING, VALIDATION
from floodwatch.plugins import load, module_of
from floodwatch.study.data.audits import audited_rows
from floodwatch.study.data.extra_training import with_extra_training
from floodwatch.study.data.folds import fold_seed, table_of
from floodwatch.study.pruning import FAILURES, TRIALS
from floodwatch.study.training.balances import stored_synthetic_rows
from floodwatch.study.training.estimates import training_seconds, trial_bytes

PREDICTIONS_FILE, HITS_FILE = "predictions.safetensors", "hits.safetensors"


@dataclass(frozen=True)
class TrainModel(Step):
    kind = TRIALS
    selection: Artifact
    balance: Artifact
    model: str
    entry: ModelEntry
    settings: Any
    max_categories: int
    device: str
    filed_under: str = field(compare=False)  # The model, or the GAN whose rows it is tried on.
    threads: int = field(default=1, compare=False)

    def collection(self) -> str:
        return f"{self.kind}/{self.filed_under}"

    def options(self) -> Record:
        return {"max_categories": self.max_categories}

    def plugins(self) -> tuple[str, ...]:
        return (module_of(self.entry.learner),)

    def gpus(self) -> tuple[str, ...]:
        """The UUIDs of the GPUs that it trains on."""
        # Loaded by name, or PyTorch would count as part of every tree's code.
        return (
            load("floodwatch.ml.models.networks.device.gpu_uuids")(self.device)
            if self.entry.on_gpu
            else ()
        )

    def is_slow(self) -> bool:
        rows, columns = self.table.record["rows"], len(self.table.record["inputs"])
        return (
            training_seconds(self.entry, self.settings, rows, columns, on_gpu=False)
            > WORKER_START_SECONDS
        )

    def is_threaded(self) -> bool:
        return self.entry.threaded

    def memory_bytes(self) -> float:
        table = self.table.record
        rows = table["rows"] + sum(self.balance.record["made_rows"].values())
        return trial_bytes(self.entry, rows, len(table["inputs"]), len(table["classes"]))

    def attempt(self, store: Store) -> None:
        """A trial that fails leaves a record of why, and is tried again by the next run."""
        failure = failure_of(store.locate(self))
        if failure.exists():
            failure.remove()
        try:
            store.ensure(self)
        except Exception as error:
            if is_storage_error(error) or isinstance(error, DamageError):
                raise  # That is no fault of this trial's, and would fail the others too.
            reason = without_secrets(f"{type(error).__name__}: {error}".strip())[:500]
            record = {"error": reason, "traceback": without_secrets(traceback.format_exc())}
            failure.create(lambda _: self.links() | record)

    @property
    def table(self) -> Artifact:
        return table_of(self.selection.linked("audit"))

    @property
    def training_threads(self) -> int:
        """The threads to train on. Networks get one, as PyTorch's rounding depends on the count."""
        return 1 if self.entry.on_gpu else self.threads

    @property
    def about(self) -> dict[str, Any]:
        return self.selection.record["about"] | self.balance.record["about"] | {"model": self.model}

    def links(self) -> Record:
        """What a finished trial and a failed one both record."""
        return {
            "about": self.about,
            "table": self.table.name,
            "selection": self.selection.name,
            "balance": self.balance.name,
            "settings": asdict(self.settings),
        }

    @property
    def class_weights(self) -> np.ndarray | None:
        weights = self.balance.record["class_weights"]
        return None if weights is None else np.array(weights)

    def ingredients(
        self, columns: list[str] | None = None
    ) -> tuple[Recipe, Rows, Rows, tuple[str, ...]]:
        """The recipe, the real training rows, the tuning rows and the classes."""
        audit, chosen = self.selection.linked("audit"), self.selection.record
        fold, columns = audit.linked("fold"), columns or chosen["columns"]
        return (
            Recipe(self.entry, self.settings, self.max_categories, fold_seed(fold), chosen["pca"]),
            audited_rows(audit, TRAINING, columns),
            audited_rows(audit, TUNING, columns),
            tuple(self.table.record["classes"]),
        )

    def synthetic_rows(self, like: Rows) -> Rows:
        return with_extra_training(stored_synthetic_rows(self.balance, like), self.table)

    def build(self, folder: Path) -> Record:
        audit = self.selection.linked("audit")
        table = self.table.record
        recipe, training, tuning, classes = self.ingredients()
        synthetic, checkpoint = self.synthetic_rows(training), audit.store.checkpoint(self)
        warm_up(recipe, training, classes, self.device)
        with Recorder(self.gpus(), children=self.entry.pipeline == OWN) as recorder:
            model, details = train_model(
                recipe,
                training,
                tuning,
                classes,
                synthetic=synthetic,
                class_weights=self.class_weights,
                threads=self.training_threads,
                device=self.device,
                checkpoint=checkpoint,
            )
        content = model.to_bytes()
        (folder / MODEL_FILE).write_bytes(content)
        # Validation and test rows are first read here, and are scored by the model as it was stored.
        stored = Model.from_bytes(content, trusted=True)
        parts = {
            "tuning": tuning,
            "validation": audited_rows(audit, VALIDATION, list(model.columns)),
            "test": audited_rows(audit, TEST, list(model.columns)),
        }
        predicted = {
            name: stored.probabilities(rows.values, self.threads) for name, rows in parts.items()
        }
        save_arrays(
            folder / PREDICTIONS_FILE,
            **{name: values.astype(np.float32) for name, values in predicted.items()},
            **{f"{name}_truth": rows.targets.astype(np.int16) for name, rows in parts.items()},
        )
        # Apart from the probabilities, which are far larger and which a report does not need.
        hits = {name: predicted[name].argmax(axis=1) == parts[name].targets for name in parts}
        save_arrays(folder / HITS_FILE, **hits)
        scores = {
            name: score(parts[name].targets, predicted[name], table["benign"]) for name in parts
        }
        checkpoint.unlink(missing_ok=True)
        return self.links() | {
            "rows": {"training": len(training), "made": len(synthetic)}
            | {k: len(v) for k, v in parts.items()},
            "tuning": {"summary": scores["tuning"]["summary"]},
            "validation": {key: scores["validation"][key] for key in ("summary", "confusion")},
            "test": scores["test"],
            "details": details,
            "model_bytes": len(content),
            "threads": self.training_threads,
            "phases": {"training": recorder.reading.to_json()},
        }


def failure_of(trial: Artifact) -> Artifact:
    return Artifact(trial.store, FAILURES + trial.name.removeprefix(TRIALS))


def load_model(trial: Artifact) -> Model:
    try:
        return Model.from_bytes(trial.read(MODEL_FILE), trusted=True)
    except LookupError:
        if "checksums" in trial.record:
            raise
        raise trial.damaged(MODEL_FILE) from None  # In version 0.1, damage shows only now.
