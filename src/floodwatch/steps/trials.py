"""A trial: one model, trained in one fold with one selector and one balancer, and scored."""

import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from floodwatch.config.plugins import load, module_of
from floodwatch.energy.recorder import Recorder
from floodwatch.evaluation.scores import score
from floodwatch.evaluation.splits import TEST, TRAINING, VALIDATION
from floodwatch.features.rows import Rows
from floodwatch.models.model import MODEL_FILE, Model
from floodwatch.models.registry import OWN, ModelEntry
from floodwatch.models.training import Recipe, train_model
from floodwatch.steps.audits import audited_rows
from floodwatch.steps.balances import made_rows
from floodwatch.steps.folds import fold_seed
from floodwatch.storage.store import Artifact, Record, Step, save_arrays

PREDICTIONS_FILE = "predictions.safetensors"


@dataclass(frozen=True)
class Trial(Step):
    kind = "trials"
    selection: Artifact
    balance: Artifact
    model: str
    entry: ModelEntry
    settings: Any
    max_categories: int
    device: str = field(compare=False)
    shelved_under: str | None = field(default=None, compare=False)
    threads: int = field(default=1, compare=False)

    def shelf(self) -> str:
        return f"{self.kind}/{self.shelved_under or self.model}"

    def plugins(self) -> tuple[str, ...]:
        return (module_of(self.entry.learner),)

    def gpus(self) -> tuple[str, ...]:
        """The UUIDs of the GPUs that it trains on."""
        # Loaded by name, or PyTorch would count as part of every tree's code.
        return (
            load("floodwatch.models.networks.device.gpu_uuids")(self.device)
            if self.entry.on_gpu
            else ()
        )

    def is_slow(self) -> bool:
        table = self.selection.linked("audit").linked("fold").linked("table")
        return table.record["rows"] > self.entry.quick_rows

    @property
    def about(self) -> dict[str, Any]:
        return self.selection.record["about"] | self.balance.record["about"] | {"model": self.model}

    def links(self) -> Record:
        """What a finished trial and a failed one both record."""
        fold = self.selection.linked("audit").linked("fold")
        return {
            "about": self.about,
            "table": fold.record["table"],
            "selection": self.selection.name,
            "balance": self.balance.name,
            "settings": asdict(self.settings),
        }

    @property
    def class_weights(self) -> np.ndarray | None:
        weights = self.balance.record["class_weights"]
        return None if weights is None else np.array(weights)

    def ingredients(self) -> tuple[Recipe, Rows, Rows, tuple[str, ...]]:
        """The recipe, the real training rows, the validation rows and the classes."""
        audit, chosen = self.selection.linked("audit"), self.selection.record
        fold = audit.linked("fold")
        return (
            Recipe(self.entry, self.settings, self.max_categories, fold_seed(fold), chosen["pca"]),
            audited_rows(audit, TRAINING, chosen["columns"]),
            audited_rows(audit, VALIDATION, chosen["columns"]),
            tuple(fold.linked("table").record["classes"]),
        )

    def build(self, folder: Path) -> Record:
        audit = self.selection.linked("audit")
        table = audit.linked("fold").linked("table").record
        recipe, training, validation, classes = self.ingredients()
        made, checkpoint = made_rows(self.balance, training), audit.store.scratch(self)
        load(self.entry.learner)  # Importing a library is no part of training.
        with Recorder(self.gpus(), children=self.entry.pipeline == OWN) as recorder:
            model, details = train_model(
                recipe,
                training,
                validation,
                classes,
                made=made,
                class_weights=self.class_weights,
                threads=self.threads,
                device=self.device,
                checkpoint=checkpoint,
            )
        content = model.to_bytes()
        (folder / MODEL_FILE).write_bytes(content)
        # Test rows are first read here, and are scored by the model as it was stored.
        stored = Model.from_bytes(content, trusted=True)
        parts = {"validation": validation, "test": audited_rows(audit, TEST, list(model.columns))}
        predicted = {
            name: stored.probabilities(rows.values, self.threads) for name, rows in parts.items()
        }
        save_arrays(
            folder / PREDICTIONS_FILE,
            **{name: values.astype(np.float32) for name, values in predicted.items()},
            **{
                f"{name}_labels": values.argmax(axis=1).astype(np.int16)
                for name, values in predicted.items()
            },
            **{f"{name}_truth": rows.targets.astype(np.int16) for name, rows in parts.items()},
        )
        scores = {
            name: score(parts[name].targets, predicted[name], table["benign"]) for name in parts
        }
        shutil.rmtree(checkpoint, ignore_errors=True)
        return self.links() | {
            "rows": {"training": len(training), "made": len(made)}
            | {k: len(v) for k, v in parts.items()},
            "validation": {key: scores["validation"][key] for key in ("summary", "confusion")},
            "test": scores["test"],
            "details": details,
            "model_bytes": len(content),
            "threads": self.threads,
            "phases": {"training": recorder.reading.to_json()},
        }


def load_model(trial: Artifact) -> Model:
    return Model.from_bytes(trial.read(MODEL_FILE), trusted=True)
