"""Whether a result of other code or libraries was made from the same data and settings.

Its key cannot tell, as that covers the code. So this goes by what its records say, and by its rows.
A setting that a record does not hold is taken to be the same.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from floodwatch.config.schema import Settings, Split
from floodwatch.engine.store import Artifact, Record, Step
from floodwatch.ml.repeats import row_hashes
from floodwatch.study.data.batches import Batches
from floodwatch.study.data.captures import CAPTURES_BY
from floodwatch.study.data.folds import SplitTable
from floodwatch.study.data.stored_rows import groups_of, load_rows, where
from floodwatch.study.data.tables import OVER_THE_CAP
from floodwatch.study.planning.choices import Choice
from floodwatch.study.planning.steps import balance_step, planned_trial_step, selection_step
from floodwatch.tables.columns import LINE

_SHARE_SLACK = 0.02  # Groups and small classes move a part's share of the rows a little.


def is_same_table(stored: Artifact, table: Artifact, leaks_kept: bool) -> bool:
    """Whether it is this table, but for code, and for keeping the leaks or not."""
    old, new = stored.record, table.record
    if old["about"] != new["about"] | {"leaks_kept": leaks_kept}:
        return False
    if stored == table:
        return True
    options = dict(new.get("options", {}))
    if leaks_kept != new["about"]["leaks_kept"]:
        options.pop("merge_windows", None)  # Keeping the leaks turns it off.
    if not _agrees(old.get("options") or _options_of_first_release(old, new), options):
        return False
    return _is_same_data(stored.linked("dataset"), table.linked("dataset"))


def has_same_settings(
    trial: Artifact, fold: SplitTable, audit: Artifact, choice: Choice, settings: Settings
) -> bool:
    """Whether it was made with the settings that this fold and choice have now."""
    selection, step = trial.linked("selection"), planned_trial_step(audit, choice, settings)
    stored_audit = selection.linked("audit")
    stored_fold = stored_audit.linked("fold")
    pairs = (
        (stored_fold, fold),
        (selection, selection_step(audit, choice, settings)),
        (trial.linked("balance"), balance_step(audit, choice, settings)),
        (trial, step),
    )
    return (
        _agrees(trial.record["settings"], asdict(step.settings))
        and all(_agrees(old.record.get("options", {}), new.options()) for old, new in pairs)
        and ("probe" in stored_audit.record) == settings.features.audit
        and ("options" in stored_fold.record or _rows_fit(trial, fold.split))
    )


def _agrees(recorded: Any, wanted: Any) -> bool:
    """Settings that only one side knows were added or dropped between the two versions."""
    if isinstance(recorded, Mapping) and isinstance(wanted, Mapping):
        # These hold names that the user chose, so each of them counts.
        whole = {"thin", "arguments"}
        return all(
            recorded[key] == wanted[key] if key in whole else _agrees(recorded[key], wanted[key])
            for key in recorded.keys() & wanted.keys()
        )
    return bool(recorded == wanted)


def _options_of_first_release(old: Record, new: Record) -> Record:
    """Version 0.1 stored no options, but a table's counts show some of them."""
    options: Record = {"merge_windows": old["merged_windows"]}
    if old["rows_left_out"][OVER_THE_CAP]:
        options["max_rows"] = old["rows"] + old["unseen_rows"]
    elif (new.get("options", {}).get("max_rows") or np.inf) < old["rows"] + old["unseen_rows"]:
        options["max_rows"] = None
    if bool(old["unseen_rows"]) != bool(new["unseen_rows"]):
        options["unseen_attacks"] = None  # Which ones is not known, but they are not today's.
    return options


def _rows_fit(trial: Artifact, split: Split) -> bool:
    """Whether a trial of version 0.1 has the rows that this split gives."""
    if "rows" not in trial.record or split.method == "file":
        return True
    rows, total = trial.record["rows"], trial.linked("table").record["rows"]
    table, held_out = trial.linked("table").record, rows["validation"]
    was_thinned = rows["training"] + held_out + rows["test"] < total
    kept = [*split.thin.values(), *filter(None, [split.thin_rarest])]
    is_thinned = any(2 * count < min(table["classes"].values()) for count in kept)
    if (was_thinned and not kept) or (is_thinned and not was_thinned):
        return False
    test_share = 1 / split.folds if split.method == "folds" else split.test_share
    expected = [(rows["test"], test_share * total)]
    if not was_thinned:
        expected.append((held_out, split.validation_share * (rows["training"] + held_out)))
    slack = max(_SHARE_SLACK * total, len(table["labels"]))
    return all(abs(found - wanted) <= slack for found, wanted in expected)


def _is_same_data(stored: Artifact, dataset: Artifact) -> bool:
    old, new = stored.record, dataset.record
    if stored == dataset:
        return True
    if _outline(old) != _outline(new):
        return False
    if not _agrees(old.get("options", {}), new.get("options", {})):
        return False
    # The simulator and the decoder may give other rows for the same input, as they improve.
    if new["simulated"]:
        return abs(old["rows_kept"] - new["rows_kept"]) <= len(new["classes"])
    if new["layout"].startswith(CAPTURES_BY):
        return old["layout"] == new["layout"]
    if old["rows_read"] != new["rows_read"]:
        return False
    pairs = zip(Batches(stored, False).parts, Batches(dataset, False).parts, strict=True)
    # A part that was damaged is gone, and then the counts must do.
    compared = (CompareParts(*pair) for pair in pairs if pair[0] != pair[1] and pair[0].exists())
    return all(dataset.store.ensure(step).record["same"] for step in compared)


def _outline(dataset: Record) -> tuple[object, ...]:
    benign = {label["name"] for label in dataset["labels"].values() if label["benign"]}
    return dataset["simulated"], [file for file, _ in dataset["parts"]], benign


@dataclass(frozen=True)
class CompareParts(Step):
    """Whether two readings of a file agree on the lines and the columns that both kept."""

    kind = "comparisons"
    first: Artifact
    second: Artifact

    def build(self, folder: Path) -> Record:
        parts = self.first, self.second
        schemas = [next(groups_of(part)).schema for part in parts]
        shared = [field.name for field in schemas[0] if field in schemas[1]]
        lines = [load_rows(part, [LINE])[LINE].to_numpy() for part in parts]
        first = _digest(self.first, shared, np.isin(lines[0], lines[1]))
        second = _digest(self.second, shared, np.isin(lines[1], lines[0]))
        return {"parts": [part.name for part in parts], "same": first == second}


def _digest(part: Artifact, names: Collection[str], mask: np.ndarray) -> int:
    tables = where(groups_of(part, list(names)), mask)
    return sum(int(row_hashes(table, names).sum()) for table in tables) % 2**64
