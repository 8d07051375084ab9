"""A finished trial as a detector: its folder, and how often it would raise a false alert."""

from dataclasses import dataclass, replace
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import numpy as np

from floodwatch.detector.alerts import Alerter
from floodwatch.detector.bundle import CARD_FILE, Detector, detector_files, threshold_for
from floodwatch.detector.card import model_card
from floodwatch.detector.onnx_model import ONNX_FILE
from floodwatch.evaluation.splits import TEST, VALIDATION
from floodwatch.features.matrix import to_matrix
from floodwatch.models.model import Model
from floodwatch.models.trees.forest import Forest
from floodwatch.sources.layout import Role
from floodwatch.sources.layouts import LAYOUTS
from floodwatch.sources.layouts.ciciot2023 import LATER_EDITION
from floodwatch.steps.audits import audited_rows
from floodwatch.steps.batches import FILE
from floodwatch.steps.captures import CAPTURES_BY
from floodwatch.steps.folds import part_of
from floodwatch.steps.ingest import columns_in
from floodwatch.steps.tables import TARGET
from floodwatch.steps.trials import PREDICTIONS_FILE, load_model
from floodwatch.storage.store import Artifact, Record, Step
from floodwatch.traffic.columns import COLUMNS_BY, PACKETS_BY
from floodwatch.traffic.packets import IPV4, IPV6
from floodwatch.traffic.window_facts import WINDOW
from floodwatch.traffic.windows import Windows


def detector_of(trial: Artifact, model: Model, false_alarm_rate: float) -> Detector:
    table = trial.linked("table")
    dataset, benign = table.linked("dataset").record, table.record["benign"]
    layout = dataset["layout"]
    by = "link" if layout == LATER_EDITION.name else layout.removeprefix(CAPTURES_BY)
    threshold = 0.5
    if benign is not None:
        stored = trial.arrays(PREDICTIONS_FILE)
        hostile = 1 - stored["validation"][stored["validation_truth"] == benign, benign].astype(
            float
        )
        # Stored probabilities are float32, and a row on the threshold must stay unflagged.
        threshold = threshold_for(hostile + 1e-7, false_alarm_rate)
    texts = {column.name for column in columns_in(table.record) if column.role == Role.CATEGORY}
    return Detector(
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

    def build(self, folder: Path) -> Record:
        from floodwatch.detector.exports.checked import checked_exports

        model, about = load_model(self.trial), self.trial.record["about"]
        detector = detector_of(self.trial, model, self.false_alarm_rate)
        audit = self.trial.linked("selection").linked("audit")
        validation, test = (
            audited_rows(audit, part, list(model.columns)) for part in (VALIDATION, TEST)
        )
        notes = ["Task {task}; the model of seed {seed}, fold {fold}.".format(**about)]
        notes += ["**Leaking columns were kept, so these scores will not hold.**"] * about[
            "leaks_kept"
        ]
        held_out = np.vstack([test.values, validation.values])
        exports = checked_exports(
            model, held_out, self.compiler, detector.benign, detector.threshold
        )
        runs_onnx = ONNX_FILE in exports.files and not isinstance(model.predictor, Forest)
        files = detector_files(replace(detector, runs_onnx=runs_onnx), model) | exports.files
        card = model_card(detector, self.name, validation, test, notes + exports.notes)
        files[CARD_FILE] = card.encode()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return {"trial": self.trial.name, "files": list(files)}


@dataclass(frozen=True)
class FalseAlerts(Step):
    """Replay the benign test windows of a study of captures through the alert rules."""

    kind = "false_alerts"
    trial: Artifact
    false_alarm_rate: float

    def build(self, folder: Path) -> Record:
        detector = detector_of(self.trial, load_model(self.trial), self.false_alarm_rate)
        rows = part_of(self.trial.linked("selection").linked("audit").linked("fold"), TEST)
        rows = rows.filter(rows[TARGET].to_numpy() == detector.benign).sort_by("end")
        alerts, seconds = 0, 0.0
        for file in np.unique(rows[FILE]):
            own = rows.filter(rows[FILE].to_numpy() == file)
            features = to_matrix(own, COLUMNS_BY[str(detector.window)])
            facts = _facts_of(own.to_pandas(), PACKETS_BY[str(detector.window)])
            alerts += sum(
                event == "open" for event, _ in Alerter(detector).add(Windows(features, facts))
            )
            seconds += float(facts["end"].max() - facts["start"].min())
        return {"trial": self.trial.name, "alerts": alerts, "seconds": seconds}


def _facts_of(rows: Any, size: int) -> np.ndarray:
    facts = np.zeros(len(rows), WINDOW)
    addresses = [ip_address(text) for text in rows["target"]]
    facts["start"], facts["end"], facts["packets"] = rows["start"], rows["end"], size
    facts["target_high"], facts["target"] = (
        [int(a) >> shift & (2**64 - 1) for a in addresses] for shift in (64, 0)
    )
    facts["network"] = [IPV4 if address.version == 4 else IPV6 for address in addresses]
    if "protocol" in rows:
        facts["protocol"], facts["number"] = (
            rows["protocol"],
            rows.groupby(["target", "protocol"]).cumcount(),
        )
    else:
        facts["number"] = np.arange(len(rows))
    return facts
