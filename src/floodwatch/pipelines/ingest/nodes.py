import logging
from collections import defaultdict

from floodwatch.config.schema import Settings
from floodwatch.errors import name_some
from floodwatch.steps.ingest import ingest_files
from floodwatch.steps.simulation import simulated_dataset
from floodwatch.steps.work import cores_of, datasets_of
from floodwatch.storage.store import Artifact, Record, Store

log = logging.getLogger(__name__)


def ingest(store: Store, settings: Settings) -> list[Artifact]:
    datasets = [
        simulated_dataset(store, name, data)
        if data.path is None
        else ingest_files(store, name, data.path, data, cores_of(settings))
        for name, data in datasets_of(settings).items()
    ]
    for dataset in datasets:
        _describe(dataset.record)
    return datasets


def _describe(record: Record) -> None:
    log.info(
        "%s: %s rows of %s labels, layout %s",
        *(record["dataset"], f"{record['rows_kept']:,}", len(record["classes"]), record["layout"]),
    )
    for reason, count in record["rows_dropped"].items():
        file, line, *_ = next((each for each in record["rejects"] if each[2] == reason), ("", "?"))
        log.warning("  dropped %s: %s, such as %s line %s", f"{count:,}", reason, file, line)
    groups = defaultdict(list)
    for column in record["columns"]:
        if column["role"] == "identifier" and column["leak"]:
            groups[f"left out, as it {column['leak']}"].append(column["name"])
        elif not column["declared"]:
            groups[f"inferred as {column['role']}"].append(column["name"])
    for heading, names in groups.items():
        log.info("  %s: %s", heading, name_some(names))
