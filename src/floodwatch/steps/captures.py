"""Ingest captures that lie in a folder for each class. Benign ones alone get simulated floods mixed in."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from floodwatch.config.schema import Data
from floodwatch.errors import UserError
from floodwatch.progress import progress_bar
from floodwatch.sources.cells import folded
from floodwatch.sources.columns import LABEL, LINE, Column
from floodwatch.sources.conversion import ROWS_FILE, Tally
from floodwatch.sources.files import SourceFile, capture_folders, find_files
from floodwatch.sources.labels import looks_benign
from floodwatch.sources.layout import Role
from floodwatch.steps.ingest import JoinParts
from floodwatch.storage.store import Artifact, Record, Step, Store
from floodwatch.traffic.columns import COLUMNS_BY

CAPTURES_BY, SIMULATED = "captures_by_", " (simulated)"
_CONTEXT = {"start": Role.CLOCK, "end": Role.CLOCK, "target": Role.ADDRESS}


@dataclass(frozen=True)
class ConvertCapture(Step):
    kind = "parts"
    file: SourceFile
    by: str
    label: str
    benign: bool
    mixing_seed: int | None  # With one, floods are mixed in.

    def build(self, folder: Path) -> Record:
        # Most of an attack's capture goes to its victim. The rest is of no known class.
        victim = None if self.benign or self.by == "link" else self._busiest_target()
        tally, line, writer = Tally(), 1, None
        for label, table in self._windows():
            kept = table.filter(pc.equal(table["target"], victim)) if victim else table
            kept = kept.append_column(LABEL, pa.repeat(label, len(kept)))
            kept = kept.append_column(LINE, pa.array(np.arange(line, line + len(kept))))
            writer = writer or pq.ParquetWriter(folder / ROWS_FILE, kept.schema, compression="lz4")
            writer.write_table(kept)
            tally.labels += {label: len(kept)}
            tally.dropped += {"not aimed at the victim": len(table) - len(kept)}
            line += len(kept)
        if writer:
            writer.close()
        roles = dict.fromkeys(COLUMNS_BY[self.by], Role.FEATURE) | _CONTEXT
        columns = [asdict(Column(name, role)) for name, role in roles.items()]
        return vars(tally) | {"columns": columns, "labelled_by_path": False}

    def _busiest_target(self) -> str | None:
        counts = Counter(
            target for _, table in self._windows() for target in table["target"].to_pylist()
        )
        return max(counts, key=counts.__getitem__, default=None)

    def _windows(self) -> Iterator[tuple[str, pa.Table]]:
        from floodwatch.traffic.capture.reader import Capture
        from floodwatch.traffic.simulator.mixing import floods_within
        from floodwatch.traffic.windows import Windows, extractor, targets_of

        def as_table(windows: Windows) -> pa.Table:
            context = {name: windows.facts[name].copy() for name in ("start", "end")}
            context["target"] = pa.array(targets_of(windows.facts), pa.string())
            return pa.table(
                dict(zip(COLUMNS_BY[self.by], windows.features.T.copy(), strict=True)) | context
            )

        extract, random = (
            extractor(self.by),
            np.random.default_rng([self.mixing_seed or 0, int(self.file.digest, 16)]),
        )
        with self.file.open() as (_, stored):
            capture = Capture(stored, self.file.name)
            for packets in capture:
                yield self.label, as_table(extract.add(packets))
                for name, windows in (
                    floods_within(packets, self.by, random) if self.mixing_seed is not None else ()
                ):
                    yield name + SIMULATED, as_table(windows)
        capture.require_packets()


def are_benign_only(path: str, data: Data) -> bool:
    return all(_is_benign(folder, data) for folder in capture_folders(path))


def _is_benign(folder: str, data: Data) -> bool:
    return folded(folder) == folded(data.benign) if data.benign else looks_benign(folder)


def ingest_captures(store: Store, name: str, path: str, data: Data) -> Artifact:
    files, mixed = find_files(path, captures=True), are_benign_only(path, data)
    if len(folders := capture_folders(path)) == 1 and not mixed:
        raise UserError(
            f"The captures are all in the folder {min(folders)!r}, so of one class. Put "
            "each class in a folder of "
            f"its own, or if these are benign, set data.benign={min(folders)}."
        )
    parts = []
    for file in progress_bar(f"Reading {name}", len(files), "file", iterable=files):
        label = file.location.parent.name
        step = ConvertCapture(
            file, data.windows, label, _is_benign(label, data), data.seed if mixed else None
        )
        parts.append((file.name, store.ensure(step)))
    return store.ensure(
        JoinParts(name, CAPTURES_BY + data.windows, tuple(parts), data.benign, mixed=mixed)
    )
