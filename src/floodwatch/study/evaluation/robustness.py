"""Robustness tests of a finished trial: unseen attacks, another table, and the rows over the cap."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from floodwatch.engine.store import Artifact, Record, Step
from floodwatch.errors import UserError, name_some
from floodwatch.inference.model import Model
from floodwatch.ml.matrix import to_matrix
from floodwatch.ml.repeats import CHOSEN, RepeatFinder, row_hashes
from floodwatch.ml.sampling import class_quotas
from floodwatch.ml.scores import confusion_matrix, label_scores
from floodwatch.ml.splits import UNSEEN
from floodwatch.study.data.batches import Batches
from floodwatch.study.data.folds import part_of
from floodwatch.study.data.stored_rows import groups_of, load_rows, where, write_rows
from floodwatch.study.data.tables import GROUP, OVER_THE_CAP, SPARE_FILE, TARGET
from floodwatch.study.training.trials import load_model
from floodwatch.tables.cells import folded
from floodwatch.tables.columns import LABEL
from floodwatch.tables.tasks import TASKS


@dataclass(frozen=True)
class MatchTable(Step):
    """A second dataset's rows in the first one's classes, less any that the first one holds."""

    kind = "second_tables"
    table: Artifact
    source: Batches
    max_rows: int | None
    threads: int = field(default=1, compare=False)
    memory: float = field(default=float("inf"), compare=False)

    def build(self, folder: Path) -> Record:
        first, second = self.table.record, self.source.dataset.record
        layout = self.table.linked("dataset").record["layout"]
        stored = {column.name for column in self.source.columns if column.stored}
        if second["layout"] != layout:
            raise UserError(
                f"data.second_path is {second['layout']}, and the first table is {layout}."
            )
        if lacking := [name for name in first["inputs"] if name not in stored]:
            raise UserError(
                f"data.second_path lacks columns of the first table: {name_some(lacking)}."
            )
        classes, task = [folded(name) for name in first["classes"]], TASKS[first["about"]["task"]]
        names = [folded(task(label) or "") for label in self.source.labels]
        target_of = np.array([classes.index(name) if name in classes else -1 for name in names])
        finder = RepeatFinder(folder, second["rows_kept"], len(classes), self.memory)
        is_new, known = _newness_test(self.table), 0
        for batch in self.source.read_with_progress(
            "Finding repeats", first["grouped_by"], self.threads
        ):
            hashes, targets = (
                row_hashes(batch, first["grouped_by"]),
                target_of[batch[LABEL].to_numpy()],
            )
            known += (targets >= 0).sum()
            finder.add(hashes, np.where(is_new(hashes), targets, -1))
        finder.settle(self.threads)
        if not (distinct := finder.distinct.sum()):
            raise UserError("data.second_path has no new row of a class that the first table has.")
        quotas = class_quotas(finder.distinct, self.max_rows or distinct, balanced=False)
        fates, _ = finder.choose(quotas, scored=quotas > 0)
        chosen = where(self.source.read(first["inputs"], self.threads), fates == CHOSEN)
        write_rows(
            folder,
            (
                rows.append_column(TARGET, pa.array(target_of[rows[LABEL].to_numpy()]))
                for rows in chosen
            ),
        )
        return {
            "table": self.table.name,
            "name": second["dataset"],
            "rows": quotas.sum(),
            "rows_left_out": {
                "of a class that was not trained": finder.rows - known,
                "also in the first table": known - finder.conflicts.rows,
                "repeated": finder.conflicts.rows - distinct,
                OVER_THE_CAP: distinct - quotas.sum(),
            },
        }


def second_table_for(trial: Artifact, second_tables: list[Artifact]) -> Artifact | None:
    """The second table to score a trial on: one that has the trial's classes and columns."""
    table, columns = trial.linked("table").record, trial.linked("selection").record["columns"]
    for second in second_tables:
        first = second.linked("table").record
        is_alike = first["about"] == table["about"] and list(first["classes"]) == list(
            table["classes"]
        )
        if is_alike and set(columns) <= set(first["inputs"]):
            return second
    return None


def _newness_test(table: Artifact) -> Callable[[np.ndarray], np.ndarray]:
    """A function that tells, from rows' group hashes, which are not in the table."""
    groups = np.sort(load_rows(table, [GROUP])[GROUP].to_numpy())
    return lambda hashes: groups.take(np.searchsorted(groups, hashes), mode="clip") != hashes


def _confusion(
    model: Model, batches: Iterable[tuple[pa.Table, np.ndarray]], threads: int = 1
) -> np.ndarray:
    """The model's confusion matrix over batches of rows and their targets."""
    confusion = np.zeros((len(model.classes),) * 2, np.int64)
    for rows, truth in batches:
        if len(rows):
            predicted = model.labels(to_matrix(rows, model.columns), threads)
            confusion += confusion_matrix(truth, predicted, len(model.classes))
    return confusion


@dataclass(frozen=True)
class ScoreRest(Step):
    """Score a trial on the distinct rows that the row cap left out, as a stream."""

    kind = "rest_scores"
    trial: Artifact
    threads: int = field(default=1, compare=False)

    def build(self, folder: Path) -> Record:
        confusion = _confusion(load_model(self.trial), self._rest(), self.threads)
        if not confusion.any():
            return {"trial": self.trial.name, "rest": None}
        # A class that is wholly in the sample has no row here, which is no fault of the model's.
        scores = label_scores(
            confusion, self.trial.linked("table").record["benign"], only_occurring=True
        )
        return {
            "trial": self.trial.name,
            "rest": scores | {"rows": confusion.sum(), "confusion": confusion},
        }

    def _rest(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        table = self.trial.linked("table")
        record, is_new = table.record, _newness_test(table)
        source = Batches(table.linked("dataset"), record["merged_windows"])
        batches = source.read_with_progress("Scoring the rest", record["inputs"], self.threads)
        for rows in where(batches, np.unpackbits(table.arrays(SPARE_FILE)["spare"])):
            targets = np.array(record["label_targets"])[rows[LABEL].to_numpy()]
            scored = (targets >= 0) & is_new(row_hashes(rows, record["grouped_by"]))
            yield rows.filter(scored), targets[scored]


@dataclass(frozen=True)
class TestRobustness(Step):
    kind = "challenges"  # Its name in the stores that users have.
    trial: Artifact
    second: Artifact | None

    def build(self, folder: Path) -> Record:
        model, table = load_model(self.trial), self.trial.linked("table").record
        record: Record = {"trial": self.trial.name}
        if table["unseen_rows"]:
            if table["benign"] is None:
                raise UserError(
                    "data.unseen_attacks needs a benign class, and too few rows are benign."
                )
            rows = part_of(self.trial.linked("selection").linked("audit").linked("fold"), UNSEEN)
            caught = model.labels(to_matrix(rows, model.columns)) != table["benign"]
            labels = rows[LABEL].to_numpy()
            record["unseen"] = {
                table["labels"][label]["name"]: [
                    caught[labels == label].sum(),
                    (labels == label).sum(),
                ]
                for label in np.unique(labels)
            }
        if self.second:
            batches = ((rows, rows[TARGET].to_numpy()) for rows in groups_of(self.second))
            confusion = _confusion(model, batches)
            record["second"] = label_scores(confusion, table["benign"]) | {"rows": confusion.sum()}
            record["second_table"] = self.second.name
        return record
