"""A fold: the part that each row of a table plays. Everything fitted reads its rows from here."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from floodwatch.config.schema import Split
from floodwatch.engine.store import Artifact, Record, Step, save_arrays
from floodwatch.errors import UserError, name_some, suggest
from floodwatch.ml.matrix import is_text, to_matrix
from floodwatch.ml.rows import Rows
from floodwatch.ml.splits import (
    PART_NAMES,
    TEST,
    TIME_METHODS,
    TRAINING,
    TUNING,
    UNSEEN,
    VALIDATION,
    RowFacts,
    assign_parts,
    thin,
)
from floodwatch.study.data.batches import FILE
from floodwatch.study.data.ingest import columns_in
from floodwatch.study.data.stored_rows import groups_of, load_rows, where
from floodwatch.study.data.tables import GROUP, TARGET
from floodwatch.tables.columns import LABEL
from floodwatch.tables.layout import Role
from floodwatch.tables.recognition import find_name

PARTS_FILE = "parts.safetensors"
_BYTES_PER_ROW = 150


@dataclass(frozen=True)
class SplitTable(Step):
    kind = "folds"
    table: Artifact
    split: Split
    seed: int
    fold: int

    def options(self) -> Record:
        return asdict(self.split)

    def build(self, folder: Path) -> Record:
        rows = load_rows(self.table, [TARGET, GROUP, LABEL, FILE])
        targets, classes = rows[TARGET].to_numpy(), self.table.record["classes"]
        scored = targets >= 0
        columns = (rows[name].to_numpy()[scored] for name in (TARGET, GROUP, LABEL, FILE))
        times = self._times()[scored] if self.split.method in TIME_METHODS else None
        parts = np.full(len(rows), UNSEEN, np.int8)
        parts[scored] = assign_parts(RowFacts(*columns, times), self.split, self.seed, self.fold)  # type: ignore[call-arg]
        for target, keep in self._thinned().items():
            thin(parts, targets == target, keep, self.seed)
        rows_in_parts = {
            PART_NAMES[part]: np.bincount(targets[parts == part], minlength=len(classes))
            for part in (TRAINING, TUNING, VALIDATION, TEST)
        }
        self._check(rows_in_parts)
        save_arrays(folder / PARTS_FILE, parts=parts)
        return {
            "about": self.table.record["about"]
            | {"split": self.split.method, "fold": self.fold, "seed": self.seed},
            "table": self.table.name,
            "rows": rows_in_parts,
        }

    def memory_bytes(self) -> float:
        return _BYTES_PER_ROW * self.table.record["rows"]

    def _thinned(self) -> dict[int, int]:
        counts = self.table.record["classes"]
        wanted = (
            {min(counts, key=counts.get): self.split.thin_rarest} if self.split.thin_rarest else {}
        )
        for name, keep in self.split.thin.items():
            if (found := find_name(name, counts)) is None:
                raise UserError(
                    f"split.thin: this task has no class {name!r}. {suggest(name, counts)}"
                )
            wanted[found] = keep
        return {list(counts).index(name): keep for name, keep in wanted.items()}

    def _times(self) -> np.ndarray:
        clocks = [
            column.name for column in columns_in(self.table.record) if column.role == Role.CLOCK
        ]
        for name in clocks:
            times = load_rows(self.table, [name])[name].to_numpy()
            if np.isnan(times).mean() < 0.01:
                return np.nan_to_num(times)  # The few rows with no time count as the earliest.
        dataset = self.table.record["about"]["dataset"]
        raise UserError(
            f"split.method={self.split.method} needs a clock, and {dataset} has "
            + (f"no readable times in {name_some(clocks)}." if clocks else "none.")
            + " Declare one with data.roles.COLUMN=clock, or choose another split."
        )

    def _check(self, rows_in_parts: dict[str, np.ndarray]) -> None:
        classes = list(self.table.record["classes"])
        trained, tuned, validated, tested = (
            set(np.flatnonzero(counts)) for counts in rows_in_parts.values()
        )
        if self.split.method == "time" and min(len(trained & tested), len(trained & validated)) < 2:
            earlier, later = (
                name_some(classes[at] for at in sorted(part)) for part in (trained, tested)
            )
            raise UserError(
                "split.method=time makes one cut in time, and these classes were captured in turn: "
                f"the early rows hold {earlier}, and the late ones {later}. To test each label on "
                "its own latest rows, set split.method=time_per_label."
            )
        if self.split.method == "file":
            both = trained & tested
            if lacking := [name for target, name in enumerate(classes) if target not in both]:
                raise UserError(
                    "split.method=file needs each class in two files or more, so that it is both "
                    f"trained on and tested. These are not: {name_some(lacking)}. Add files, or "
                    "choose a coarser task or another split."
                )
        if len(trained) < 2 or not (tuned and validated and tested):
            raise UserError(
                f"{self.table.record['about']['dataset']} has too few distinct rows for this "
                "split. Add data, or change split.folds or split.validation_share."
            )


def table_of(audit: Artifact) -> Artifact:
    return audit.linked("fold").linked("table")


def in_part(fold: Artifact, part: int) -> np.ndarray:
    return fold.arrays(PARTS_FILE)["parts"] == part


def part_of(fold: Artifact, part: int, names: Sequence[str] | None = None) -> pa.Table:
    """One part's rows, in these columns or in all that are stored."""
    return load_rows(fold.linked("table"), names, in_part(fold, part))


def rows_in(fold: Artifact, part: int, names: Sequence[str]) -> Rows:
    """One part's rows as models see them. Only the matrix is ever whole in memory."""
    mask = in_part(fold, part)
    values, targets = np.empty((mask.sum(), len(names)), np.float32), np.empty(mask.sum(), int)
    end = 0
    for batch in where(groups_of(fold.linked("table"), [*names, TARGET]), mask):
        rows = rows_of(batch, names)
        start, end = end, end + len(rows)
        values[start:end], targets[start:end] = rows.values, rows.targets
        if end == len(targets):
            break
    return replace(rows, values=values, targets=targets)


def rows_of(table: pa.Table, names: Sequence[str]) -> Rows:
    is_category = np.array([is_text(table[name]) for name in names], bool)
    return Rows(
        to_matrix(table, names), table[TARGET].to_numpy().astype(int), tuple(names), is_category
    )


def fold_seed(fold: Artifact) -> int:
    """A seed of its own for what is fitted in this fold."""
    return 100 * fold.record["about"]["seed"] + fold.record["about"]["fold"]
