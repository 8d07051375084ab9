"""Compare two configurations on the folds that both have finished."""

from dataclasses import dataclass

import numpy as np

from floodwatch.evaluation.statistics import Test, mcnemar_test, paired_t_test
from floodwatch.steps.trials import HITS_FILE
from floodwatch.storage.store import Artifact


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
    others = {_place(trial): trial for trial in second}
    pairs = [(trial, others[_place(trial)]) for trial in first if _place(trial) in others]
    if not pairs:
        return None
    scores = [
        [trial.record[part]["summary"][score] for trial in side]
        for side in zip(*pairs, strict=True)
    ]
    rows = pairs[0][0].record["rows"]
    # Another seed tests the same rows again, and McNemar's test needs each row once.
    once = [pair for pair in pairs if _place(pair[0])[0] == _place(pairs[0][0])[0]]
    right = [
        np.concatenate([is_right(trial, part) for trial in side])
        for side in zip(*once, strict=True)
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


def _place(trial: Artifact) -> tuple[object, ...]:
    return tuple(trial.record["about"][key] for key in ("seed", "fold", "split"))
