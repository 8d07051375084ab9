"""A task's table: distinct rows of its classes, unscaled, and no more of them than the cap."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from floodwatch.config.schema import Data, Features
from floodwatch.errors import UserError, name_some, suggest
from floodwatch.features.leaks import find_leak
from floodwatch.features.matrix import numbers_of
from floodwatch.features.repeats import conflicts, first_of_each, row_hashes
from floodwatch.features.sampling import class_quotas, sample_classes
from floodwatch.features.window_merge import LONG, SHORT
from floodwatch.sources.columns import LABEL, LINE, Column
from floodwatch.sources.conversion import ROWS_FILE
from floodwatch.sources.layout import Label, Role
from floodwatch.sources.layouts.ciciot2023 import LATER_EDITION
from floodwatch.sources.recognition import find_name
from floodwatch.sources.tasks import TASKS, check_task
from floodwatch.steps.batches import Batches
from floodwatch.storage.store import Artifact, Record, Step

TARGET, GROUP = "__target__", "__group__"
UNSEEN_TARGET, _NO_TARGET = -1, -2
_SCREENED_ROWS = 200_000


@dataclass(frozen=True)
class PrepareTable(Step):
    kind = "tables"
    source: Batches
    task: str
    keep_leaks: bool
    screen: bool
    max_rows: int | None
    balanced: bool
    min_class_rows: int
    unseen_attacks: tuple[str, ...]
    seed: int

    @classmethod
    def of(cls, dataset: Artifact, task: str, data: Data, features: Features) -> "PrepareTable":
        source = Batches(dataset, data.merge_windows and not features.keep_leaks)
        source = Batches(dataset, any(source.merged_parts))
        return cls(
            source,
            task,
            features.keep_leaks,
            features.audit and any(each.stored and not each.declared for each in source.columns),
            # A cap that cannot bind changes nothing, so it must not change the key.
            data.max_rows if (data.max_rows or 0) < dataset.record["rows_kept"] else None,
            data.sampling == "balanced",
            data.min_class_rows,
            tuple(data.unseen_attacks),
            data.seed,
        )

    def build(self, folder: Path) -> Record:
        dataset, labels = self.source.dataset.record, self.source.labels
        check_task(self.task, labels, dataset["dataset"])
        classes, target_of = self._classes(labels)
        inputs = [each.name for each in self.source.columns if each.is_input(self.keep_leaks)]
        if not inputs:
            raise UserError(
                f"{dataset['dataset']} has no feature column. Declare one in data.roles."
            )
        hidden = self._screen(target_of)
        honest = [c.name for c in self.source.columns if c.is_input(False) and c.name not in hidden]
        telling = [name for name in inputs if name not in hidden]
        label_of, groups, identities = self._scan(honest or inputs, telling or inputs)
        targets = target_of[label_of]
        in_task = np.flatnonzero(targets != _NO_TARGET)
        distinct = in_task[first_of_each(identities[in_task], targets[in_task])]
        rows, set_aside = self._drop_rare(distinct, targets, classes)
        kept = self._cap(rows, targets)
        # Classes are numbered again without those that were set aside.
        present = np.unique(targets[kept][targets[kept] >= 0])
        final = np.where(targets[kept] < 0, UNSEEN_TARGET, np.searchsorted(present, targets[kept]))
        table = self.source.take(kept)
        table = table.append_column(TARGET, pa.array(final, pa.int16()))
        table = table.append_column(GROUP, pa.array(groups[kept]))
        pq.write_table(table, folder / ROWS_FILE, compression="lz4")
        names = [classes[target] for target in present]
        benign = {str(TASKS[self.task](label)) for label in labels if label.benign} & set(names)
        scored = final >= 0
        return {
            "about": {
                "dataset": dataset["dataset"],
                "task": self.task,
                "leaks_kept": self.keep_leaks,
            },
            "dataset": self.source.dataset.name,
            "merged_windows": self.source.merge_windows,
            "columns": [asdict(column) for column in self.source.columns],
            "inputs": inputs,
            "grouped_by": honest or inputs,
            "labels": [asdict(label) for label in labels],
            "classes": dict(zip(names, np.bincount(final[scored]).tolist(), strict=True)),
            "benign": names.index(min(benign)) if benign else None,
            "classes_set_aside": set_aside,
            "unseen_rows": int((~scored).sum()),
            "rows": int(scored.sum()),
            "rows_left_out": {
                "merged into longer windows": dataset["rows_kept"] - len(targets),
                "not in the task": len(targets) - len(in_task),
                "repeated": len(in_task) - len(distinct),
                "class too small": len(distinct) - len(rows),
                "over the row cap": len(rows) - len(kept),
            },
            "with_repeats": conflicts(identities[in_task], targets[in_task]),
            **conflicts(identities[kept][scored], final[scored]),
            "notes": self._window_notes(table),
        }

    def _classes(self, labels: list[Label]) -> tuple[list[str], np.ndarray]:
        """The task's class names, and each label's index among them."""
        unseen = {name for wanted in self.unseen_attacks for name in _attacks_named(wanted, labels)}
        names = [TASKS[self.task](label) for label in labels]
        if unseen and not any(
            label.benign and name for label, name in zip(labels, names, strict=True)
        ):
            raise UserError(
                f"data.unseen_attacks needs benign rows to tell attacks from, and task={self.task} "
                "has none here."
            )
        classes = sorted({name for name in names if name is not None})
        targets = [
            UNSEEN_TARGET if label.name in unseen else classes.index(name) if name else _NO_TARGET
            for label, name in zip(labels, names, strict=True)
        ]
        return classes, np.array(targets, np.int16)

    def _screen(self, target_of: np.ndarray) -> set[str]:
        """Columns that look like leaks, and must not make two equal rows look different.

        This decides only what counts as a repeat. What models see is decided fold by fold.
        """
        if not self.screen:
            return set()
        columns = [
            each for each in self.source.columns if each.is_input(False) and not each.declared
        ]
        total = self.source.dataset.record["rows_kept"]
        rows = np.random.default_rng(0).choice(total, min(total, _SCREENED_ROWS), replace=False)
        sample = self.source.take(np.sort(rows), [each.name for each in columns])
        label_of = sample[LABEL].to_numpy()
        return set(leaks_in(sample, columns, self.source.labels, target_of[label_of]))

    def _scan(self, honest: list[str], telling: list[str]) -> tuple[np.ndarray, ...]:
        """Each row's label, the hash that groups it for splits, and the one that finds repeats."""
        labels, groups, identities = [], [], []
        for table in self.source.read(list(dict.fromkeys(honest + telling))):
            labels.append(table[LABEL].to_numpy())
            groups.append(row_hashes(table, honest))
            if telling != honest:
                identities.append(row_hashes(table, telling))
        grouped = np.concatenate(groups)
        return (
            np.concatenate(labels),
            grouped,
            np.concatenate(identities) if identities else grouped,
        )

    def _drop_rare(
        self, rows: np.ndarray, targets: np.ndarray, classes: list[str]
    ) -> tuple[np.ndarray, dict[str, int]]:
        counts = np.bincount(targets[rows][targets[rows] >= 0], minlength=len(classes))
        rare = np.flatnonzero((counts > 0) & (counts < self.min_class_rows))
        if (counts >= self.min_class_rows).sum() < 2:
            found = name_some(
                f"{name} {count}" for name, count in zip(classes, counts, strict=True)
            )
            raise UserError(
                f"task={self.task} needs two classes of at least {self.min_class_rows} distinct "
                f"rows (data.min_class_rows), and {self.source.dataset.record['dataset']} has "
                f"{found}. Add data, or choose another task."
            )
        set_aside = {classes[target]: int(counts[target]) for target in rare}
        return rows[~np.isin(targets[rows], rare)], set_aside

    def _cap(self, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.max_rows is None or len(rows) <= self.max_rows:
            return rows
        strata = targets[rows] - UNSEEN_TARGET
        quotas = class_quotas(
            np.bincount(strata), self.max_rows, self.balanced, self.min_class_rows
        )
        if quotas.sum() > self.max_rows:
            raise UserError(
                f"data.max_rows={self.max_rows} cannot hold {self.min_class_rows} rows of each of "
                f"{np.count_nonzero(quotas)} classes. Raise it to {quotas.sum()} or more."
            )
        return rows[sample_classes(strata, quotas, self.seed)]

    def _window_notes(self, table: pa.Table) -> list[str]:
        dataset = self.source.dataset.record
        if dataset["layout"] != LATER_EDITION.name or dataset["simulated"] or self.keep_leaks:
            return []
        if all(self.source.merged_parts):
            return [f"Runs of {SHORT}-packet windows were merged, so every class has {LONG}."]
        if "Number" in table.column_names and not (table["Number"].to_numpy() == SHORT).any():
            return []
        return [
            f"A leak remains: floods come in windows of {LONG} packets and other classes in "
            f"windows of {SHORT}. The columns that hold the size are left out, but means still show "
            "it, so floods are told from the rest too easily. Only the per-attack files, whose rows "
            "are in order, can be merged to one window (data.merge_windows)."
        ]


def leaks_in(
    table: pa.Table, columns: list[Column], labels: list[Label], targets: np.ndarray
) -> dict[str, str]:
    """Which of these columns are counters, clocks or copies of the label, and why."""
    finest = table[LABEL].to_numpy().astype(int)
    levels: list[Any] = [[label.category for label in labels], [label.benign for label in labels]]
    coarser = [np.unique(level, return_inverse=True)[1][finest] for level in levels]
    labelings, lines = [finest, targets, *coarser], table[LINE].to_numpy()
    reasons = {
        column.name: find_leak(
            numbers_of(table[column.name]), lines, labelings, column.role == Role.FEATURE
        )
        for column in columns
    }
    return {name: reason for name, reason in reasons.items() if reason}


def _attacks_named(wanted: str, labels: list[Label]) -> list[str]:
    attacks = [label for label in labels if not label.benign]
    names = dict.fromkeys(name for label in attacks for name in (label.name, label.category))
    found = find_name(wanted, names)
    if found is None:
        raise UserError(
            f"data.unseen_attacks: there is no attack {wanted!r}. {suggest(wanted, names)}"
        )
    return [label.name for label in attacks if found in (label.name, label.category)]
