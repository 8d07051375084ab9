import logging
from typing import Any

from floodwatch.config.sections import settings_from
from floodwatch.engine.store import Artifact, Record
from floodwatch.errors import name_some
from floodwatch.study.data.audits import AuditFold
from floodwatch.study.data.batches import Batches
from floodwatch.study.data.ingest import ingest_files
from floodwatch.study.data.tables import PrepareTable
from floodwatch.study.evaluation.robustness import MatchTable
from floodwatch.study.evaluation.timings import note_idle_draw
from floodwatch.study.planning.choices import TRAINING_PIPELINES, data_named, draws_of
from floodwatch.study.planning.steps import fold_steps
from floodwatch.study.session import executor_of

log = logging.getLogger(__name__)


def prepare_tables(ingested: list[Artifact], **params: Any) -> list[Artifact]:
    """For each dataset and task: its distinct rows, up to the row cap."""
    settings, store = settings_from(params), ingested[0].store
    executor = executor_of(settings)
    note_idle_draw(store)
    if executor.cluster:
        executor.cluster.on_each_worker(note_idle_draw, store)
    steps = [
        PrepareTable.of(
            dataset, task, data_named(dataset.record["dataset"], settings), settings.features
        )
        for dataset in ingested
        for task in settings.task
    ]
    tables = executor.run("Tables", store.jobs(steps))
    for table in tables:
        _describe(table.record)
    return tables


def prepare_second_tables(tables: list[Artifact], **params: Any) -> list[Artifact]:
    """The rows of `data.second_path` in each table's classes, to score the models on."""
    settings, store, steps = settings_from(params), tables[0].store, []
    executor = executor_of(settings)
    for table in tables:
        about = table.record["about"]
        data = data_named(about["dataset"], settings)
        if data.second_path:
            second = ingest_files(store, "the second table", data.second_path, data, executor)
            rows = Batches(second, data.merge_windows and not about["leaks_kept"])
            steps.append(MatchTable(table, rows, data.max_rows))
    return executor.run("Second tables", store.jobs(steps))


def split_tables(tables: list[Artifact], **params: Any) -> list[Artifact]:
    """Split each table into folds, by every method and seed that a training pipeline uses."""
    settings = settings_from(params)
    steps = [
        step
        for table in tables
        for pipeline in TRAINING_PIPELINES
        for method, seed in draws_of(table, pipeline, settings)
        for step in fold_steps(table, settings, method, seed)
    ]
    return executor_of(settings).run("Folds", tables[0].store.jobs(steps))


def audit_folds(folds: list[Artifact], **params: Any) -> list[Artifact]:
    """Find the columns that give the label away, without looking at a fold's test rows."""
    settings = settings_from(params)
    steps = [AuditFold(fold, settings.features.audit) for fold in folds]
    return executor_of(settings).run("Audits", folds[0].store.jobs(steps))


def _describe(table: Record) -> None:
    said = f"{table['about']['task']}: {table['rows']:,} rows in {len(table['classes'])} classes"
    left_out = [f"{count:,} {why}" for why, count in table["rows_left_out"].items() if count]
    log.info("%s", f"{said}; left out: {', '.join(left_out)}" if left_out else said)
    if table["classes_set_aside"]:
        log.warning(
            "  classes set aside as too small: %s", name_some(table["classes_set_aside"], 20)
        )
