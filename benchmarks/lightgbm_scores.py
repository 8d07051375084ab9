"""Our tree models against LightGBM, leak-free, on the same folds and training rows."""

from functools import partial

import lightgbm
import numpy as np
import pandas as pd
from joblib import cpu_count

from benchmarks.common import FILES, fold, seconds, trained, validation_rows, verdict
from floodwatch.ml.scores import macro_f1

CASES = [("ddos_types", "CICIoT2023"), ("ddos12", "CICIoT2023")]
CASES += [("category", dataset) for dataset in list(FILES)[1:]]
OURS = [("bagdt", False), ("bagdt", True), ("boosted_trees", False), ("boosted_trees", True)]
OPTIONS = {"objective": "multiclass", "learning_rate": 0.05, "lambda_l2": 1, "min_child_weight": 1}


def scored(name, predict, parts, validation):
    _, _, test, classes = parts
    scores = (
        macro_f1(part.targets, predict(part.values), len(classes)) for part in (validation, test)
    )
    speed = len(test.values[:4000]) / seconds(partial(predict, test.values[:4000]), 2)
    return dict(zip(("model", "validation", "test", "rows/s"), (name, *scores, speed), strict=True))


def fold_results(*place):
    parts, validation = fold(*place), validation_rows(*place)
    for name, weighted in OURS:
        model = trained(name, parts, weighted=weighted)
        yield scored(name + " + weights" * weighted, model.labels, parts, validation)
    encode, training = model.encoder.transform, parts[0]  # The same one-hot columns, unscaled.
    options = OPTIONS | {"num_class": len(parts[3]), "num_threads": cpu_count(), "verbose": -1}
    peer = lightgbm.train(options, lightgbm.Dataset(encode(training.values), training.targets), 100)
    yield scored(
        "LightGBM",
        lambda rows: np.argmax(peer.predict(encode(rows), num_threads=1), 1),
        parts,
        validation,
    )


def main():
    for task, dataset in CASES:
        rows = [row for number in range(3) for row in fold_results(task, dataset, number)]
        means = pd.DataFrame(rows).groupby("model", sort=False).mean()
        print(f"\n{dataset}, {task}\n{means.round(4).astype({'rows/s': int})}")
        peer, ours = means.loc["LightGBM"], means.drop("LightGBM")
        best = ours["validation"].idxmax()
        verdict(
            f"{best}, best on validation rows, less LightGBM",
            ours["test"][best] - peer["test"],
            at_least=0,
        )
        fast = ours[ours["rows/s"] >= 10 * peer["rows/s"]]["validation"].idxmax()
        speed = ours["rows/s"][fast] / peer["rows/s"]
        verdict(
            f"{fast}, {speed:.0f} times as fast, less LightGBM",
            ours["test"][fast] - peer["test"],
            at_least=-0.01,
        )
