"""What a dataset's declaration says: its columns' roles, its labels and its known leaks."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum


class Role(StrEnum):
    FEATURE = "feature"
    CATEGORY = "category"
    LABEL = "label"
    ADDRESS = "address"
    PORT = "port"
    CLOCK = "clock"
    IDENTIFIER = "identifier"


@dataclass(frozen=True)
class Label:
    name: str
    category: str
    benign: bool = False

    @property
    def ddos(self) -> bool:
        return loose(self.category).startswith("ddos")


@dataclass(frozen=True)
class Layout:
    name: str
    # Each published header, in order. A column is a feature unless `roles` says otherwise.
    forms: tuple[tuple[str, ...], ...]
    roles: Mapping[str, Role]
    # The columns that together spell a label; the first choice that a file has is used.
    label_columns: tuple[tuple[str, ...], ...]
    labels: Mapping[str, Label]  # By `spelling`.
    leaks: Mapping[str, str] = field(default_factory=dict)  # Column to reason.
    headerless: tuple[str, ...] = ()  # The form that is published with no header line.
    labelled_by_path: bool = False  # Some of its files have no label column.
    # Its times are day first, on a 12-hour clock with no AM or PM, and within office hours.
    office_clock: bool = False
    # A last column that is the square of another, which shows whether a last line is whole.
    square_of: tuple[str, ...] = ()

    @property
    def columns(self) -> dict[str, Role]:
        return {name: self.roles.get(name, Role.FEATURE) for form in self.forms for name in form}

    def label_in(self, columns: tuple[str, ...], cells: Sequence[str]) -> Label | None:
        """The label that these columns' cells spell, if it is one of the layout's."""
        key = spelling(*cells)
        # 0 and 1 mean benign and attack in the flag column only; elsewhere they are someone's codes.
        is_code = key.isdigit() and columns != self.label_columns[-1]
        if columns not in self.label_columns or is_code or (any(cells) and not key):
            return None
        return self.labels.get(key)


def loose(text: str) -> str:
    """Letters and digits only, so that case, padding, punctuation and stray bytes do not count."""
    text = re.sub(r"\\x[0-9a-f]{2}", "", text)
    # Full-width letters are letters; any other non-ASCII character in these names is damage.
    wide = re.sub("[\uff01-\uff5e]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return re.sub(r"[^a-z0-9]", "", wide.lower())


def spelling(*cells: str) -> str:
    """The key under which a layout lists the label that these cells spell."""
    return "|".join(loose(cell) for cell in cells)


def with_role(role: Role, names: str) -> dict[str, Role]:
    return dict.fromkeys(header(names), role)


def header(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(","))


def by_name(labels: Iterable[Label]) -> dict[str, Label]:
    return {spelling(label.name): label for label in labels}


def flag_labels(benign: Label) -> dict[str, Label]:
    """The labels of a file whose only label column is a 0 or 1 flag."""
    return {"0": benign, "1": Label("Attack", "Attack")}
