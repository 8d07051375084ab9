"""The six tasks: which class, if any, each gives to a label."""

from collections.abc import Callable, Collection

from floodwatch.errors import UserError, name_some
from floodwatch.tables.layout import Label
from floodwatch.tables.layouts.ciciot2023 import TEN_DDOS_TYPES

_BENIGN, _OTHER = "Benign", "Other"


def _binary(label: Label) -> str:
    return _BENIGN if label.benign else "Attack"


def _ddos3(label: Label) -> str:
    if label.benign:
        return _BENIGN
    return "DDoS" if label.ddos else _OTHER


def _ddos12(label: Label) -> str:
    if label.benign:
        return _BENIGN
    return label.name if label.name in TEN_DDOS_TYPES else _OTHER


TASKS: dict[str, Callable[[Label], str | None]] = {
    "binary": _binary,
    "ddos3": _ddos3,
    "ddos12": _ddos12,
    "ddos_types": lambda label: label.name if label.ddos else None,
    "category": lambda label: label.category,
    "all": lambda label: label.name,
}


def check_task(task: str, labels: Collection[Label], dataset: str) -> None:
    """Refuse a task for which the data lacks classes, and name those that it can supply."""
    lack = _lack(task, labels)
    if lack is None:
        return
    possible = [other for other in TASKS if _lack(other, labels) is None]
    advice = f"Tasks that it can supply: {', '.join(possible)}." if possible else "Add more data."
    if "benign" in lack:
        advice += " If one of its labels means benign, name it with data.benign."
    names = name_some(sorted(label.name for label in labels))
    raise UserError(f"task={task} needs {lack}, and {dataset} has only {names}. {advice}")


def _lack(task: str, labels: Collection[Label]) -> str | None:
    if task in ("binary", "ddos3", "ddos12") and not any(label.benign for label in labels):
        return "benign rows"
    if task == "ddos3" and not any(label.ddos for label in labels):
        return "DDoS rows"
    if task == "ddos12" and not any(label.name in TEN_DDOS_TYPES for label in labels):
        return "CICIoT2023's DDoS types"
    if len({TASKS[task](label) for label in labels} - {None}) < 2:
        return "two DDoS types or more" if task == "ddos_types" else "two classes or more"
    return None
