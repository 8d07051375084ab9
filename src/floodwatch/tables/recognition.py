"""Tell which published layout a header belongs to, and match its columns to the layout's."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from floodwatch.errors import UserError, suggest
from floodwatch.tables.cells import folded, tidy
from floodwatch.tables.layout import Layout, loose, spelling
from floodwatch.tables.layouts import LAYOUTS

OWN = "own"


def recognise(names: Sequence[str], chosen: str | None, file: str) -> Layout | None:
    """The layout that explains the most of these columns, if any explains enough."""
    if chosen == OWN:
        return None
    if chosen and chosen not in LAYOUTS:
        raise UserError(f"data.layout: {chosen!r} is unknown. {suggest(chosen, [*LAYOUTS, OWN])}")
    keys = {loose(name) for name in names} - {""}
    shared: dict[str, int] = {}
    for name in [chosen] if chosen else LAYOUTS:
        forms = _loose_forms(name)
        known = len(keys & frozenset().union(*forms))
        has_most_of_a_form = any(2 * len(keys & form) > len(form) for form in forms)
        is_a_selection = known >= 8 and known >= 0.8 * len(keys)
        if has_most_of_a_form or is_a_selection or (chosen and known >= 3):
            shared[name] = known
    best = [name for name, known in shared.items() if known == max(shared.values())]
    if len(best) > 1:
        raise UserError(
            f"{file} has only columns that {' and '.join(best)} share, where they mean different "
            f"things. Say which it is, with data.layout={best[0]} or data.layout={best[1]}."
        )
    return LAYOUTS[best[0]] if best else None


def recognise_row(cells: Sequence[str]) -> tuple[Layout, list[str]] | None:
    """For a file with no header: the layout whose row this is, and the columns' names."""
    for layout in LAYOUTS.values():
        form, spare = layout.headerless, len(cells) - len(layout.headerless)
        if not form or spare not in (0, 1, 2):
            continue
        for before in range(min(spare, 1) + 1):  # Saving it again may add an index column.
            names = [""] * before + list(form) + [""] * (spare - before)
            label = (tidy(cells[names.index(name)]) for name in layout.label_columns[0])
            if spelling(*label) in layout.labels:
                return layout, names
    return None


def canonical_names(names: Sequence[str], layout: Layout | None) -> list[str]:
    """A distinct name for each column: the layout's spelling where it has one."""
    result = [tidy(name) for name in names]
    taken: dict[int, str] = {}
    for known in layout.columns if layout else ():
        # Of `category` and a later `Category`, the exact spelling is the layout's.
        positions = [at for at, name in enumerate(result) if _same(name, known) and at not in taken]
        if positions:
            taken[next((at for at in positions if result[at] == known), positions[0])] = known
    used = set(taken.values())
    for position, name in enumerate(result):
        if position in taken:
            result[position] = taken[position]
            continue
        stem = unique = name or f"Unnamed: {position}"
        copy = 0
        while unique in used:
            copy += 1
            unique = f"{stem}.{copy}"
        used.add(unique)
        result[position] = unique
    return result


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name that a setting means, allowing for case, padding and punctuation."""
    choices = list(names)
    for key in (str, folded, lambda text: re.sub(r"[\W_]", "", folded(text))):
        for name in choices:
            if key(wanted) and key(name) == key(wanted):
                return name
    return None


_cached_loose = cache(loose)


def _same(name: str, known: str) -> bool:
    return _cached_loose(name) == _cached_loose(known)


@cache
def _loose_forms(layout: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(map(loose, form)) for form in LAYOUTS[layout].forms)
