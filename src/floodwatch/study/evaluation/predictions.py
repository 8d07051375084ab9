"""Each source row's part in every fold, and the probabilities that it got where it was tested."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from floodwatch.engine.store import Artifact, Record, Step
from floodwatch.ml.splits import PART_NAMES, TEST
from floodwatch.study.data.batches import FILE
from floodwatch.study.data.folds import PARTS_FILE
from floodwatch.study.data.stored_rows import load_rows
from floodwatch.study.data.tables import TARGET
from floodwatch.study.training.trials import PREDICTIONS_FILE
from floodwatch.tables.columns import LABEL, LINE
from floodwatch.tables.conversion import ROWS_FILE


@dataclass(frozen=True)
class RowPredictions(Step):
    """One configuration's predictions, with a row for each row of the table and each seed."""

    kind = "predictions"
    trials: tuple[Artifact, ...]

    def build(self, folder: Path) -> Record:
        seeds = sorted({trial.record["about"]["seed"] for trial in self.trials})
        tables = [self._of_seed(seed) for seed in seeds]
        pq.write_table(pa.concat_tables(tables, promote_options="default"), folder / ROWS_FILE)
        return {"trials": [trial.name for trial in self.trials]}

    def _of_seed(self, seed: int) -> pa.Table:
        table = self.trials[0].linked("table")
        rows, classes = load_rows(table, [TARGET, FILE, LINE, LABEL]), list(table.record["classes"])
        targets = rows[TARGET].to_numpy()
        columns = {
            "file": pa.array([name for name, _ in table.linked("dataset").record["parts"]]).take(
                rows[FILE]
            ),
            "line": rows[LINE],
            "label": pa.array([label["name"] for label in table.record["labels"]]).take(
                rows[LABEL]
            ),
            "class": pa.array(classes).take(pa.array(targets, mask=targets < 0)),
            "seed": np.full(len(rows), seed),
        }
        probabilities = np.full((len(rows), len(classes)), np.nan, np.float32)
        for trial in (trial for trial in self.trials if trial.record["about"]["seed"] == seed):
            parts = (
                trial.linked("selection").linked("audit").linked("fold").arrays(PARTS_FILE)["parts"]
            )
            columns[f"fold_{trial.record['about']['fold']}"] = pa.array(PART_NAMES).take(parts)
            probabilities[parts == TEST] = trial.arrays(PREDICTIONS_FILE)["test"]
        return pa.table(
            columns
            | {f"p({name})": column for name, column in zip(classes, probabilities.T, strict=True)}
        )
