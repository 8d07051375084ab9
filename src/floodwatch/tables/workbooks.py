"""A spreadsheet's sheets as CSV text, so that they are read as any other table is."""

import csv
import io
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook

__all__ = ["CalamineError", "sheet_as_csv", "sheet_names"]


def sheet_names(stream: IO[bytes]) -> list[str]:
    """Those that are not empty."""
    workbook = _opened(stream)
    names = workbook.sheet_names
    if len(names) == 1:
        return names  # Looking inside would read the whole sheet.
    return [
        name for name in names if workbook.get_sheet_by_name(name, load_merged_cells=False).height
    ]


def sheet_as_csv(stream: IO[bytes], name: str) -> IO[bytes]:
    text = io.StringIO()
    rows = _opened(stream).get_sheet_by_name(name, load_merged_cells=False).iter_rows()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return io.BytesIO(text.getvalue().encode())


def _opened(stream: IO[bytes]) -> CalamineWorkbook:
    stream.seek(0)
    return CalamineWorkbook.from_filelike(stream)
