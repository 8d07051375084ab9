"""What the text of a cell means: a number, a time, a category, or nothing."""

import re
import unicodedata
import warnings
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NO_LABEL = ("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A", "<NA>", "\\N")
MISSING = (*NO_LABEL, "-", "?", "None", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?")

_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?")  # noqa: RUF001
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: np.nan for sign in ("", "+", "-") for word in ("inf", "infinity", "∞", "nan")
}
# Cells that fail this are text for sure. It spares a million identifiers a look from Python each.
_MAYBE_NUMBER = (
    r"""[^\x00-\x7f]|^[\x00-\x20"]*([+-]?[\d.,' ]*(e[+-]?\d+)?|0x[0-9a-f]+|"""
    + "|".join(map(re.escape, (*MISSING, *_WORDS)))
    + r""")[\x00-\x20"]*$"""
)
_DATE = r"\d+[/-]\w+[/-]\d+|\d\d?\.\d\d?\.\d{4}\b|\d+:\d\d|.*[A-Za-z]{3},? .*\b(19|20)\d\d\b"
_SWAP_MARKS = str.maketrans(",.", ".,")


def tidy(text: str) -> str:
    """Text without the padding, Unicode form and trailing `.0` that saving it again may change."""
    text = unicodedata.normalize("NFC", text).strip().strip("\0")
    if len(text) > 1 and text[0] == text[-1] == '"':  # A space before a quote hides it from CSV.
        text = text[1:-1].strip()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def folded(text: str) -> str:
    """A key that is equal for two spellings of one name in a user's table."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(". ").split()) or text


def distinct_cells(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """A text column's distinct values, and each row's index among them."""
    encoded = column.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def is_numeric(column: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_null)
    return any(test(column.type) for test in kinds)


def to_numbers(column: pa.ChunkedArray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's value, NaN where it has none; and which cells are text that is no number."""
    if is_numeric(column):
        numbers = column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)
        return numbers.to_numpy(), np.zeros(len(column), bool)
    cells, index = distinct_cells(column)
    text = pc.utf8_trim_whitespace(cells)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    plain = pc.match_substring_regex(text, _PLAIN)
    values = pc.if_else(plain, text, None).cast(pa.float64()).to_numpy(False, writable=True)
    unreadable = ~plain.to_numpy(zero_copy_only=False)
    promising = pc.match_substring_regex(cells, _MAYBE_NUMBER, ignore_case=True)
    odd = np.flatnonzero(unreadable & promising.to_numpy(zero_copy_only=False))
    unreadable[odd] = False
    for position, cell in zip(odd, cells.take(odd).to_pylist(), strict=True):
        try:
            values[position] = _odd_number(cell, decimal)
        except (ValueError, OverflowError):
            unreadable[position] = True
    return values[index], unreadable[index]


def _odd_number(cell: str, decimal: str) -> float:
    text = unicodedata.normalize("NFKC", cell).strip().strip('"').strip().replace("−", "-")
    if text in MISSING:
        return np.nan
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(r"0[xX][0-9a-fA-F]+", text):
        return float(int(text, 16))
    if decimal == ",":
        text = text.translate(_SWAP_MARKS)
    if _GROUPED.fullmatch(text):
        text = re.sub(r"[^\d.+-]", "", text)
    if not re.fullmatch(_PLAIN, text):
        raise ValueError(cell)
    return float(text)


def to_categories(column: pa.ChunkedArray) -> pa.Array:
    cells, index = distinct_cells(column)
    names = (tidy(cell) for cell in cells.to_pylist())
    return pa.array([None if name in MISSING else name for name in names], pa.string()).take(index)


def to_seconds(column: pa.ChunkedArray, decimal: str, office_clock: bool = False) -> np.ndarray:
    """Times as seconds, from Unix times in any unit or from dates. NaN where there is none."""
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.string())
    seconds, is_text = to_numbers(column, decimal)
    if is_text.any():
        cells, index = distinct_cells(column)
        return np.where(is_text, parse_dates(cells.to_pylist(), office_clock)[index], seconds)
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        seconds = np.where(seconds > 1e11, seconds / 1000, seconds)
    return seconds


def parse_dates(cells: Iterable[str], office_clock: bool = False) -> np.ndarray:
    """Seconds since 1970. Dates such as 3/7/2017 are read day first, as the flow meters write."""
    import pandas as pd

    text = pd.Series([cell.strip() for cell in cells], dtype=object)
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    others = times.isna() & text.str.match(_DATE).astype(bool)
    seconds = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().copy()
    if others.any():
        with warnings.catch_warnings(action="ignore"):
            rest = pd.to_datetime(
                text[others],
                format="mixed",
                dayfirst=True,
                errors="coerce",
                utc=True,
            )
        seconds[others] = (rest - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    values = seconds.to_numpy(float)
    if office_clock:
        values = values + np.where(values % 86_400 < 8 * 3_600, 12 * 3_600, 0)
    return values


def as_text(cell: object) -> object:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
