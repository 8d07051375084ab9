"""A finished trial as a detector: its threshold, and its folder."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from floodwatch.engine.store import Artifact, Record, Step
from floodwatch.export.model_card import model_card
from floodwatch.inference.detector_folder import (
    CARD_FILE,
    SavedDetector,
    detector_files,
    threshold_for,
    verdicts,
)
from floodwatch.inference.forest import Forest
from floodwatch.inference.model import Model
from floodwatch.inference.onnx_model import ONNX_FILE
from floodwatch.ml.scores import confusion_matrix
from floodwatch.ml.splits import TEST, TUNING, VALIDATION
from floodwatch.study.data.audits import audited_rows
from floodwatch.study.data.captures import CAPTURES_BY
from floodwatch.study.data.ingest import columns_in
from floodwatch.study.training.trials import PREDICTIONS_FILE, load_model
from floodwatch.tables.layout import Role
from floodwatch.tables.layouts import LAYOUTS
from floodwatch.tables.layouts.ciciot2023 import LATER_EDITION
from floodwatch.traffic.columns import COLUMNS_BY

_MARGIN = 1e-4


@dataclass(frozen=True)
class OperatingPoint:
    """A trial's threshold as a detector, and its confusion matrices at that threshold."""

    threshold: float
    validation: np.ndarray  # Of the rows that set the threshold: tuning and validation rows.
    test: np.ndarray

    @classmethod
    def of(cls, trial: Artifact, false_alarm_rate: float) -> "OperatingPoint":
        stored, benign = trial.arrays(PREDICTIONS_FILE), trial.linked("table").record["benign"]
        parts = [part for part in ("tuning", "validation") if part in stored]
        held_out = np.vstack([stored[part] for part in parts]).astype(float)
        truth = np.concatenate([stored[f"{part}_truth"] for part in parts])
        threshold = 0.5
        if benign is not None:
            threshold = threshold_for(1 - held_out[truth == benign, benign], false_alarm_rate)
            # Rows lie right on it, and must stay unflagged however each runtime rounds.
            threshold += _MARGIN * (1 - threshold)

        def confusion(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
            classes, _ = verdicts(probabilities, benign, threshold)
            return confusion_matrix(truth, classes, probabilities.shape[1])

        test = confusion(stored["test_truth"], stored["test"].astype(float))
        return cls(threshold, confusion(truth, held_out), test)


def detector_of(trial: Artifact, model: Model, threshold: float) -> SavedDetector:
    table = trial.linked("table")
    dataset, benign = table.linked("dataset").record, table.record["benign"]
    layout = dataset["layout"]
    by = "link" if layout == LATER_EDITION.name else layout.removeprefix(CAPTURES_BY)
    texts = {column.name for column in columns_in(table.record) if column.role == Role.CATEGORY}
    return SavedDetector(
        model,
        "simulated traffic"
        if dataset["simulated"]
        else dataset["dataset"] + " with simulated floods" * dataset["mixed"],
        by if set(model.columns) <= set(COLUMNS_BY.get(by, ())) else None,
        benign,
        threshold,
        [name for name in model.columns if name in texts],
        layout if layout in LAYOUTS else None,
    )


@dataclass(frozen=True)
class ExportDetector(Step):
    kind = "detectors"
    trial: Artifact
    name: str
    false_alarm_rate: float
    compiler: str | None
    notes: tuple[str, ...] = ()  # What the report says of it.

    def build(self, folder: Path) -> Record:
        from floodwatch.export.checked import checked_exports

        model, about = load_model(self.trial), self.trial.record["about"]
        point = OperatingPoint.of(self.trial, self.false_alarm_rate)
        detector = detector_of(self.trial, model, point.threshold)
        audit = self.trial.linked("selection").linked("audit")
        parts = (
            audited_rows(audit, part, list(model.columns)) for part in (TEST, VALIDATION, TUNING)
        )
        notes = ["Task {task}; the model of seed {seed}, fold {fold}.".format(**about), *self.notes]
        notes += ["**Leaking columns were kept, so these scores will not hold.**"] * about[
            "leaks_kept"
        ]
        held_out = np.vstack([rows.values for rows in parts])
        exports = checked_exports(
            model, held_out, self.compiler, detector.benign, detector.threshold
        )
        runs_onnx = ONNX_FILE in exports.files and not isinstance(model.predictor, Forest)
        files = detector_files(replace(detector, runs_onnx=runs_onnx), model) | exports.files
        card = model_card(detector, self.name, point.validation, point.test, notes + exports.notes)
        files[CARD_FILE] = card.encode()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return {"trial": self.trial.name, "files": list(files)}
