"""Stream any table file as blocks of cells, several blocks at a time."""

import csv
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from floodwatch.errors import UserError
from floodwatch.streams import in_order, read_ahead
from floodwatch.tables.cells import MISSING, folded
from floodwatch.tables.files import SourceFile
from floodwatch.tables.layout import loose
from floodwatch.tables.limits import MAX_LINE_BYTES, UNPACK_ADVICE, unpacks_too_far
from floodwatch.tables.quoting import row_ends, without_spaces_before_quotes
from floodwatch.tables.shape import LINE_END, Shape, check_line_lengths

Result = TypeVar("Result")
_BLOCK_BYTES = 8 << 20
_PIECE_BYTES_PER_COLUMN = 8 << 10
_BLOCK_CELLS = 2_000_000
_MOST_THREADS = 6  # Each holds a few blocks, and more would outrun the disk.


@dataclass
class Block:
    """Consecutive lines of a file. Line numbers count from 0 within the block."""

    cells: pa.Table
    lines: np.ndarray  # Of each row of `cells`.
    line_count: int
    text: bytes | bytearray = b""
    misfits: list[tuple[int, str]] = field(default_factory=list)  # Lines of the wrong width.
    unfinished: bool = False  # The file ends here, with no line end.


def read_blocks(
    file: SourceFile,
    shape: Shape,
    names: Collection[str],
    numeric: Collection[str],
    digest: Callable[[Block], Result],
    threads: int = 1,
    advance: Callable[[int], object] = int,
) -> Iterator[Result]:
    """`digest` of each block of the named columns, in order.

    A numeric column is float64 where every cell in the block is a plain number, and else text.
    """
    threads = min(threads, _MOST_THREADS)
    if file.is_parquet:
        return in_order(digest, _parquet_blocks(file, shape, names, advance), threads)
    numeric = set(numeric) - set(shape.with_other_decimal)
    parse = partial(_parse, shape=shape, names=list(names), numeric=numeric)
    return in_order(lambda text: digest(parse(text)), _text_blocks(file, shape, advance), threads)


def is_row(line: str, shape: Shape) -> bool:
    """Empty lines and repeated headers are not."""
    if not line.strip(f' \t"\x1a\0{shape.delimiter}'):
        return False
    cells = next(
        csv.reader(line.splitlines()[:1], delimiter=shape.delimiter, skipinitialspace=True)
    )
    names = {loose(name) or folded(name) for name in shape.names}
    return 2 * len({loose(cell) or folded(cell) for cell in cells} & names) <= len(cells)


def _parquet_blocks(
    file: SourceFile, shape: Shape, names: Collection[str], advance: Callable[[int], object]
) -> Iterator[Block]:
    with file.open() as (stream, _):
        table = pq.ParquetFile(stream)
        rows = table.metadata.num_rows
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        unpacked = max(rows * len(shape.names), sum(group.total_byte_size for group in groups))
        if unpacks_too_far(unpacked, file.size):
            raise UserError(f"{file.name} {UNPACK_ADVICE}")
        for batch in table.iter_batches(_BLOCK_CELLS // len(shape.names)):
            cells = pa.Table.from_batches([batch]).rename_columns(shape.names).select(list(names))
            advance(file.size * len(cells) // rows)
            yield Block(cells, np.arange(len(cells)), len(cells))


def _text_blocks(
    file: SourceFile, shape: Shape, advance: Callable[[int], object]
) -> Iterator[bytearray]:
    rest = None
    for chunk in read_ahead(file.chunks(_BLOCK_BYTES, shape.encoding, advance), 1):
        text = bytearray(_below_header(chunk, shape)) if rest is None else rest + chunk
        check_line_lengths(text, file)
        end = _last_row_end(text, shape.delimiter)
        rest = text[end:]
        del text[end:]  # Unlike a slice, this copies nothing.
        if text:
            yield text
    if rest:
        yield rest


def _below_header(text: bytes, shape: Shape) -> bytes:
    ends = [found.end() for found in islice(LINE_END.finditer(text), shape.lines_before_rows)]
    if len(ends) < shape.lines_before_rows:
        return b""
    return text[ends[-1] :] if ends else text.removeprefix("\ufeff".encode())


def _last_row_end(text: bytearray, delimiter: str) -> int:
    """Just past the last line end that is not inside a quoted cell."""
    last = text.rfind(b"\n" if b"\n" in text else b"\r") + 1
    if b'"' not in text:
        return last
    ends, _ = row_ends(text, delimiter)
    # A last carriage return may be half of a line end.
    end = int(ends[ends <= last].max(initial=0))
    return end if last - end <= MAX_LINE_BYTES else last  # So long a cell is a quote left open.


def _parse(text: bytearray, shape: Shape, names: list[str], numeric: Collection[str]) -> Block:
    misfits: list[tuple[int, str]] = []

    def set_aside(row: Any) -> str:
        misfits.append((row.number - 1, row.text))
        return "skip"

    def read(as_numbers: Collection[str]) -> pa.Table:
        misfits.clear()
        # Numbers are parsed in pieces that stay in the cache. A longer line takes the second try.
        piece = _PIECE_BYTES_PER_COLUMN * len(shape.names) if as_numbers else len(text) + 16
        return pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=shape.names, use_threads=False, block_size=piece),
            pyarrow.csv.ParseOptions(
                delimiter=shape.delimiter,
                quote_char=quoted and '"',
                newlines_in_values=quoted,
                ignore_empty_lines=False,  # So that rows and lines can be matched.
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=names,
                column_types={
                    name: pa.float64() if name in as_numbers else pa.string() for name in names
                },
                null_values=MISSING,
                decimal_point=shape.decimal,
                check_utf8=False,
            ),
        )

    quoted = b'"' in text
    if quoted:
        text = without_spaces_before_quotes(text, shape.delimiter)
    try:
        cells = read(numeric)
    except pa.ArrowInvalid:
        cells = read(())  # Some cell is not a plain number, so each is looked at.
    starts = np.arange(len(cells) + len(misfits) + 1)
    if quoted and max(text.count(b"\n"), text.count(b"\r")) >= len(starts):
        # Quoted cells hold line breaks, so rows and lines differ.
        lines_before, line_count = row_ends(text, shape.delimiter)[1], len(text.splitlines())
        starts = np.r_[0, lines_before, np.full(len(starts), line_count)][: len(starts)]
    lines = np.delete(starts[:-1], [row for row, _ in misfits])
    misfits = [(int(starts[row]), line) for row, line in misfits]
    return Block(cells, lines, int(starts[-1]), text, misfits, not text.endswith((b"\n", b"\r")))
