"""The estimators on DataFrames, against scikit-learn and imbalanced-learn. Each has a process of its own."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from imblearn.over_sampling import SMOTE
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import seconds, verdict
from benchmarks.processes import measured
from floodwatch.estimators import Balancer, Classifier, Selector

TREES = 10
SIZES = {"small": 10_000, "large": 600_000}


def forest():
    return RandomForestClassifier(TREES, criterion="entropy", max_features=0.4, n_jobs=-1)


def predicting(estimator, table, labels):
    estimator.fit(table[:20_000], labels[:20_000])
    return partial(estimator.predict, table)


def ours_with_smote(table, labels):
    growth = {"rare_share": 1, "max_new_rows": 10**7}
    return partial(Balancer("smote", {"growth": growth}).fit_resample, table, labels == "DDoS")


# For each job: ours, its peer, and the target. Both grow their trees with the same code.
JOBS = {
    "fit": (
        lambda *data: partial(Classifier("bagdt", {"trees": TREES}).fit, *data),
        lambda *data: partial(forest().fit, *data),
        None,
    ),
    "predict": (
        lambda *data: predicting(Classifier("bagdt", {"trees": TREES}), *data),
        lambda *data: predicting(forest(), *data),
        2,
    ),
    "smote": (
        ours_with_smote,
        lambda table, labels: partial(SMOTE().fit_resample, table, labels == "DDoS"),
        2,
    ),
    "pso": (lambda *data: partial(Selector("pso").fit, *data), None, None),
}


def main():
    from benchmarks.generated import write_ciciot

    with tempfile.TemporaryDirectory() as name:
        for size, rows in SIZES.items():
            (path,) = write_ciciot(Path(name, size), rows, 1).iterdir()
            print(f"\n{rows:,} rows")
            for job, (*sides, target) in JOBS.items():
                runs = [
                    measured(sys.executable, "-m", __name__, job, side, path)
                    for side in range(1 + bool(sides[1]))
                ]
                times = [float(run.output.split()[-1]) for run in runs]
                said = (
                    f"{time:.3g} s, {run.megabytes:,.0f} MB"
                    for time, run in zip(times, runs, strict=True)
                )
                print(f"{job}: {'; the peer: '.join(said)}", flush=True)
                if target:
                    verdict("speed over the peer", times[1] / times[0], at_least=target)


def time_one(job, side, path):
    table = pd.read_csv(path, engine="pyarrow").drop(columns=["IAT", "Number", "Weight"])
    labels = table.pop("label").str.partition("-")[0]
    prepare = JOBS[job][int(side)]
    prepare(table[:1_000], labels[:1_000])()  # So that nothing is compiled while it is timed.
    work = prepare(table, labels)
    first = seconds(work, 1)
    print(first if first > 3 else seconds(work, 2))


if __name__ == "__main__":
    time_one(*sys.argv[1:])
