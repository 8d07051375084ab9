"""The rows of an artifact, as Parquet. They are read and written a group at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from floodwatch.engine.store import Artifact
from floodwatch.tables.conversion import ROWS_FILE, open_writer

_GROUP_BYTES = 16 << 20


def groups_of(
    artifact: Artifact, names: Sequence[str] | None = None, threads: int = 1
) -> Iterator[pa.Table]:
    is_local = artifact.store.is_local
    # Arrow's own file spares a copy, and the GIL.
    with pa.OSFile(artifact.path_of(ROWS_FILE)) if is_local else artifact.open(ROWS_FILE) as stream:
        reader = pq.ParquetFile(stream, pre_buffer=not is_local)
        # By position, as Parquet takes a dot in a name for a path.
        stored = reader.schema_arrow.names
        wanted = None if names is None else [stored.index(name) for name in dict.fromkeys(names)]
        for group in range(reader.num_row_groups):
            yield reader.reader.read_row_group(group, wanted, use_threads=threads > 1)


def where(tables: Iterable[pa.Table], mask: np.ndarray) -> Iterator[pa.Table]:
    """The rows of a stream that `mask` marks."""
    start = 0
    for table in tables:
        rows = np.flatnonzero(mask[start : start + len(table)])
        yield table if len(rows) == len(table) else pc.take(table, rows, boundscheck=False)
        start += len(table)


def mask_of(rows: np.ndarray, total: int) -> np.ndarray:
    mask = np.zeros(total, bool)
    mask[rows] = True
    return mask


def load_rows(
    artifact: Artifact, names: Sequence[str] | None = None, mask: np.ndarray | None = None
) -> pa.Table:
    tables = groups_of(artifact, names)
    return pa.concat_tables(tables if mask is None else where(tables, mask))


def write_rows(folder: Path, tables: Iterable[pa.Table]) -> None:
    """Write tables as Parquet, joining small ones, as each row group has a fixed cost to read."""
    held: list[pa.Table] = []
    with ExitStack() as stack:
        writer, size = None, 0
        for table in tables:
            writer = writer or stack.enter_context(open_writer(folder, table.schema))
            if size > _GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held, size = [], 0
            held.append(table)
            size += table.get_total_buffer_size()
        if writer:
            writer.write_table(pa.concat_tables(held))
