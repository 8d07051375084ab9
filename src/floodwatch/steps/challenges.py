"""Harder tests of a finished trial: attacks that it never saw, and a table from elsewhere."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from floodwatch.errors import UserError, name_some
from floodwatch.evaluation.scores import confusion_matrix, label_scores
from floodwatch.evaluation.splits import UNSEEN
from floodwatch.features.matrix import to_matrix
from floodwatch.features.repeats import first_of_each, row_hashes
from floodwatch.features.sampling import stratified_sample
from floodwatch.sources.cells import folded
from floodwatch.sources.columns import LABEL
from floodwatch.sources.conversion import ROWS_FILE
from floodwatch.sources.tasks import TASKS
from floodwatch.steps.batches import Batches
from floodwatch.steps.folds import load_table, part_of
from floodwatch.steps.tables import GROUP, TARGET
from floodwatch.steps.trials import load_model
from floodwatch.storage.store import Artifact, Record, Step


@dataclass(frozen=True)
class MatchTable(Step):
    """A second dataset's rows in the first one's classes, less any that the first one holds."""

    kind = "second_tables"
    table: Artifact
    source: Batches
    max_rows: int | None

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
        scanned = [
            (row_hashes(batch, first["grouped_by"]), target_of[batch[LABEL].to_numpy()])
            for batch in self.source.read(first["grouped_by"])
        ]
        hashes, targets = (np.concatenate(arrays) for arrays in zip(*scanned, strict=True))
        known = np.flatnonzero(targets >= 0)
        fresh = known[~np.isin(hashes[known], load_table(self.table)[GROUP].to_numpy())]
        distinct = fresh[first_of_each(hashes[fresh], targets[fresh])]
        if not len(distinct):
            raise UserError("data.second_path has no new row of a class that the first table has.")
        kept = distinct[stratified_sample(targets[distinct], self.max_rows or len(distinct), 0)]
        rows = self.source.take(kept, first["inputs"]).append_column(
            TARGET, pa.array(targets[kept])
        )
        pq.write_table(rows, folder / ROWS_FILE, compression="lz4")
        return {
            "table": self.table.name,
            "name": second["dataset"],
            "rows": len(kept),
            "rows_left_out": {
                "of a class that was not trained": len(targets) - len(known),
                "also in the first table": len(known) - len(fresh),
                "repeated": len(fresh) - len(distinct),
                "over the row cap": len(distinct) - len(kept),
            },
        }


@dataclass(frozen=True)
class Challenge(Step):
    kind = "challenges"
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
            rows = load_table(self.second)
            truth, predicted = rows[TARGET].to_numpy(), model.labels(to_matrix(rows, model.columns))
            confusion = confusion_matrix(truth, predicted, len(model.classes))
            record["second"] = label_scores(confusion, table["benign"]) | {"rows": len(rows)}
            record["second_table"] = self.second.name
        return record
