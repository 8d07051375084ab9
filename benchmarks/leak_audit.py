"""The share of planted leaks that the audit excludes, and of honest columns, on random tables.

Each table is written as CSV and audited as a study would: 2 to 10 classes, 300 to 6,000 rows, in
the order of its captures or shuffled. All of it is simulated.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import verdict
from floodwatch.config.defaults import default_section
from floodwatch.engine.executor import Executor
from floodwatch.engine.store import Store
from floodwatch.study.data.audits import AuditFold
from floodwatch.study.data.folds import SplitTable
from floodwatch.study.data.ingest import ingest_files
from floodwatch.study.data.tables import PrepareTable

SEEDS = range(1_000, 1_400)  # The tests, on which the audit was tuned, use the first 200.
# In a shuffled table with no other counter or clock, these look like any measurement.
_NEED_AN_ORDER, NO_SIGN = {"offset that restarts", "clock from zero"}, ", with no order to follow"


def honest_columns(random, labels):
    """Measurements, most of which separate the classes well."""
    rows, classes = len(labels), labels.max() + 1

    def level():
        return random.permutation(classes)[labels]

    drift = np.convolve(random.normal(size=rows + 29), np.ones(30) / 30, "valid")
    sizes = np.array([60, 66, 74, 128, 576, 1_514])
    usual_size = random.choice(sizes, classes)[labels]
    return {
        "rate": np.exp(random.normal(2 + 1.2 * level(), random.uniform(0.05, 0.4))).round(4),
        "mean": random.normal(100 + 40 * level(), random.uniform(2, 12)).round(3),
        "share": (0.1 * level() + random.uniform(0, 0.09, rows)).round(5),
        "packets": random.poisson(3 + 25 * level() ** 2),
        "bytes": np.exp(random.normal(7 + level(), 0.25)).astype(int),
        "drifting": (level() + drift).round(4),
        "usual size": np.where(random.random(rows) < 0.85, usual_size, random.choice(sizes, rows)),
        "flag": ((level() % 2 == 0) ^ (random.random(rows) < 0.08)).astype(int),
        "service": np.array([f"service{at}" for at in range(12)])[
            np.where(random.random(rows) < 0.85, level(), random.integers(12, size=rows))
        ],
        "checksum": random.integers(65_536, size=rows),
        "noise": random.normal(size=rows).round(4),
    }


def second_labels(random, labels):
    classes = labels.max() + 1
    kinds = random.integers(1, 5, classes)
    kinds[-1] += 1
    finer = (np.cumsum(kinds) - kinds)[labels] + random.integers(kinds[labels])
    found = {"copy": labels, "finer label": finer}
    if classes > 2:
        groups = random.permutation(np.arange(classes) % random.integers(2, classes))
        found["coarser label"] = groups[labels] if random.random() < 0.5 else np.minimum(labels, 1)
    columns = {}
    for name, codes in found.items():
        count = codes.max() + 1
        numbers = (np.arange(count), random.permutation(count), random.choice(900, count, False))
        columns[f"{name}, as text"] = np.array([f"kind_{at}x" for at in range(count)])[codes]
        columns[f"{name}, as a code"] = numbers[random.integers(3)][codes]
    return columns


def counters_and_clocks(random, captures):
    rows = len(captures)
    starts = np.searchsorted(captures, captures)
    seconds = np.cumsum(random.exponential(random.uniform(0.01, 1, captures.max() + 1)[captures]))
    seconds += 600 * captures
    written = np.cumsum(random.integers(60, 200, rows))
    return {
        "row counter": random.integers(10_000) + np.arange(rows) * random.choice([1, 2, 10]),
        "counter that restarts": np.arange(rows) - starts + 1,
        "offset that restarts": written - written[starts],
        "clock from zero": seconds.round(3),
        "scaled Unix clock": ((1.66e9 + seconds) / 20).round(3),
        "clock in milliseconds": (random.integers(2**33, 2**38) + 1_000 * seconds).astype(np.int64),
    }


def random_table(seed):
    """The table, whose columns have no telling names; what each one is; and which are leaks."""
    random = np.random.default_rng(seed)
    classes, rows = random.integers(2, 11), int(np.exp(random.uniform(np.log(300), np.log(6_000))))
    # Each class is captured once or more, in turn.
    of_capture = random.permutation(
        np.r_[np.arange(classes), random.integers(classes, size=random.integers(4))]
    )
    lengths = 25 + random.multinomial(rows, random.dirichlet(np.full(len(of_capture), 2)))
    captures = np.repeat(np.arange(len(of_capture)), lengths)
    labels = of_capture[captures]
    honest = honest_columns(random, labels)
    labelled = second_labels(random, labels)
    leaks = labelled | counters_and_clocks(random, captures)
    is_shuffled = random.random() < 0.5
    # Not all in one table, or each would help to find the others.
    leaks = {name: values for name, values in leaks.items() if random.random() < 0.5}
    if is_shuffled and not leaks.keys() - _NEED_AN_ORDER - labelled.keys():
        leaks = {name + NO_SIGN * (name in _NEED_AN_ORDER): leaks[name] for name in leaks}
    columns = honest | leaks
    kinds = {f"c{at}": name for at, name in enumerate(random.permutation(list(columns)))}
    table = pd.DataFrame({column: columns[name] for column, name in kinds.items()})
    table["y"] = [f"class_{label}" for label in labels]
    return table.sample(frac=1, random_state=seed) if is_shuffled else table, kinds, set(leaks)


def audited(seeds):
    """A row for each column of each table, as the first fold's audit left it."""
    found = []
    for seed in seeds:
        table, kinds, leaks = random_table(seed)
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder, "flows.csv"), index=False)
            store, data = Store(f"{folder}/store"), default_section("data", label="y")
            dataset = ingest_files(store, "flows", str(path), data, Executor(cores=1))
            rows = store.ensure(PrepareTable.of(dataset, "all", data, default_section("features")))
            fold = store.ensure(SplitTable(rows, default_section("split", method="folds"), 0, 0))
            excluded = store.ensure(AuditFold(fold, enabled=True)).record["excluded"]
        found += [
            {"seed": seed, "kind": kind, "leak": kind in leaks, "why": excluded.get(column)}
            for column, kind in kinds.items()
        ]
    return pd.DataFrame(found).assign(excluded=lambda frame: frame["why"].notna())


def main():
    found = audited(SEEDS)
    print(found.groupby(["leak", "kind"])["excluded"].agg(["size", "sum"]).to_string())
    leaks, honest = (found[found["leak"] == is_leak]["excluded"] for is_leak in (True, False))
    verdict(f"of {len(leaks):,} leaks, the share excluded", leaks.mean(), at_least=0.98)
    verdict(f"of {len(honest):,} honest columns, the share excluded", honest.mean(), at_most=0.01)
