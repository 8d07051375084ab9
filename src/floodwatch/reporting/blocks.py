"""What a page is made of. Sections say what to show; the template says how."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd


class Cell(NamedTuple):
    text: str
    value: float | None = None  # What a numeric column sorts by.
    deviation: float | None = None


@dataclass(frozen=True)
class Text:
    text: str
    style: str = ""  # "warning", "lead", "note" or "code".


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    note: str = ""


@dataclass(frozen=True)
class Figure:
    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    note: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list["Block"] = field(default_factory=list)
    folded: bool = False


Block = Text | Table | Figure | Section


def section(title: str, *blocks: Block | None, folded: bool = False) -> Section | None:
    """A section of the blocks that are not None, or None if all are."""
    present = [
        block for block in blocks if block and not (isinstance(block, Table) and not block.rows)
    ]
    return Section(title, present, folded) if present else None


def number(value: Any, form: str = ".3f") -> Cell:
    return Cell("–") if pd.isna(value) else Cell(_format(value, form), float(value))


def spread(values: Iterable[Any], form: str = ".3f") -> Cell:
    """Mean and sample deviation."""
    known = pd.Series(list(values), dtype="Float64").dropna()
    if len(known) < 2:
        return number(known.mean(), form)
    mean, deviation = float(known.mean()), float(known.std())
    return Cell(f"{_format(mean, form)} ± {_format(deviation, form)}", mean, deviation)


def _format(value: float, form: str) -> str:
    """`si` is three digits and a metric prefix; any other form is Python's."""
    if form != "si":
        return format(value, form)
    value = float(f"{value:.3g}")
    for scale, prefix in ((1e9, " G"), (1e6, " M"), (1e3, " k")):
        if abs(value) >= scale:
            return f"{value / scale:.3g}{prefix}"
    return f"{value:.3g}"
