"""Decide what each column of a file is, and where its labels come from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from floodwatch.config.schema import Data
from floodwatch.errors import UserError, name_some, suggest
from floodwatch.tables.files import SourceFile
from floodwatch.tables.layout import Layout, Role, spelling
from floodwatch.tables.layouts import LAYOUTS
from floodwatch.tables.recognition import find_name
from floodwatch.tables.shape import Shape

# The two columns that ingest adds to every table.
LABEL, LINE = "__label__", "__line__"


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    declared: bool = True  # By a layout or the user. The audit never excludes a declared feature.
    leak: str | None = None  # Why it gives the label away, if it is known to.
    # An identifier made of numbers. It is stored, as it may give the order of a shuffled table.
    numbered: bool = False

    @property
    def stored(self) -> bool:
        return self.numbered or self.role not in (Role.LABEL, Role.IDENTIFIER)

    @property
    def is_text(self) -> bool:
        return self.role in (Role.CATEGORY, Role.ADDRESS)

    def is_input(self, keep_leaks: bool) -> bool:
        """Whether a model may see it."""
        if self.role == Role.PORT or self.leak:
            return keep_leaks and self.stored
        return self.role in (Role.FEATURE, Role.CATEGORY)

    @property
    def exclusion(self) -> str:
        """Why a model does not see it."""
        return self.leak or _EXCLUSIONS[self.role]


_EXCLUSIONS = {
    Role.LABEL: "is a label",
    Role.ADDRESS: "is an address: it names hosts, and not what they do",
    Role.PORT: "is a port: in a testbed it names the tool or the victim",
    Role.CLOCK: "is a clock: it tells when a class was captured",
    Role.IDENTIFIER: "is an identifier",
}


@dataclass(frozen=True)
class Labelling:
    columns: tuple[str, ...]
    fixed: str | None = None  # For a file that is labelled by its folder or name.
    any_label: bool = False  # The user named the column, so its labels need not be a layout's.


def columns_of(shape: Shape, data: Data, inferred: Mapping[str, Column]) -> tuple[Column, ...]:
    """Every column, in the layout's order if there is one. `inferred` serves an own table."""
    layout = LAYOUTS[shape.layout] if shape.layout else None
    declared = {find_name(name, shape.names): Role(role) for name, role in data.roles.items()}
    if data.label:
        declared[find_name(data.label, shape.names)] = Role.LABEL
    known = layout.columns if layout else {}

    def column(name: str) -> Column:
        if name in declared:
            return Column(name, declared[name])
        if layout is None:
            return inferred[name]
        if name in known:
            return Column(name, known[name], leak=layout.leaks.get(name))
        return Column(name, Role.IDENTIFIER, False, f"is not a column of {layout.name}")

    ordered = [name for name in known if name in shape.names]
    return tuple(map(column, dict.fromkeys([*ordered, *shape.names])))


def labelling_of(file: SourceFile, shape: Shape, data: Data) -> Labelling:
    if data.label:
        name = find_name(data.label, shape.names)
        if name is None:
            raise UserError(
                f"data.label: {file.name} has no column {data.label!r}. "
                + suggest(data.label, shape.names)
            )
        return Labelling((name,), any_label=True)
    layout = LAYOUTS[str(shape.layout)]
    for names in layout.label_columns:
        if set(names) <= set(shape.names):
            return Labelling(names)
    if layout.labelled_by_path and (label := _label_from_path(file, layout)):
        return Labelling((), fixed=label)
    by_path = ", or put it in a folder named after its class" if layout.labelled_by_path else ""
    raise UserError(
        f"{file.name} is a {layout.name} table with no label column "
        f"({name_some(layout.label_columns[0])}). Name one with data.label=COLUMN{by_path}."
    )


def _label_from_path(file: SourceFile, layout: Layout) -> str | None:
    stem = re.sub(r"\d*( ?\(\d+\))?\..*", "", file.location.name)
    for name in (file.location.parent.name, stem):
        if label := layout.labels.get(spelling(name)):
            return label.name
    return None
