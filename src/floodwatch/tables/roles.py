"""Infer the roles of the columns in a table of one's own, from a pass over all its rows."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from floodwatch.tables.cells import distinct_cells, is_numeric, parse_dates, to_numbers
from floodwatch.tables.columns import Column
from floodwatch.tables.files import SourceFile
from floodwatch.tables.layout import Role, loose
from floodwatch.tables.reader import Block, read_blocks
from floodwatch.tables.shape import Shape

_EXAMPLES = 200
_SIDE = "(s|d|ds|src|dst|dest|source|destination|orig|resp|local|remote|client|server)"
_BY_NAME = {
    Role.PORT: re.compile(rf"(l4|tcp|udp|id)?({_SIDE}?port(number|no)?{_SIDE}?|origp|respp)"),
    Role.ADDRESS: re.compile(
        rf"(ipv[46]|id)?({_SIDE}(ip|mac|ipaddr|addr|ipaddress|address|host)|(ip|mac){_SIDE}?)"
    ),
    Role.CLOCK: re.compile(r"timestamp|ts|date|datetime|stime|ltime|(flow|frame)?(start|end)time"),
    Role.IDENTIFIER: re.compile(r"(flow|row|record|session|pkseq|u|uu)?id|index|seq|unnamed\d+"),
}
_DRESSED_NUMBER = re.compile(r"\W{0,3}\d[\d.,]*\s*\D{0,5}")
_ADDRESS = re.compile(
    r"\d{1,3}(\.\d{1,3}){3}(:\d+)?|([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|[0-9a-f:]*::[0-9a-f:]*"
    r"|([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}",
    re.IGNORECASE,
)


@dataclass
class Profile:
    """What a column holds."""

    numbers: int = 0
    texts: int = 0
    least: float | None = None
    greatest: float | None = None
    distinct_texts: int = 0  # Summed over blocks, so an upper bound.
    examples: list[str] = field(default_factory=list)

    def add(self, other: "Profile") -> None:
        self.numbers += other.numbers
        self.texts += other.texts
        self.distinct_texts += other.distinct_texts
        ends = [end for column in (self, other) for end in (column.least, column.greatest)]
        if known := [end for end in ends if end is not None]:
            self.least, self.greatest = min(known), max(known)
        self.examples = list(dict.fromkeys(self.examples + other.examples))[:_EXAMPLES]


def profile_columns(
    file: SourceFile, shape: Shape, threads: int = 1, advance: Callable[[int], object] = int
) -> list[Profile]:
    def digest(block: Block) -> list[Profile]:
        columns = zip(shape.names, block.cells.columns, strict=True)
        return [_profile(name, column, shape.decimal_of(name)) for name, column in columns]

    totals = [Profile() for _ in shape.names]
    for profiles in read_blocks(file, shape, shape.names, shape.names, digest, threads, advance):
        for total, profile in zip(totals, profiles, strict=True):
            total.add(profile)
    return totals


def _profile(name: str, column: pa.ChunkedArray, decimal: str) -> Profile:
    if pa.types.is_nested(column.type):
        return Profile(texts=len(column), distinct_texts=len(column))
    values, is_text = to_numbers(column, decimal)
    known = values[np.isfinite(values)]
    profile = Profile(numbers=len(known))
    if len(known):
        profile.least, profile.greatest = float(known.min()), float(known.max())
    if not is_numeric(column):
        cells, index = distinct_cells(column)
        is_text &= pc.not_equal(pc.utf8_trim_whitespace(cells), name).to_numpy(False)[index]
        distinct = np.unique(index[is_text])
        profile.texts, profile.distinct_texts = int(is_text.sum()), len(distinct)
        profile.examples = [cell.strip() for cell in cells.take(distinct[:_EXAMPLES]).to_pylist()]
    return profile


def infer_column(name: str, profile: Profile) -> Column:
    role = _infer_role(name, profile)
    numbered = role == Role.IDENTIFIER and profile.numbers > 20 * profile.texts
    return Column(name, role, declared=False, numbered=numbered)


def _infer_role(name: str, profile: Profile) -> Role:
    key = loose(name) if name.isascii() else ""
    for role, pattern in _BY_NAME.items():
        if pattern.fullmatch(key):
            return role
    # A little text among numbers makes bad rows; it does not make the numbers a category.
    if profile.texts <= max(0.05 * profile.numbers, min(2, profile.numbers / 4)):
        return Role.CLOCK if _holds_unix_times(profile) else Role.FEATURE
    if _mostly(_ADDRESS.fullmatch(cell) for cell in profile.examples):
        return Role.ADDRESS
    if _mostly(np.isfinite(parse_dates(profile.examples))):
        return Role.CLOCK
    if _holds_damaged_numbers(profile):
        return Role.FEATURE  # Its bad cells then stop the run, where as text they would mislead.
    if profile.distinct_texts > max(50, (profile.texts + profile.numbers) / 2):
        return Role.IDENTIFIER
    return Role.CATEGORY


def _holds_damaged_numbers(profile: Profile) -> bool:
    """Such as 5.864.748, (12) or 12 ms; or measurements with many notes among them."""
    if len(profile.examples) > 20 and _mostly(map(_DRESSED_NUMBER.fullmatch, profile.examples)):
        return True
    return (
        profile.numbers > profile.texts and (profile.greatest or 0) - (profile.least or 0) > 1_000
    )


def _holds_unix_times(profile: Profile) -> bool:
    """Every value is a moment of this century, and all lie within about three years."""
    low, high = profile.least or 0, profile.greatest or 0
    return any(
        0.95e9 < low / unit < high / unit < min(low / unit + 1e8, 4e9)
        for unit in (1, 1e3, 1e6, 1e9)
    )


def _mostly(tests: Iterable[object]) -> bool:
    results = [bool(test) for test in tests]
    return bool(results) and sum(results) >= 0.9 * len(results)
