"""Give each spelling of a label its class, its category, and whether it is benign."""

from collections import Counter
from collections.abc import Mapping

from floodwatch.errors import UserError, suggest
from floodwatch.tables.cells import folded
from floodwatch.tables.layout import Label, Layout, loose

_BENIGN_NAMES = {"benign", "benigntraffic", "normal", "normaltraffic", "legitimate", "noattack"}
_BENIGN_OF_TWO = {"0", "false", "no"}


def unify_labels(
    counts: Mapping[str, int], layout: Layout | None, benign: str | None
) -> dict[str, Label]:
    """The label of each spelling. Among spellings of one's own label, the commonest names it."""
    known = {label.name: label for label in layout.labels.values()} if layout else {}
    names: dict[str, str] = {}
    for text, _ in Counter(dict(sorted(counts.items()))).most_common():
        names.setdefault(folded(text), text)
        if "\\x" in text:
            raise UserError(
                f"The label {text} holds bytes that are not text in data.encoding. Set that to "
                "the file's encoding (often cp1252 on Windows), or save the file as UTF-8."
            )
    named_benign = _find_benign(benign, names, layout) if benign else None

    def label(name: str) -> Label:
        found = known.get(name) or Label(name, name, looks_benign(name, len(names)))
        return Label(name, found.category, name == named_benign) if benign else found

    return {text: label(names[folded(text)]) for text in counts}


def _find_benign(benign: str, names: Mapping[str, str], layout: Layout | None) -> str:
    alias = layout.labels.get(loose(benign)) if layout else None
    found = names.get(folded(benign)) or (alias and names.get(folded(alias.name)))
    if not found:
        raise UserError(
            f"data.benign: no row has the label {benign!r}. {suggest(benign, names.values())}"
        )
    return found


def looks_benign(name: str, class_count: int = 0) -> bool:
    return loose(name) in _BENIGN_NAMES or (class_count == 2 and folded(name) in _BENIGN_OF_TWO)
