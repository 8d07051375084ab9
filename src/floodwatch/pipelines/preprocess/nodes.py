import logging

from floodwatch.balancing.registry import GANS
from floodwatch.config.schema import Settings
from floodwatch.errors import name_some
from floodwatch.steps.batches import Batches
from floodwatch.steps.challenges import MatchTable
from floodwatch.steps.ingest import ingest_files
from floodwatch.steps.tables import PrepareTable
from floodwatch.steps.timings import note_idle_draw
from floodwatch.steps.work import (
    Choice,
    audit_step,
    balance_step,
    crew_of,
    data_of,
    datasets_of,
    fold_steps,
    planned,
    selection_step,
    splits_in_use,
)
from floodwatch.storage.store import Artifact, Store

log = logging.getLogger(__name__)


def prepare_tables(store: Store, datasets: list[Artifact], settings: Settings) -> list[Artifact]:
    note_idle_draw(store)
    if cluster := crew_of(settings).cluster:
        cluster.on_each_worker(note_idle_draw, store)
    data = datasets_of(settings)
    steps = [
        PrepareTable.of(
            dataset, task, data.get(dataset.record["dataset"], settings.data), settings.features
        )
        for dataset in datasets
        for task in dict.fromkeys(settings.task)
    ]
    tables = crew_of(settings).run("Tables", store, steps)
    for record in (table.record for table in tables):
        left_out = [f"{count:,} {why}" for why, count in record["rows_left_out"].items() if count]
        log.info(
            "%s: %s rows in %d classes%s",
            *(record["about"]["task"], f"{record['rows']:,}", len(record["classes"])),
            f"; left out: {', '.join(left_out)}" if left_out else "",
        )
        if record["classes_set_aside"]:
            log.warning(
                "  classes set aside as too small: %s", name_some(record["classes_set_aside"], 20)
            )
    return tables


def prepare_second_tables(
    store: Store, tables: list[Artifact], settings: Settings
) -> list[Artifact]:
    steps = []
    for table in tables:
        data = data_of(table, settings)
        if data.second_path:
            second = ingest_files(
                store, "the second table", data.second_path, data, crew_of(settings)
            )
            merge = data.merge_windows and not settings.features.keep_leaks
            steps.append(MatchTable(table, Batches(second, merge), data.max_rows))
    return crew_of(settings).run("Second tables", store, steps)


def split_tables(
    store: Store, tables: list[Artifact], settings: Settings, work: list[Choice]
) -> list[Artifact]:
    # A run that trains nothing still reports an audit.
    draws = dict.fromkeys((choice.split, choice.seed) for choice in work) or [
        (splits_in_use(settings)[0], 0)
    ]
    steps = [
        step for table in tables for draw in draws for step in fold_steps(table, settings, *draw)
    ]
    return crew_of(settings).run("Folds", store, steps)


def audit_folds(store: Store, folds: list[Artifact], settings: Settings) -> list[Artifact]:
    return crew_of(settings).run("Audits", store, [audit_step(fold, settings) for fold in folds])


def select_columns(
    store: Store, audits: list[Artifact], settings: Settings, work: list[Choice]
) -> list[Artifact]:
    steps = [selection_step(*place) for place in planned(audits, settings, work)]
    return crew_of(settings).run("Selections", store, steps)


def balance_folds(
    store: Store, audits: list[Artifact], settings: Settings, work: list[Choice]
) -> list[Artifact]:
    cheap = [choice for choice in work if choice.balancer not in GANS]
    steps = [balance_step(*place) for place in planned(audits, settings, cheap)]
    return crew_of(settings).run("Balancing", store, steps)
