"""The model card: what a detector is, and how it did on rows that it was not trained on."""

import re
from collections.abc import Sequence

import numpy as np

from floodwatch.inference.detector_folder import SavedDetector
from floodwatch.ml.scores import label_scores, per_class
from floodwatch.traffic.columns import LINK_WINDOW, TARGET_WINDOW

_INPUTS = {
    None: "Flow tables only: its columns cannot be made from packets.",
    "link": f"Flow tables, and captures in windows of {LINK_WINDOW} packets of the whole link.",
    "target": f"Captures, in windows of {TARGET_WINDOW} packets of one protocol to one target.",
}


def model_card(
    detector: SavedDetector,
    name: str,
    validation: np.ndarray,
    test: np.ndarray,
    notes: Sequence[str] = (),
) -> str:
    """The card as Markdown. `validation` and `test` are confusion matrices at the threshold."""
    classes = detector.model.classes
    confusions = {"Validation": validation, "Test": test}
    lines = [
        f"# Detector: {plain_text(name)}",
        "",
        f"Trained on {plain_text(detector.trained_on)}. The scores below are on rows of that "
        "same source; expect lower ones on another network.",
        "",
        *(f"- {note}" for note in notes),
        f"- Input: {_INPUTS[detector.window]}",
        f"- Columns, in order: {', '.join(map(plain_text, detector.model.columns))}.",
    ]
    if detector.benign is not None:
        lines.append(
            f"- A row is flagged above a probability of {detector.threshold:.3f}, set on the "
            "validation rows."
        )
    lines += [
        "",
        "| Rows | Count | Macro-F1 | Accuracy | Benign rows flagged |",
        "|---|--:|--:|--:|--:|",
    ]
    for part, confusion in confusions.items():
        scores = label_scores(confusion, detector.benign)
        alarms = (
            "–" if scores["false_positive_rate"] is None else f"{scores['false_positive_rate']:.2%}"
        )
        lines.append(
            f"| {part} | {confusion.sum():,} | {scores['macro_f1']:.3f} | "
            f"{scores['accuracy']:.2%} | {alarms} |"
        )
    class_scores = per_class(confusions["Test"])
    lines += ["", "| Class | Test rows | Precision | Recall |", "|---|--:|--:|--:|"]
    lines += [
        f"| {plain_text(label)} | {class_scores['support'][at]:,} | {class_scores['precision'][at]:.3f} | "
        f"{class_scores['recall'][at]:.3f} |"
        for at, label in enumerate(classes)
    ]
    return "\n".join(lines) + "\n"


def plain_text(text: str) -> str:
    """Escape a user's text, so that it cannot become Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(text.split()))
