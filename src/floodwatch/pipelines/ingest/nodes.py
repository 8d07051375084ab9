import logging
from collections import defaultdict
from typing import Any

from floodwatch.config.schema import Data
from floodwatch.config.sections import settings_from
from floodwatch.engine.executor import Executor
from floodwatch.engine.store import Artifact, Record, Store
from floodwatch.errors import name_some
from floodwatch.study.data.captures import ingest_captures
from floodwatch.study.data.ingest import ingest_files
from floodwatch.study.data.simulated import simulated_dataset
from floodwatch.study.planning.choices import datasets_of
from floodwatch.study.session import executor_of
from floodwatch.tables.capture_files import find_captures

log = logging.getLogger(__name__)


def ingest(store: Store, **params: Any) -> list[Artifact]:
    """Read each dataset's files into the store, or simulate traffic if no data is named."""
    settings = settings_from(params)
    datasets = [
        _ingest_one(store, name, data, executor_of(settings))
        for name, data in datasets_of(settings).items()
    ]
    for dataset in datasets:
        _describe(dataset.record)
    return datasets


def _ingest_one(store: Store, name: str, data: Data, executor: Executor) -> Artifact:
    if data.path is None:
        return simulated_dataset(store, name, data)
    if captures := find_captures(data.path, store.credentials):
        return ingest_captures(store, name, captures, data, executor)
    return ingest_files(store, name, data.path, data, executor)


def _describe(record: Record) -> None:
    log.info(
        "%s: %s rows of %s labels, layout %s",
        *(record["dataset"], f"{record['rows_kept']:,}", len(record["classes"]), record["layout"]),
    )
    for reason, count in record["rows_dropped"].items():
        examples = (
            f", such as {file} line {line}"
            for file, line, why, *_ in record["rejects"]
            if why == reason
        )
        log.warning("  dropped %s: %s%s", f"{count:,}", reason, next(examples, ""))
    groups = defaultdict(list)
    for column in record["columns"]:
        if column["role"] == "identifier" and column["leak"]:
            groups[f"left out, as it {column['leak']}"].append(column["name"])
        elif not column["declared"]:
            groups[f"inferred as {column['role']}"].append(column["name"])
    for heading, names in groups.items():
        log.info("  %s: %s", heading, name_some(names))
