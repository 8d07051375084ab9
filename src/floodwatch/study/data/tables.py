"""A task's table: distinct rows of its classes, unscaled, and no more of them than the cap."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from floodwatch.config.schema import Data, Features
from floodwatch.engine.store import Artifact, Record, Step, save_arrays
from floodwatch.errors import UserError, name_some, suggest
from floodwatch.ml.leaks.audit import Sample, find_leaks
from floodwatch.ml.matrix import numbers_of
from floodwatch.ml.repeats import CHOSEN, SPARE, RepeatFinder, row_hashes
from floodwatch.ml.sampling import class_quotas
from floodwatch.study.data.batches import Batches
from floodwatch.study.data.stored_rows import mask_of, where, write_rows
from floodwatch.tables.columns import LABEL, LINE, Column
from floodwatch.tables.conversion import ROWS_FILE
from floodwatch.tables.layout import Label, Role
from floodwatch.tables.layouts.ciciot2023 import LATER_EDITION
from floodwatch.tables.recognition import find_name
from floodwatch.tables.tasks import TASKS, check_task
from floodwatch.tables.window_merge import LONG, SHORT

TARGET, GROUP = "__target__", "__group__"
UNSEEN_TARGET, _NO_TARGET = -1, -2
SPARE_FILE, OVER_THE_CAP = "spare.safetensors", "over the row cap"
_TESTED_ROWS, _TESTED_CELLS = 200_000, 20_000_000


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
    threads: int = field(default=1, compare=False)
    memory: float = field(default=float("inf"), compare=False)

    @classmethod
    def of(cls, dataset: Artifact, task: str, data: Data, features: Features) -> "PrepareTable":
        source = Batches(dataset, data.merge_windows and not features.keep_leaks)
        source = Batches(dataset, any(source.merged_parts))
        return cls(
            source,
            task,
            features.keep_leaks,
            features.audit
            and any(column.is_input(False) and not column.declared for column in source.columns),
            # A cap that cannot bind changes nothing, so it must not change the key.
            data.max_rows if (data.max_rows or 0) < dataset.record["rows_kept"] else None,
            data.sampling == "balanced",
            data.min_class_rows,
            tuple(data.unseen_attacks),
            data.seed,
        )

    def options(self) -> Record:
        return {
            "merge_windows": self.source.merge_windows,
            "max_rows": self.max_rows,
            "balanced": self.balanced and self.max_rows is not None,
            "min_class_rows": self.min_class_rows,
            "unseen_attacks": sorted(self.unseen_attacks),
            "seed": self.seed,
        }

    def build(self, folder: Path) -> Record:
        dataset, labels = self.source.dataset.record, self.source.labels
        check_task(self.task, labels, dataset["dataset"])
        classes, target_of = self._classes(labels)
        inputs = [column.name for column in self.source.columns if column.is_input(self.keep_leaks)]
        if not inputs:
            raise UserError(
                f"{dataset['dataset']} has no feature column. Declare one in data.roles."
            )
        hidden = self._screen(target_of)
        honest = [c.name for c in self.source.columns if c.is_input(False) and c.name not in hidden]
        telling = [name for name in inputs if name not in hidden]
        # Stratum 0 is of the attacks that are held out, and the task's classes follow.
        finder = RepeatFinder(folder, dataset["rows_kept"], len(classes) + 1, self.memory)
        for batch in self.source.read_with_progress(
            "Finding repeats", telling or inputs, self.threads
        ):
            strata = target_of[batch[LABEL].to_numpy()] - UNSEEN_TARGET
            finder.add(row_hashes(batch, telling or inputs, self.seed), strata)
        finder.settle(self.threads)
        usable, set_aside = self._drop_rare(finder.distinct, classes)
        quotas = self._quotas(usable)
        fates, conflicts = finder.choose(quotas, scored=np.arange(len(quotas)) > 0)
        # Classes are numbered again without those that were set aside.
        present = np.flatnonzero(quotas[1:])
        final = np.where(
            np.isin(target_of, present), np.searchsorted(present, target_of), UNSEEN_TARGET
        )
        write_rows(folder, self._chosen_rows(fates == CHOSEN, final, honest or inputs))
        save_arrays(folder / SPARE_FILE, spare=np.packbits(fates == SPARE))
        names = [classes[target] for target in present]
        benign = {str(TASKS[self.task](label)) for label in labels if label.benign} & set(names)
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
            "distinct_in": telling or inputs,
            "labels": [asdict(label) for label in labels],
            "label_targets": final,
            "classes": dict(zip(names, quotas[1:][present].tolist(), strict=True)),
            "benign": names.index(min(benign)) if benign else None,
            "classes_set_aside": set_aside,
            "unseen_rows": quotas[0],
            "rows": quotas[1:].sum(),
            "rows_left_out": {
                "merged into longer windows": dataset["rows_kept"] - finder.rows,
                "not in the task": finder.rows - finder.conflicts.rows,
                "repeated": finder.conflicts.rows - finder.distinct.sum(),
                "class too small": (finder.distinct - usable).sum(),
                OVER_THE_CAP: (usable - quotas).sum(),
            },
            "with_repeats": finder.conflicts.to_json(),
            **conflicts.to_json(),
            "notes": self._window_notes(folder),
        }

    def _chosen_rows(
        self, chosen: np.ndarray, target_of: np.ndarray, grouped_by: list[str]
    ) -> Iterator[pa.Table]:
        for rows in where(self.source.read_with_progress("Sampling", None, self.threads), chosen):
            rows = rows.append_column(
                TARGET, pa.array(target_of[rows[LABEL].to_numpy()], pa.int16())
            )
            yield rows.append_column(GROUP, pa.array(row_hashes(rows, grouped_by)))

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
        targets = np.array(
            [classes.index(name) if name else _NO_TARGET for name in names], np.int16
        )
        targets[[label.name in unseen for label in labels]] = UNSEEN_TARGET
        return classes, targets

    def _screen(self, target_of: np.ndarray) -> set[str]:
        """Columns that look like leaks, and must not make two equal rows look different.

        This decides only what counts as a repeat. What models see is decided fold by fold.
        """
        if not self.screen:
            return set()
        tested = [
            column
            for column in self.source.columns
            if column.is_input(False) and not column.declared
        ]
        columns = tested + positions_among(self.source.columns)
        total = self.source.dataset.record["rows_kept"]
        size = min(total, tested_rows(len(columns)))
        mask = mask_of(np.random.default_rng(0).choice(total, size, replace=False), total)
        batches = self.source.read([column.name for column in columns], self.threads)
        sample = pa.concat_tables(where(batches, mask))
        label_of = sample[LABEL].to_numpy()
        return set(leaks_in(sample, columns, self.source.labels, target_of[label_of]))

    def _drop_rare(
        self, distinct: np.ndarray, classes: list[str]
    ) -> tuple[np.ndarray, dict[str, int]]:
        """Each stratum's usable rows, and the rows of each class that is too small."""
        counts = distinct[1:]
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
        return np.where(mask_of(rare + 1, len(distinct)), 0, distinct), set_aside

    def _quotas(self, counts: np.ndarray) -> np.ndarray:
        if self.max_rows is None:
            return counts
        quotas = class_quotas(counts, self.max_rows, self.balanced, self.min_class_rows)
        if quotas.sum() > self.max_rows:
            raise UserError(
                f"data.max_rows={self.max_rows} cannot hold {self.min_class_rows} rows of each of "
                f"{np.count_nonzero(quotas)} classes. Raise it to {quotas.sum()} or more."
            )
        return quotas

    def _window_notes(self, folder: Path) -> list[str]:
        dataset = self.source.dataset.record
        if dataset["layout"] != LATER_EDITION.name or dataset["simulated"] or self.keep_leaks:
            return []
        if all(self.source.merged_parts):
            return [f"Runs of {SHORT}-packet windows were merged, so every class has {LONG}."]
        sizes = pq.ParquetFile(folder / ROWS_FILE).read(["Number"])
        if sizes.num_columns and not (sizes[0].to_numpy() == SHORT).any():
            return []
        return [
            f"A leak remains: floods come in windows of {LONG} packets and other classes in "
            f"windows of {SHORT}. The columns that hold the size are left out, but means still show "
            "it, so floods are told from the rest too easily. Only the per-attack files, whose rows "
            "are in order, can be merged to one window (data.merge_windows)."
        ]


def tested_rows(columns: int) -> int:
    """How many rows the tests for leaks look at."""
    return min(_TESTED_ROWS, _TESTED_CELLS // columns)


def bytes_of(table: Artifact) -> float:
    """The size of its inputs as one matrix."""
    return 4 * table.record["rows"] * len(table.record["inputs"])


def positions_among(columns: list[Column]) -> list[Column]:
    """The clocks and row numbers, which give the order in which rows were recorded."""
    return [column for column in columns if column.role == Role.CLOCK or column.numbered]


def leaks_in(
    table: pa.Table,
    columns: list[Column],
    labels: list[Label],
    targets: np.ndarray,
    deduplicated: Collection[str] = (),
) -> dict[str, str]:
    """Which of these columns give the label away, and why. Positions only serve as evidence."""
    finest = table[LABEL].to_numpy().astype(int)
    levels: list[Any] = [[label.category for label in labels], [label.benign for label in labels]]
    coarser = [np.unique(level, return_inverse=True)[1][finest] for level in levels]
    values = {column.name: numbers_of(table[column.name]).astype(float) for column in columns}
    positions = {column.name: values.pop(column.name) for column in positions_among(columns)}
    text = [column.name for column in columns if column.is_text]
    labelings = [finest, np.unique(targets, return_inverse=True)[1], *coarser]
    return find_leaks(
        Sample(values, table[LINE].to_numpy(), labelings, text, positions, deduplicated)
    )


def _attacks_named(wanted: str, labels: list[Label]) -> list[str]:
    attacks = [label for label in labels if not label.benign]
    names = dict.fromkeys(name for label in attacks for name in (label.name, label.category))
    found = find_name(wanted, names)
    if found is None:
        raise UserError(
            f"data.unseen_attacks: there is no attack {wanted!r}. {suggest(wanted, names)}"
        )
    return [label.name for label in attacks if found in (label.name, label.category)]
