"""One configuration's scores over all its folds and seeds."""

from typing import NamedTuple

import numpy as np

from floodwatch.engine.store import Artifact
from floodwatch.ml.statistics import macro_f1_interval, wilson_interval


class Estimate(NamedTuple):
    """A mean over trials, and its 95% interval."""

    value: float
    low: float
    high: float


def classes_of(trials: list[Artifact]) -> list[str]:
    return list(trials[0].linked("table").record["classes"])


def pooled_confusion(trials: list[Artifact], part: str = "test") -> np.ndarray:
    return np.sum([trial.record[part]["confusion"] for trial in trials], axis=0)


def confusion_per_seed(trials: list[Artifact], part: str = "test") -> np.ndarray:
    """The mean confusion matrix of a seed. Intervals use it, as seeds test the same rows again."""
    return pooled_confusion(trials, part) / len({trial.record["about"]["seed"] for trial in trials})


def mean_score(trials: list[Artifact], score: str = "macro_f1", part: str = "test") -> float | None:
    known = [
        value for trial in trials if (value := trial.record[part]["summary"][score]) is not None
    ]
    return float(np.mean(known)) if known else None


def macro_f1_of(trials: list[Artifact]) -> Estimate:
    mean = mean_score(trials) or 0.0
    pooled, low, high = macro_f1_interval(confusion_per_seed(trials))
    # The score of the pooled rows differs a little from the mean of the trials' scores.
    return Estimate(mean, max(0, mean - max(0, pooled - low)), min(1, mean + max(0, high - pooled)))


def false_alarms_of(trials: list[Artifact]) -> Estimate | None:
    rate = mean_score(trials, "false_positive_rate")
    if rate is None:
        return None
    rows = confusion_per_seed(trials)[trials[0].linked("table").record["benign"]].sum()
    return Estimate(rate, *wilson_interval(rate * rows, rows))
