"""What the benchmarks share: real rows as the product prepares them, a clock, and verdicts."""

import os
import tempfile
import time
from functools import cache
from pathlib import Path

from floodwatch.config.defaults import default_section
from floodwatch.evaluation.splits import TEST, TRAINING, VALIDATION
from floodwatch.steps.audits import AuditFold, audited_rows
from floodwatch.steps.folds import SplitTable
from floodwatch.steps.ingest import ingest_files
from floodwatch.steps.tables import PrepareTable
from floodwatch.storage.store import Store

DATA = Path(os.environ.get("FLOODWATCH_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
FILES = {
    "CICIoT2023": "ciciot2023/edition2023_28features.csv.gz",
    "BoT-IoT": "bot_iot/BoT_IoT_1000.csv.gz",
    "ToN-IoT": "ton_iot/ToN_IoT_2000.csv.gz",
    "UNSW-NB15": "unsw_nb15/UNSW_NB15_training-set.csv.gz",
    "CIC-IDS2017": "cic_ids2017/ml79_all_days_sample.csv.gz",
}


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def fold(task, dataset="CICIoT2023", number=0, seed=0):
    """Leak-free training, validation and test rows, and the classes' names."""
    store, data = Store(scratch().name), default_section("data")
    ingested = ingest_files(store, dataset, str(DATA / FILES[dataset]), data, cores=1)
    table = store.ensure(PrepareTable.of(ingested, task, data, default_section("features")))
    split = store.ensure(SplitTable(table, default_section("split"), seed, number))
    audit = store.ensure(AuditFold(split, enabled=False))  # These layouts declare every column.
    parts = (audited_rows(audit, part) for part in (TRAINING, VALIDATION, TEST))
    return *parts, tuple(table.record["classes"])


def seconds(work, repeats=3):
    """The best of several runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def verdict(what, value, *, at_least=None, at_most=None):
    met = value >= at_least if at_most is None else value <= at_most
    target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    print(f"{'met   ' if met else 'MISSED'} {what}: {value:.4g} (target: {target})", flush=True)
