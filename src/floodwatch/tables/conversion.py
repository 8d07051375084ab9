"""Convert one table file to typed Parquet, counting every row that is left out."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from floodwatch.errors import UserError, suggest
from floodwatch.tables.cells import (
    NO_LABEL,
    distinct_cells,
    folded,
    tidy,
    to_categories,
    to_numbers,
    to_seconds,
)
from floodwatch.tables.columns import LABEL, LINE, Column, Labelling
from floodwatch.tables.files import SourceFile
from floodwatch.tables.layout import Role
from floodwatch.tables.layouts import LAYOUTS
from floodwatch.tables.limits import MAX_CLASSES
from floodwatch.tables.reader import Block, is_row, read_blocks
from floodwatch.tables.shape import Shape

ROWS_FILE = "rows.parquet"
CUT_OFF = "cut-off last line"
_WRONG_WIDTH = "wrong number of cells"
_NOT_A_NUMBER = "not a number"
_NO_LABEL = "no label"
_UNKNOWN_LABEL = "unknown label"
_SAVED_REJECTS = 1_000
_EARLY_VERDICT_ROWS = 200_000  # With this many bad rows, the rest need not be read to judge.


class Reject(NamedTuple):
    line: int
    reason: str
    column: str = ""
    cell: str = ""
    text: str = ""


@dataclass
class _Converted:
    rows: dict[str, Any]
    lines: np.ndarray
    labels: Counter[str]
    missing: Counter[str]
    rejects: list[Reject]
    line_count: int
    unfinished: bool


@dataclass
class Tally:
    """What became of a file's rows."""

    labels: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    missing: Counter[str] = field(default_factory=Counter)  # Cells, by column.
    rejects: list[Reject] = field(default_factory=list)

    def check(self, file: SourceFile, max_bad_share: float) -> None:
        bad = self.dropped.total() - self.dropped[CUT_OFF]
        read = self.dropped.total() + self.labels.total()
        if bad <= math.ceil(max_bad_share * read):
            return
        first = Reject(*self.rejects[0])
        where = f", column {first.column}" if first.column else ""
        what = f"{first.cell!r} is {first.reason}" if first.cell else first.reason
        hint = (
            f" If the column is text, set data.roles.{first.column}=category; if the decimal mark "
            "is misread, set data.decimal."
            if first.reason == _NOT_A_NUMBER
            else ""
        )
        raise UserError(
            f"{file.name}, {_place(file, first.line)}{where}: {what}. {bad:,} of the {read:,} rows "
            f"read are unusable, which is over data.max_bad_share ({max_bad_share:.0%}). "
            f"Mend the file, or raise that setting.{hint}"
        )


@dataclass(frozen=True)
class Converter:
    file: SourceFile
    shape: Shape
    columns: tuple[Column, ...]
    labelling: Labelling

    def write(
        self, folder: Path, max_bad_share: float, threads: int, advance: Callable[[int], object]
    ) -> Tally:
        """Write the usable rows, with each one's label and line."""
        tally = Tally()
        schema = self._schema()
        first_line = self.shape.lines_before_rows + 1
        with open_writer(folder, schema) as writer:
            for block in self._blocks(threads, advance):
                if block.unfinished and self._is_cut_off(block, tally):
                    tally.dropped[CUT_OFF] += 1
                    tally.rejects.append(Reject(first_line, CUT_OFF))
                    continue
                self._count(block, first_line, tally)
                if tally.dropped.total() > _EARLY_VERDICT_ROWS:
                    tally.check(self.file, max_bad_share)
                writer.write_table(pa.table(block.rows | {LINE: block.lines + first_line}, schema))
                first_line += block.line_count
        return tally

    def _schema(self) -> pa.Schema:
        # A missing number is NaN, which is quicker to write and to read than a null.
        stored = [pa.field(c.name, _arrow_type(c), c.is_text) for c in self.columns if c.stored]
        return pa.schema([*stored, (LABEL, pa.string()), (LINE, pa.int64())])

    def _blocks(self, threads: int, advance: Callable[[int], object]) -> Iterator[_Converted]:
        stored = [column.name for column in self.columns if column.stored]
        names = dict.fromkeys([*stored, *self.labelling.columns])
        numeric = {column.name for column in self.columns if column.role == Role.FEATURE}
        numeric -= set(self.labelling.columns)
        return read_blocks(self.file, self.shape, names, numeric, self._convert, threads, advance)

    def _convert(self, block: Block) -> _Converted:
        labels, label_index, faults = self._labels(block.cells)
        rows: dict[str, Any] = {}
        for column in self.columns:
            if column.stored:
                rows[column.name] = self._values(column, block.cells[column.name], faults)
        gaps = {name: gap for name, values in rows.items() if (gap := _gaps(values)).any()}
        if self.labelling.fixed and len(gaps) == len(rows):
            # With no label to lack, an empty row shows only by its cells.
            for row in np.flatnonzero(np.all(list(gaps.values()), axis=0)).tolist():
                faults.setdefault(row, ("no values", "", ""))
        rows[LABEL] = pa.array(labels, pa.string()).take(label_index)
        lines = block.lines
        if faults:
            kept = np.delete(np.arange(len(lines)), list(faults))
            rows = {name: values.take(kept) for name, values in rows.items()}
            lines, label_index = lines[kept], label_index[kept]
            gaps = {name: gap[kept] for name, gap in gaps.items()}
        missing = Counter({name: int(gap.sum()) for name, gap in gaps.items()})
        counts: Counter[str] = Counter()
        for label, count in zip(labels, np.bincount(label_index).tolist(), strict=False):
            counts[label] += count
        rejects = self._rejects(block, faults)
        return _Converted(
            rows, lines, +counts, +missing, rejects, block.line_count, block.unfinished
        )

    def _values(
        self, column: Column, cells: pa.ChunkedArray, faults: dict[int, tuple[str, str, str]]
    ) -> pa.Array | np.ndarray:
        if column.is_text:
            return to_categories(cells)
        if column.role == Role.CLOCK:
            office_clock = bool(self.shape.layout and LAYOUTS[self.shape.layout].office_clock)
            values = to_seconds(cells, self.shape.decimal_of(column.name), office_clock)
        else:
            values, unreadable = to_numbers(cells, self.shape.decimal_of(column.name))
            if column.role == Role.FEATURE and unreadable.any():
                for row in np.flatnonzero(unreadable).tolist():
                    if row not in faults or faults[row][0] == _UNKNOWN_LABEL:
                        faults[row] = (_NOT_A_NUMBER, column.name, str(cells[row]))
        # Models see float32, where anything larger is infinite.
        with np.errstate(over="ignore"):
            narrow = values.astype(np.float32)
        values = narrow if _arrow_type(column) == pa.float32() else values
        infinite = np.isinf(narrow)
        return np.where(infinite, np.nan, values) if infinite.any() else values

    def _labels(
        self, cells: pa.Table
    ) -> tuple[list[str], np.ndarray, dict[int, tuple[str, str, str]]]:
        """The distinct labels, each row's index among them, and the rows that have none."""
        spellings: list[tuple[str, ...]] = [()]
        index = np.zeros(len(cells), np.int64)
        for name in self.labelling.columns:
            distinct, own_index = distinct_cells(cells[name])
            if len(distinct) > 4 * MAX_CLASSES and self.labelling.any_label:
                raise too_many_classes(self.file.name)
            texts = ["" if text in NO_LABEL else text for text in map(tidy, distinct.to_pylist())]
            if spellings == [()]:
                spellings, index = [(text,) for text in texts], own_index
            else:
                pairs, index = np.unique(
                    index * np.int64(len(texts)) + own_index, return_inverse=True
                )
                spellings = [
                    (*spellings[pair // len(texts)], texts[pair % len(texts)]) for pair in pairs
                ]
        labels = [self._label(spelling) for spelling in spellings]
        faults = {}
        for row in np.flatnonzero(np.array([not label for label in labels], bool)[index]).tolist():
            texts = list(spellings[index[row]])
            column = ", ".join(self.labelling.columns)
            unknown = (_UNKNOWN_LABEL, column, " ".join(texts))
            faults[row] = unknown if all(texts) else (_NO_LABEL, column, "")
        return labels, index, faults

    def _label(self, cells: Sequence[str]) -> str:
        """The unified spelling, or nothing for a label that is missing or unknown."""
        if self.labelling.fixed:
            return self.labelling.fixed
        layout = LAYOUTS.get(self.shape.layout or "")
        if layout and (known := layout.label_in(self.labelling.columns, cells)):
            return known.name
        usable = self.labelling.any_label and "\n" not in cells[0] and "\r" not in cells[0]
        return cells[0] if usable else ""

    def _rejects(self, block: Block, faults: dict[int, tuple[str, str, str]]) -> list[Reject]:
        """The unusable rows. Empty rows and repeated headers are not rows at all."""
        if not faults and not block.misfits:
            return []
        lines = block.text.splitlines()
        found = [
            # An unclosed quote swallows the lines below it, and each of them is a lost row.
            Reject(line + offset, _WRONG_WIDTH, text=text)
            for line, swallowed in block.misfits
            for offset, text in enumerate(swallowed.replace("\r", "\n").split("\n"))
        ]
        for row, fault in faults.items():
            line = int(block.lines[row])
            found.append(Reject(line, *fault, lines[line].decode() if line < len(lines) else "?"))
        return sorted(reject for reject in found if is_row(reject.text, self.shape))

    def _count(self, block: _Converted, first_line: int, tally: Tally) -> None:
        for reject in block.rejects:
            reject = reject._replace(line=reject.line + first_line, text=reject.text[:2_000])
            if reject.reason == _UNKNOWN_LABEL:
                raise self._unknown_label(reject)
            tally.dropped[reject.reason] += 1
            if len(tally.rejects) < _SAVED_REJECTS:
                tally.rejects.append(reject)
        tally.labels += block.labels
        tally.missing += block.missing
        if len(tally.labels) > 4 * MAX_CLASSES:  # Spellings are not unified yet.
            raise too_many_classes(self.file.name)

    def _unknown_label(self, reject: Reject) -> UserError:
        where = f"{self.file.name}, {_place(self.file, reject.line)}"
        if self.labelling.any_label:
            return UserError(f"{where}: the label runs over several lines. Is a quote left open?")
        layout = LAYOUTS[str(self.shape.layout)]
        names = dict.fromkeys(label.name for label in layout.labels.values())
        return UserError(
            f"{where}: {reject.cell[:80]!r} is not a label of {layout.name}. "
            f"{suggest(reject.cell, names)} To use labels of your own, set "
            f"data.label={self.labelling.columns[0]}."
        )

    def _is_cut_off(self, last: _Converted, tally: Tally) -> bool:
        """Whether a last line that has no line end stops short, also inside its last cell."""
        if last.rejects:
            return True
        if (
            last.labels
            and self.labelling.any_label
            and self.shape.names[-1] in self.labelling.columns
        ):
            label = folded(next(iter(last.labels)))
            seen = {folded(name) for name in tally.labels}
            return label not in seen and any(name.startswith(label) for name in seen)
        names = LAYOUTS[self.shape.layout].square_of if self.shape.layout else ()
        if last.labels and names and self.shape.names[-1] == names[0] and names[1] in last.rows:
            square, root = (np.nan_to_num(last.rows[name][0]) for name in names)
            return not math.isclose(square, root**2, rel_tol=0.01, abs_tol=0.01)
        return False


def open_writer(folder: Path, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        folder / ROWS_FILE,
        schema,
        compression="lz4",
        use_dictionary=[field.name for field in schema if field.type == pa.string()],
        write_statistics=False,
        write_batch_size=65_536,
    )


def too_many_classes(where: str) -> UserError:
    return UserError(
        f"{where} has over {MAX_CLASSES} different labels, which is the limit. "
        "Check that data.label names the column of classes."
    )


def _gaps(values: pa.Array | np.ndarray) -> np.ndarray:
    return np.isnan(values) if isinstance(values, np.ndarray) else values.is_null().to_numpy(False)


def _arrow_type(column: Column) -> pa.DataType:
    if column.is_text:
        return pa.string()
    # float32 would blur a clock, and the audit must be able to find one among inferred features.
    return pa.float64() if column.role == Role.CLOCK or not column.declared else pa.float32()


def _place(file: SourceFile, line: int) -> str:
    return f"row {line}" if file.is_parquet else f"line {line}"
