"""Stream an ingested dataset's rows, batch by batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from floodwatch.engine.store import Artifact
from floodwatch.progress import progress_bar
from floodwatch.streams import read_ahead
from floodwatch.study.data.ingest import columns_in
from floodwatch.study.data.stored_rows import groups_of
from floodwatch.tables.columns import LABEL, LINE, Column
from floodwatch.tables.layout import Label, Role
from floodwatch.tables.window_merge import merge_windows, unmergeable
from floodwatch.traffic.columns import LINK_COLUMNS

FILE = "__file__"


@dataclass(frozen=True)
class Batches:
    """Batches have the stored columns, and each row's file, line and index into `labels`."""

    dataset: Artifact
    merge_windows: bool

    @property
    def labels(self) -> list[Label]:
        distinct = {Label(**label) for label in self.dataset.record["labels"].values()}
        return sorted(distinct, key=lambda label: label.name)

    @property
    def parts(self) -> list[Artifact]:
        return [Artifact(self.dataset.store, name) for _, name in self.dataset.record["parts"]]

    @property
    def merged_parts(self) -> list[bool]:
        stored = [column.name for column in columns_in(self.dataset.record) if column.stored]
        possible = self.merge_windows and "Number" in stored
        return [possible and part.record["labelled_by_path"] for part in self.parts]

    @property
    def columns(self) -> list[Column]:
        columns = columns_in(self.dataset.record)
        lost = unmergeable([column.name for column in columns if column.stored])
        if not any(self.merged_parts):
            return columns
        reason = "cannot be merged into 100-packet windows without a column that is missing"
        return [
            Column(column.name, Role.IDENTIFIER, leak=reason) if column.name in lost else column
            for column in columns
        ]

    def read(self, names: Sequence[str] | None = None, threads: int = 1) -> Iterator[pa.Table]:
        stored = [column.name for column in self.columns if column.stored]
        wanted = [*dict.fromkeys(stored if names is None else names), LINE]
        order = [label.name for label in self.labels]
        labels = self.dataset.record["labels"]
        spellings = pa.array(list(labels))
        indices = pa.array([order.index(label["name"]) for label in labels.values()], pa.int16())
        for file, (part, merge) in enumerate(zip(self.parts, self.merged_parts, strict=True)):
            merged = [name for name in stored if merge and name in LINK_COLUMNS]
            tables = groups_of(part, [*wanted, *merged, LABEL], threads)
            for table in merge_windows(tables) if merge else tables:
                label = indices.take(pc.index_in(table[LABEL], spellings))
                table = table.select(wanted).append_column(LABEL, label)
                yield table.append_column(FILE, pa.array(np.full(len(table), file, np.int32)))

    def read_with_progress(
        self, description: str, names: Sequence[str] | None, threads: int
    ) -> Iterator[pa.Table]:
        total = self.dataset.record["rows_kept"]
        with progress_bar(description, total, "row", unit_scale=True) as bar:
            for table in read_ahead(self.read(names, threads)):
                yield table
                bar.update(len(table))
