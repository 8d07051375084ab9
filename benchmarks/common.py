"""What the benchmarks share: real rows as the product prepares them, a clock, and verdicts."""

import os
import tempfile
import time
from functools import cache
from pathlib import Path

from joblib import cpu_count

from floodwatch.config.defaults import default_section
from floodwatch.config.model_registry import MODELS
from floodwatch.engine.executor import Executor
from floodwatch.engine.store import Store
from floodwatch.ml.balancing.interface import Imbalanced
from floodwatch.ml.balancing.simple import weigh
from floodwatch.ml.models.training import Recipe, train_model
from floodwatch.ml.scores import macro_f1
from floodwatch.ml.splits import TEST, TRAINING, TUNING, VALIDATION
from floodwatch.study.data.audits import AuditFold, audited_rows
from floodwatch.study.data.folds import SplitTable, rows_of
from floodwatch.study.data.ingest import ingest_files
from floodwatch.study.data.stored_rows import load_rows
from floodwatch.study.data.tables import GROUP, PrepareTable
from floodwatch.study.training.balances import flow_columns, flows_of

DATA = Path(os.environ.get("FLOODWATCH_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
FILES = {
    "CICIoT2023": "ciciot2023/edition2023_28features.csv.gz",
    "BoT-IoT": "bot_iot/BoT_IoT_1000.csv.gz",
    "ToN-IoT": "ton_iot/ToN_IoT_2000.csv.gz",
    "UNSW-NB15": "unsw_nb15/UNSW_NB15_training-set.csv.gz",
    "CIC-IDS2017": "cic_ids2017/ml79_all_days_sample.csv.gz",
}
VERDICTS = []


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def audit_of(task, dataset, number=0, seed=0):
    store, data = Store(scratch().name), default_section("data")
    ingested = ingest_files(store, dataset, str(DATA / FILES[dataset]), data, Executor(cores=1))
    table = store.ensure(PrepareTable.of(ingested, task, data, default_section("features")))
    split = store.ensure(SplitTable(table, default_section("split", method="folds"), seed, number))
    return store.ensure(AuditFold(split, enabled=False))  # These layouts declare every column.


def validation_rows(task, dataset, number=0, seed=0):
    return audited_rows(audit_of(task, dataset, number, seed), VALIDATION)


def fold(task, dataset="CICIoT2023", number=0, seed=0):
    """Leak-free training, tuning and test rows, and the classes' names."""
    audit = audit_of(task, dataset, number, seed)
    parts = (audited_rows(audit, part) for part in (TRAINING, TUNING, TEST))
    return *parts, tuple(audit.linked("fold").linked("table").record["classes"])


def table_rows(task, dataset):
    """All leak-free rows, their addresses and times, their groups, and the classes' names."""
    table = audit_of(task, dataset).linked("fold").linked("table")
    rows = load_rows(table)
    names = flow_columns(table.record)
    flows, groups = flows_of(rows.select(names)) if names else None, rows[GROUP].to_numpy()
    return rows_of(rows, table.record["inputs"]), flows, groups, list(table.record["classes"])


def trained(
    name, parts, columns=None, weighted=False, seed=0, synthetic=None, threads=None, **changes
):
    """A model with default settings but for `changes`, trained on a fold as a trial would."""
    training, tuning, _, classes = parts
    columns, weights = columns or list(training.columns), None
    if weighted:
        task = Imbalanced(training, len(classes), default_section("balancer.growth"), seed)
        weights = weigh(task, default_section("balancer.weights")).class_weights
    settings = default_section(f"model.{name}", **changes)
    recipe = Recipe(MODELS[name], settings, default_section("features").max_categories, seed)
    seen = training.with_columns(columns), tuning.with_columns(columns)
    return train_model(
        recipe,
        *seen,
        classes,
        synthetic=synthetic,
        class_weights=weights,
        threads=threads or cpu_count(),
    )[0]


def held_out_macro_f1(name, parts, columns=None, **options):
    model, test = trained(name, parts, columns, **options), parts[2]
    predicted = model.labels(test.with_columns(list(model.columns)).values)
    return macro_f1(test.targets, predicted, len(model.classes))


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
    VERDICTS.append(f"{'met   ' if met else 'MISSED'} {what}: {value:.4g} (target: {target})")
    print(VERDICTS[-1], flush=True)
