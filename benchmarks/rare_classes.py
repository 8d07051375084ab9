"""The rare-class case: each GAN against copies, SMOTE and no balancing, with the same MLP."""

import time
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed

from benchmarks.common import FILES, held_out_macro_f1, table_rows, verdict
from floodwatch.config.defaults import default_section
from floodwatch.ml import splits
from floodwatch.ml.balancing.gans.balancer import generate, train_generators
from floodwatch.ml.balancing.interface import Imbalanced
from floodwatch.ml.balancing.quality import judge_rows
from floodwatch.ml.balancing.registry import BALANCERS, GANS
from floodwatch.ml.balancing.validity import Rules
from floodwatch.plugins import load

RARE_ROWS, NEW_ROWS, SEEDS = 135, 800, 5
# The task, the classes that are thinned, and those that are kept whole.
CASES = {
    "CICIoT2023": (
        "all",
        ["DDoS-SYN_Flood", "DDoS-ACK_Fragmentation", "Mirai-greip_flood"],
        ["BenignTraffic", "DoS-SYN_Flood", "Mirai-greeth_flood", "DDoS-UDP_Fragmentation"],
    ),
    "BoT-IoT": ("category", ["DoS", "Theft"], ["DDoS", "Normal", "Reconnaissance"]),
    "ToN-IoT": ("category", ["injection", "password"], ["normal", "ddos", "xss", "mitm"]),
    "UNSW-NB15": ("category", ["DoS", "Reconnaissance"], ["Generic", "Exploits", "Fuzzers"]),
    "CIC-IDS2017": ("category", ["DDoS", "PortScan"], ["Benign", "DoS"]),
}


class Case(Imbalanced):
    """Exactly the thinned classes are rare, and each gains NEW_ROWS."""

    @property
    def rare(self):
        return self.counts == RARE_ROWS

    @property
    def wanted(self):
        return self.rare * NEW_ROWS


@cache
def case(dataset, seed):
    """The balancers' task; training, tuning and test rows with the classes; and the spare rows.

    Spare rows are the held-out rows before thinning, and all that thinning left out: enough to
    tune on without any test row.
    """
    task, rare, common = CASES[dataset]
    rows, flows, groups, names = table_rows(task, dataset)
    classes = sorted(rare + common)
    targets = np.array([classes.index(name) if name in classes else -1 for name in names])[
        rows.targets
    ]
    kept = np.flatnonzero(targets >= 0)
    rows = replace(rows, targets=targets).take(kept)
    facts = splits.RowFacts(rows.targets, groups[kept], rows.targets, rows.targets)
    parts = splits.assign_parts(
        facts, default_section("split", method="holdout", test_share=0.4), seed, 0
    )
    for name in rare:
        splits.thin(parts, rows.targets == classes.index(name), RARE_ROWS, seed)
    wanted = (
        [splits.TRAINING],
        [splits.TUNING],
        [splits.TEST],
        [splits.TUNING, splits.VALIDATION, splits.THINNED],
    )
    training, tuning, test, spare = (
        rows.take(np.flatnonzero(np.isin(parts, group))) for group in wanted
    )
    flows = None if flows is None else flows[kept][parts == splits.TRAINING]
    return (
        Case(training, len(classes), None, seed, flows),
        (training, tuning, test, tuple(classes)),
        spare,
    )


def judged(task, parts, synthetic, seed):
    test = parts[2]
    scores = {
        "macro-F1": held_out_macro_f1("mlp", parts, seed=seed, synthetic=synthetic, threads=1)
    }
    if synthetic is None:
        return scores
    of_classes = (
        [rows.take(np.flatnonzero(rows.targets == at)) for rows in (synthetic, test, task.rows)]
        for at in np.flatnonzero(task.rare)
    )
    return scores | {
        "told apart": np.mean([judge_rows(*rows, seed)["told_apart"] for rows in of_classes]),
        "invalid": Rules.of(task.rows).broken_by(synthetic.values).sum(),
    }


def synthetic_rows_of(name, tasks, **changes):
    if name in GANS:
        settings = default_section(f"balancer.{name}", **changes)
        trained = train_generators(tasks, settings, "auto", cpu_count())
        return [
            generate(task, settings, members).synthetic
            for task, members in zip(tasks, trained, strict=True)
        ]
    settings = default_section("balancer.smote") if name == "smote" else None
    return [load(BALANCERS[name])(task, settings).synthetic for task in tasks]


def compare(dataset):
    cases, results = [case(dataset, seed)[:2] for seed in range(SEEDS)], {}
    for name in ("none", "copies", "smote", *GANS):
        started = time.perf_counter()
        synthetic = synthetic_rows_of(name, [task for task, _ in cases])
        elapsed = time.perf_counter() - started
        jobs = (
            delayed(judged)(*case, rows, seed)
            for seed, (case, rows) in enumerate(zip(cases, synthetic, strict=True))
        )
        scores = pd.DataFrame(Parallel(min(SEEDS, cpu_count()))(jobs))
        results[name] = {**scores.mean(), "deviation": scores["macro-F1"].std(), "seconds": elapsed}
    table = pd.DataFrame(results).T
    print(f"\n{dataset}, means of {SEEDS} seeds\n{table.round(4).to_string()}", flush=True)
    return table


def main():
    table = compare("CICIoT2023")
    gans, scores = table.loc[list(GANS)], table["macro-F1"]
    best = gans["macro-F1"].idxmax()
    verdict(
        f"{best} less the better of SMOTE and copies",
        scores[best] - scores[["smote", "copies"]].max(),
        at_least=-0.005,
    )
    verdict(f"{best} told apart", gans["told apart"][best], at_most=0.8)
    verdict("invalid rows of any GAN", gans["invalid"].sum(), at_most=0)
    verdict("the worst GAN less none", gans["macro-F1"].min() - scores["none"], at_least=0)
    for dataset in list(FILES)[1:]:
        compare(dataset)
