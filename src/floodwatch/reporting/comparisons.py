"""Compare two configurations on the folds that both have finished."""

import json
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from floodwatch.engine.store import Artifact
from floodwatch.ml.statistics import Test, macro_f1_test, mcnemar_test, paired_t_test
from floodwatch.study.training.trials import HITS_FILE, PREDICTIONS_FILE


@dataclass(frozen=True)
class Comparison:
    gap: float  # The first one's mean score, less the second's.
    accuracy_gap: float
    plain: Test | None
    corrected: Test | None
    mcnemar: Test


def compare(
    first: list[Artifact], second: list[Artifact], part: str = "test", score: str = "macro_f1"
) -> Comparison | None:
    if not (pairs := _paired(first, second)):
        return None
    scores = [
        [trial.record[part]["summary"][score] for trial in side]
        for side in zip(*pairs, strict=True)
    ]
    rows = pairs[0][0].record["rows"]
    right = [
        np.concatenate([is_right(trial, part) for trial in side])
        for side in zip(*_of_one_seed(pairs), strict=True)
    ]
    return Comparison(
        float(np.mean(scores[0]) - np.mean(scores[1])),
        float(right[0].mean() - right[1].mean()),
        paired_t_test(scores[0], scores[1]),
        paired_t_test(scores[0], scores[1], rows[part] / rows["training"]),
        mcnemar_test(*right),
    )


def is_right(trial: Artifact, part: str) -> np.ndarray:
    return trial.arrays(HITS_FILE)[part]


def compare_row_by_row(first: list[Artifact], second: list[Artifact]) -> Test:
    """A test of their gap in macro-F1 on test rows, for when there are too few folds to pair."""
    return _permutation_test(*_of_one_seed(_paired(first, second)))


@lru_cache  # It is slow with many classes, and the page and the terminal each ask for it.
def _permutation_test(*pairs: tuple[Artifact, Artifact]) -> Test:
    sides = [
        [trial.arrays(PREDICTIONS_FILE) for trial in side] for side in zip(*pairs, strict=True)
    ]
    truth = np.concatenate([stored["test_truth"] for stored in sides[0]])
    answers = [np.concatenate([stored["test"].argmax(axis=1) for stored in side]) for side in sides]
    return macro_f1_test(truth, answers[0], answers[1])


def share_folds(first: list[Artifact], second: list[Artifact]) -> bool:
    return bool(_paired(first, second))


def _paired(first: list[Artifact], second: list[Artifact]) -> list[tuple[Artifact, Artifact]]:
    others = {_rows_of(trial): trial for trial in second}
    return [(trial, others[_rows_of(trial)]) for trial in first if _rows_of(trial) in others]


def _of_one_seed(pairs: list[tuple[Artifact, Artifact]]) -> list[tuple[Artifact, Artifact]]:
    """The pairs of one seed. A test over rows needs each row once, and seeds test the same rows."""
    seed = pairs[0][0].record["about"]["seed"]
    return [pair for pair in pairs if pair[0].record["about"]["seed"] == seed]


def _rows_of(trial: Artifact) -> str:
    """A key that is equal for trials with the same rows in the same parts, of whatever version."""
    fold = trial.linked("selection").linked("audit").linked("fold")
    contents = [
        artifact.record.get("checksums", artifact.name)
        for artifact in (fold, trial.linked("table"))
    ]
    return json.dumps([fold.record["about"]["seed"], contents], sort_keys=True)
