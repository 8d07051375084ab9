"""Scores of predicted probabilities against true classes."""

from typing import Any

import numpy as np

_CURVE_POINTS = 120


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, class_count: int) -> np.ndarray:
    """True classes down, predicted ones across."""
    cells = truth.astype(np.int64) * class_count + predicted
    return np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)


def per_class(confusion: np.ndarray) -> dict[str, np.ndarray]:
    hits, support, flagged = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    return {
        "precision": hits / np.maximum(flagged, 1),
        "recall": hits / np.maximum(support, 1),
        "f1": 2 * hits / np.maximum(support + flagged, 1),
        "false_positive_rate": (flagged - hits) / np.maximum(support.sum() - support, 1),
        "support": support,
    }


def macro_f1(truth: np.ndarray, predicted: np.ndarray, class_count: int) -> float:
    return label_scores(confusion_matrix(truth, predicted, class_count), None)["macro_f1"]


def label_scores(
    confusion: np.ndarray, benign: int | None, only_occurring: bool = False
) -> dict[str, Any]:
    """Means are over the classes that occur or are predicted, as in scikit-learn, or that occur."""
    classes = per_class(confusion)
    support = classes["support"]
    present = (support > 0) | ((confusion.sum(axis=0) > 0) & (not only_occurring))
    scores = {"accuracy": float(np.trace(confusion) / support.sum())}
    for name in ("f1", "precision", "recall"):
        scores[f"macro_{name}"] = float(classes[name][present].mean())
        scores[f"weighted_{name}"] = float(np.average(classes[name], weights=support))
    has_benign = benign is not None and support[benign] > 0
    return scores | {
        "false_positive_rate": float(1 - classes["recall"][benign]) if has_benign else None,
        "mean_class_false_positive_rate": float(classes["false_positive_rate"][present].mean()),
    }


def score(truth: np.ndarray, probabilities: np.ndarray, benign: int | None) -> dict[str, Any]:
    """All scores: `summary` holds single figures, and the rest is for tables and figures."""
    class_count = probabilities.shape[1]
    confusion = confusion_matrix(truth, probabilities.argmax(axis=1), class_count)
    is_class = truth[:, None] == np.arange(class_count)
    curves = [_Curve(*pair) for pair in zip(is_class.T, probabilities.T, strict=True)]
    micro = _Curve(is_class.ravel(), probabilities.ravel())
    areas = {
        "roc_auc": [curve.roc_auc() for curve in curves],
        "pr_auc": [curve.average_precision() for curve in curves],
    }
    summary = label_scores(confusion, benign)
    for name, values in areas.items():
        known = [value for value in values if value is not None]
        summary[name] = float(np.mean(known)) if known else None
    summary |= {"micro_roc_auc": micro.roc_auc(), "micro_pr_auc": micro.average_precision()}
    return {
        "summary": summary,
        "confusion": confusion,
        "per_class": per_class(confusion) | areas,
        "curve": micro.points(),
    }


class _Curve:
    """Hits and false alarms at each threshold. One sort serves ROC and precision-recall."""

    def __init__(self, positive: np.ndarray, scores: np.ndarray) -> None:
        order = np.argsort(-scores)
        ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        self.hits = np.cumsum(positive[order])[ends]
        self.alarms = ends + 1 - self.hits
        self.defined = self.hits[-1] > 0 and self.alarms[-1] > 0

    def roc_auc(self) -> float | None:
        if not self.defined:
            return None
        area = np.trapezoid(np.r_[0.0, self.hits], np.r_[0.0, self.alarms])
        return float(area / self.hits[-1] / self.alarms[-1])

    def average_precision(self) -> float | None:
        if not self.defined:
            return None
        precision = self.hits / (self.hits + self.alarms)
        return float(np.diff(self.hits, prepend=0) @ precision / self.hits[-1])

    def points(self) -> dict[str, np.ndarray]:
        """Evenly spaced along the curves, so that their corners survive."""
        recall, rate = self.hits / max(self.hits[-1], 1), self.alarms / max(self.alarms[-1], 1)
        precision = self.hits / (self.hits + self.alarms)
        length = recall + rate + 1 - np.minimum.accumulate(precision)
        at = np.unique(np.searchsorted(length, np.linspace(length[0], length[-1], _CURVE_POINTS)))
        lines = {"recall": recall, "false_positive_rate": rate, "precision": precision}
        return {name: line[at].round(5) for name, line in lines.items()}
