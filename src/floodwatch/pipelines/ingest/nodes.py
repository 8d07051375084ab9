import logging
from collections import defaultdict

from floodwatch.compute.crew import Crew
from floodwatch.config.schema import Data, Settings
from floodwatch.errors import name_some
from floodwatch.sources.capture_files import find_captures
from floodwatch.steps.captures import ingest_captures
from floodwatch.steps.ingest import ingest_files
from floodwatch.steps.simulation import simulated_dataset
from floodwatch.steps.work import crew_of, datasets_of
from floodwatch.storage.store import Artifact, Record, Store

log = logging.getLogger(__name__)


def ingest(store: Store, settings: Settings) -> list[Artifact]:
    datasets = [
        _ingest_one(store, name, data, crew_of(settings))
        for name, data in datasets_of(settings).items()
    ]
    for dataset in datasets:
        _describe(dataset.record)
    return datasets


def _ingest_one(store: Store, name: str, data: Data, crew: Crew) -> Artifact:
    if data.path is None:
        return simulated_dataset(store, name, data)
    if captures := find_captures(data.path, store.credentials):
        return ingest_captures(store, name, captures, data, crew)
    return ingest_files(store, name, data.path, data, crew)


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
