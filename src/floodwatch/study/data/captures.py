"""Ingest captures that lie in a folder for each class. Benign ones alone get simulated floods mixed in."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from floodwatch.config.schema import Data
from floodwatch.engine.executor import Executor
from floodwatch.engine.store import Artifact, Record, Step, Store
from floodwatch.errors import UserError
from floodwatch.study.data.busy_networks import SIMULATED, SimulateBusyNetworks
from floodwatch.study.data.ingest import JoinParts, read_parts
from floodwatch.study.data.stored_rows import write_rows
from floodwatch.tables.cells import folded
from floodwatch.tables.columns import LABEL, LINE, Column
from floodwatch.tables.conversion import Tally
from floodwatch.tables.files import SourceFile
from floodwatch.tables.labels import looks_benign
from floodwatch.tables.layout import Role
from floodwatch.traffic.columns import COLUMNS_BY
from floodwatch.traffic.packets import PACKET

CAPTURES_BY = "captures_by_"
_BATCH_PACKETS = 32_768
_CONTEXT = {"start": Role.CLOCK, "end": Role.CLOCK, "target": Role.ADDRESS}


@dataclass(frozen=True)
class ConvertCapture(Step):
    kind, result_collection = "readings", "parts"
    file: SourceFile
    by: str
    label: str
    benign: bool
    mixing_seed: int | None  # With one, floods are mixed in.
    advance: Callable[[int], object] = field(default=int, compare=False)

    def build(self, folder: Path) -> Record:
        # Most of an attack's capture goes to its victim. The rest is of no known class.
        victim = None if self.benign or self.by == "link" else self._busiest_target()
        tally = Tally()

        def kept_rows() -> Iterator[pa.Table]:
            for label, table in self._windows(self.advance):
                kept = table.filter(pc.equal(table["target"], victim)) if victim else table
                lines = tally.labels.total() + 1 + np.arange(len(kept))
                tally.labels += {label: len(kept)}
                tally.dropped += {"not aimed at the victim": len(table) - len(kept)}
                yield kept.append_column(LABEL, pa.repeat(label, len(kept))).append_column(
                    LINE, pa.array(lines)
                )

        write_rows(folder, kept_rows())
        roles = dict.fromkeys(COLUMNS_BY[self.by], Role.FEATURE) | _CONTEXT
        columns = [asdict(Column(name, role)) for name, role in roles.items()]
        return vars(tally) | {"columns": columns, "labelled_by_path": False}

    def _busiest_target(self) -> str | None:
        counts = Counter(
            target for _, table in self._windows() for target in table["target"].to_pylist()
        )
        return max(counts, key=counts.__getitem__, default=None)

    def _windows(self, advance: Callable[[int], object] = int) -> Iterator[tuple[str, pa.Table]]:
        from floodwatch.simulation.mixing import floods_within
        from floodwatch.traffic.capture.reader import Capture
        from floodwatch.traffic.windows import Windows, extractor, targets_of, windows_of

        def as_table(windows: Windows) -> pa.Table:
            context = {name: windows.facts[name].copy() for name in ("start", "end")}
            context["target"] = pa.array(targets_of(windows.facts), pa.string())
            return pa.table(
                dict(zip(COLUMNS_BY[self.by], windows.features.T.copy(), strict=True)) | context
            )

        # Each capture gets floods of its own, wherever it lies and whatever it is called.
        head = zlib.crc32(self.file.head(1 << 16))
        random = np.random.default_rng([self.mixing_seed or 0, head])
        with self.file.open_stored() as stored:
            capture, position = Capture(stored, self.file.name), 0
            for packets, windows in windows_of(_evenly(capture), extractor(self.by)):
                advance(stored.tell() - position)
                position = stored.tell()
                yield self.label, as_table(windows)
                if self.mixing_seed is not None:
                    for name, flooded in floods_within(packets, self.by, random):
                        yield name + SIMULATED, as_table(flooded)
        capture.require_packets()


def _evenly(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Cut packets into batches of one size, so that mixing in floods does not depend on the reader."""
    held = np.empty(0, PACKET)
    for batch in batches:
        held = np.concatenate([held, batch], dtype=PACKET)
        while len(held) >= _BATCH_PACKETS:
            yield held[:_BATCH_PACKETS]
            held = held[_BATCH_PACKETS:]
    if len(held):
        yield held


def are_benign_only(captures: list[SourceFile], data: Data) -> bool:
    return all(_is_benign(file, data) for file in captures)


def _is_benign(file: SourceFile, data: Data) -> bool:
    folder = file.location.parent.name
    return folded(folder) == folded(data.benign) if data.benign else looks_benign(folder)


def ingest_captures(
    store: Store, name: str, captures: list[SourceFile], data: Data, executor: Executor
) -> Artifact:
    mixed = are_benign_only(captures, data)
    if len(folders := {file.location.parent.name for file in captures}) == 1 and not mixed:
        raise UserError(
            f"The captures are all in the folder {min(folders)!r}, so of one class. Put each class "
            f"in a folder of its own, or if these are benign, set data.benign={min(folders)}."
        )
    seed = data.seed if mixed else None
    steps = [
        ConvertCapture(file, data.windows, file.location.parent.name, _is_benign(file, data), seed)
        for file in captures
    ]
    parts = read_parts(store, name, captures, steps, executor)
    extra = store.ensure(SimulateBusyNetworks()) if mixed and data.windows == "target" else None
    origin = {"bytes": [file.size for file in captures], "seed": seed}
    return store.ensure(
        JoinParts(
            name,
            CAPTURES_BY + data.windows,
            parts,
            data.benign,
            mixed=mixed,
            extra_training=extra,
            origin=origin,
        )
    )
