"""Look at the top of a file for how it is written: separator, header, layout and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, product

import pyarrow.parquet as pq

from floodwatch.config.schema import Data
from floodwatch.errors import UserError, name_some, suggest
from floodwatch.tables.cells import tidy
from floodwatch.tables.files import SourceFile
from floodwatch.tables.layout import Layout
from floodwatch.tables.layouts import LAYOUTS
from floodwatch.tables.limits import MAX_COLUMNS, MAX_LINE_BYTES
from floodwatch.tables.recognition import canonical_names, find_name, recognise, recognise_row

LINE_END = re.compile(rb"\r\n|\r|\n")
_DELIMITERS = ",;\t| "
_TITLE_LINES = 50  # A header is looked for this far down.
_SAMPLE_LINES = 500
_MARKS = {"point": ".", "comma": ","}
_OTHER_MARK = {".": ",", ",": "."}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_MARKED = re.compile(r"[+-]?(?:\d*|\d{1,3}(?:[.,\s]\d{3})+)([.,])\d+([eE].?\d+)?")
_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}")


@dataclass(frozen=True)
class Shape:
    layout: str | None  # None for a table of one's own.
    names: tuple[str, ...]
    delimiter: str = ","
    decimal: str = "."
    with_other_decimal: tuple[str, ...] = ()
    encoding: str = "utf-8"
    lines_before_rows: int = 0

    def decimal_of(self, name: str) -> str:
        return _OTHER_MARK[self.decimal] if name in self.with_other_decimal else self.decimal


class UnknownTableError(UserError):
    """The file is neither in a known layout, nor has it the label column that was named."""

    def __init__(self, message: str, width: int) -> None:
        super().__init__(message)
        self.width = width


def read_shape(file: SourceFile, data: Data) -> Shape:
    if file.is_parquet:
        with file.open() as (stream, _):
            names = pq.read_schema(stream).names
        _check_width(len(names), file)
        layout = recognise(names, data.layout, file.name)
        if not (layout or (data.label and find_name(data.label, names))):
            raise _unknown(file, names, data)
        decimal = _MARKS[data.decimal or "point"]
        return Shape(_name(layout), tuple(canonical_names(names, layout)), decimal=decimal)
    lines = _top_lines(file, data.encoding)
    layout, names, delimiter, first_row = _find_header(lines, file, data)
    rows = [_split(line, delimiter) for line in lines[first_row : first_row + _SAMPLE_LINES]]
    rows = [row for row in rows if any(row)]
    names = _align(names, rows)
    unique = tuple(canonical_names(names, layout))
    decimal = _MARKS[data.decimal] if data.decimal else _decimal_mark(rows, delimiter, file)
    # A spreadsheet rewrites the columns that it took for numbers, and leaves the others alone.
    columns = zip(
        unique, zip(*(row for row in rows if len(row) == len(unique)), strict=True), strict=False
    )
    other = _OTHER_MARK[decimal]
    exceptions = tuple(
        name
        for name, cells in columns
        if not data.decimal and other in "".join(cells) and _mark_shown(set(cells[:200])) == other
    )
    return Shape(_name(layout), unique, delimiter, decimal, exceptions, data.encoding, first_row)


def check_line_lengths(text: bytes | bytearray, file: SourceFile) -> None:
    position = 0
    while len(text) - position > MAX_LINE_BYTES:
        end = position + MAX_LINE_BYTES + 1
        found = text.rfind(b"\n", position, end)
        found = found if found >= 0 else text.rfind(b"\r", position, end)
        if found < 0:
            raise UserError(
                f"{file.name} has a line of over {MAX_LINE_BYTES:,} bytes, which is the limit. "
                "Check that it is a CSV file."
            )
        position = found + 1


def _name(layout: Layout | None) -> str | None:
    return layout.name if layout else None


def _top_lines(file: SourceFile, encoding: str) -> list[str]:
    with closing(file.chunks(MAX_LINE_BYTES + 2, encoding)) as chunks:  # type: ignore[type-var]
        top = next(chunks, b"")
    if top.startswith(b"PK\x03\x04"):
        raise UserError(f"{file.name} is a workbook or a zip. End its name in .xlsx or .zip.")
    if top[:400].count(0) > len(top[:400]) // 8:
        raise UserError(
            f"{file.name} is not {encoding} text. If it was saved as Unicode (UTF-16), set "
            "data.encoding=utf-16; otherwise give a CSV or Parquet file."
        )
    check_line_lengths(top, file)
    lines = [line.decode().lstrip("\ufeff") for line in top.splitlines()[:_SAMPLE_LINES]]
    if not any(line.strip() for line in lines):
        raise UserError(f"{file.name} is empty. Download or save it again.")
    return lines[:-1] if len(top) > MAX_LINE_BYTES and len(lines) > 1 else lines


def _split(line: str, delimiter: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES + 2))
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " "), [])


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return widths.most_common(1)[0][0] if widths else 0


def _find_header(
    lines: list[str], file: SourceFile, data: Data
) -> tuple[Layout | None, list[str], str, int]:
    """The layout, the names as written, the delimiter, and the index of the first row's line."""
    top = {
        mark: [_split(line, mark) for line in lines[: _TITLE_LINES + 20]] for mark in _DELIMITERS
    }
    likeliest = max(_DELIMITERS[:-1], key=lambda mark: _usual_width(top[mark]))
    width = _usual_width(top[likeliest])
    _check_width(width, file)
    for index, mark in product(range(min(len(lines), _TITLE_LINES)), _DELIMITERS):
        cells = top[mark][index]
        below = _usual_width(top[mark][index + 1 :]) or len(cells)
        # A title has fewer cells than the rows below it, or is padded with empty ones.
        if len(cells) < 2 or len(cells) > MAX_COLUMNS or 2 * sum(map(bool, cells)) <= below:
            continue
        if layout := recognise(cells, data.layout, file.name):
            return layout, cells, mark, index + 1
        fits = abs(len(cells) - below) <= 1 and below > 1 and (mark != " " or width == 1)
        if data.label and fits and find_name(data.label, map(tidy, cells)):
            return None, cells, mark, index + 1
        if found := recognise_row(cells):
            return *found, mark, index
    raise _unknown(file, next(row for row in top[likeliest] if len(row) == width), data)


def _align(names: list[str], rows: list[list[str]]) -> list[str]:
    """Match the header to rows that have one cell more or less."""
    width = _usual_width(rows)
    if width == len(names) + 1:
        ends_in_separator = not any(row[-1] for row in rows if len(row) == width)
        return [*names, ""] if ends_in_separator else ["", *names]  # R leaves row names unnamed.
    return names[:-1] if width == len(names) - 1 and not names[-1] else names


def _decimal_mark(rows: list[list[str]], delimiter: str, file: SourceFile) -> str:
    cells = {cell.strip() for cell in set(chain(*rows)) if "," in cell or "." in cell}
    if mark := _mark_shown(cells):
        return mark
    # A mark that occurs twice in a number groups thousands, so the decimal mark is the other one.
    marked = (
        found for cell in cells if (found := _MARKED.fullmatch(cell)) and not _ADDRESS.match(cell)
    )
    if groups := Counter(found[1] for found in marked if found[0].count(found[1]) > 1):
        return "," if groups["."] > groups[","] else "."
    unclear = {found[1]: cell for cell in sorted(cells) if (found := _EITHER.fullmatch(cell))}
    if example := unclear.get(",") or (unclear.get(".") if delimiter == ";" else None):
        raise UserError(
            f"{file.name}: the mark in {example} may be a decimal mark or may group thousands. "
            "Say which is the decimal mark, with data.decimal=point or data.decimal=comma."
        )
    return "."


def _mark_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark of most of the cells that can be read in one way only."""
    marks = Counter[str]()
    for cell in map(str.strip, cells):
        found = _MARKED.fullmatch(cell)
        if found and cell.count(found[1]) == 1 and not _EITHER.fullmatch(cell):
            marks[found[1]] += 1
    return ("," if marks[","] > marks["."] else ".") if marks else None


def _check_width(width: int, file: SourceFile) -> None:
    if width > MAX_COLUMNS:
        raise UserError(f"{file.name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def _unknown(file: SourceFile, names: list[str], data: Data) -> UnknownTableError:
    shown = [tidy(name)[:40] for name in names]
    if data.label:
        message = f"data.label: {file.name} has no column {data.label!r}. "
        message += suggest(data.label, shown)
        if any("\\x" in name for name in shown):
            message += f" Its header is not {data.encoding} text: set data.encoding, as in cp1252."
    else:
        message = (
            f"{file.name} is in no known layout ({', '.join(LAYOUTS)}). Its columns are "
            f"{name_some(shown)}. For a table of your own, name its label with data.label=COLUMN."
        )
    return UnknownTableError(message, len(names))
