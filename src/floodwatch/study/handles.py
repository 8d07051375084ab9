"""What the catalog's entries load as. A handle reads nothing until it is asked.

Every handle also has `record`, its stored facts, and `linked(name)`, which leads to what it was
made from.
"""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from floodwatch.engine.store import Artifact, Store
from floodwatch.errors import UserError, suggest
from floodwatch.inference.model import MODEL_FILE
from floodwatch.ml.splits import PART_NAMES, TEST
from floodwatch.study.data.batches import FILE, Batches
from floodwatch.study.data.folds import PARTS_FILE, in_part
from floodwatch.study.data.stored_rows import groups_of, load_rows
from floodwatch.study.data.tables import GROUP, TARGET
from floodwatch.study.evaluation.synthetic_rows import augmented_table
from floodwatch.study.frame_model import FrameModel
from floodwatch.study.training.trials import PREDICTIONS_FILE
from floodwatch.tables.columns import LABEL, LINE

PREVIEWED_ROWS = 30
_ARTIFACT = re.compile(r"[\w/]+/[0-9a-f]{24}")


class Handle(Artifact):
    def linked(self, role: str) -> Any:
        if role not in self.record:
            roles = [key for key, value in self.record.items() if _ARTIFACT.fullmatch(str(value))]
            raise UserError(f"This has no link {role!r}. {suggest(role, roles)}")
        return handle_of(self.store, self.record[role])

    @property
    def about(self) -> dict[str, Any]:
        """Its dataset, task, seed, fold, selector, balancer and model, as far as it has them."""
        for link in ("trial", "balance"):
            if "about" not in self.record and link in self.record:
                return self.linked(link).about
        return self.record.get("about", {})

    def preview(self) -> pd.DataFrame:
        """A few rows for Kedro-Viz: by default one, of its plain figures."""
        flat = pd.json_normalize(
            {
                key: value
                for key, value in self.record.items()
                if key not in ("about", "format", "phases")
            }
        )
        figures = {
            name: value
            for name, value in flat.iloc[0].items()
            if isinstance(value, int | float | np.number)
        }
        return pd.DataFrame([self.about | figures])


class Dataset(Handle):
    """The usable rows of the input files."""

    def to_pandas(self) -> pd.DataFrame:
        """All rows, in memory, each with its label, file and line."""
        return self._frame(pa.concat_tables(Batches(self, merge_windows=False).read()))

    def preview(self) -> pd.DataFrame:
        return self._frame(next(Batches(self, merge_windows=False).read())[:PREVIEWED_ROWS])

    def _frame(self, rows: pa.Table) -> pd.DataFrame:
        labels = [label.name for label in Batches(self, merge_windows=False).labels]
        return _with_sources(rows, labels, self)


class Table(Handle):
    """A task's distinct rows."""

    @property
    def classes(self) -> list[str]:
        return list(self.record["classes"])

    def to_pandas(self) -> pd.DataFrame:
        """The raw columns, and each row's class, label, file and line."""
        return self.frame_of(load_rows(self))

    def preview(self) -> pd.DataFrame:
        rows = next(groups_of(self))
        return self.frame_of(rows.take(np.linspace(0, len(rows) - 1, PREVIEWED_ROWS).astype(int)))

    def frame_of(self, rows: pa.Table) -> pd.DataFrame:
        labels = [label["name"] for label in self.record["labels"]]
        frame = _with_sources(rows.drop_columns([TARGET, GROUP]), labels, self.linked("dataset"))
        # An attack that is held out of training has the target -1, and no class.
        return _with_columns(
            frame, {"class": np.array([*self.classes, None])[rows[TARGET].to_numpy()]}
        )


class Fold(Handle):
    def parts(self) -> pd.Series:
        """For each row of the table: training, tuning, validation, test, unseen or thinned."""
        return pd.Series(np.array(PART_NAMES)[self.arrays(PARTS_FILE)["parts"]], name="part")

    def rows(self, part: str) -> pd.DataFrame:
        if part not in PART_NAMES:
            raise UserError(f"There is no part {part!r}. {suggest(part, PART_NAMES)}")
        table = self.linked("table")
        return table.frame_of(load_rows(table, mask=in_part(self, PART_NAMES.index(part))))

    def preview(self) -> pd.DataFrame:
        return pd.DataFrame([self.about | self.parts().value_counts().to_dict()])


class Audit(Handle):
    @property
    def inputs(self) -> list[str]:
        return self.record["inputs"]

    @property
    def excluded(self) -> dict[str, str]:
        """Each column that no model of this fold sees, and why."""
        return self.record["excluded"]

    def preview(self) -> pd.DataFrame:
        names = {key: ", ".join(self.record[key]) for key in ("excluded", "suspect", "constant")}
        return pd.DataFrame([self.about | {"inputs": len(self.inputs)} | names])


class Selection(Handle):
    @property
    def columns(self) -> list[str]:
        return self.record["columns"]

    def preview(self) -> pd.DataFrame:
        return pd.DataFrame([self.about | {"columns": ", ".join(self.columns)}])


class Balance(Handle):
    """A fold's class weights, or its synthetic rows."""

    def to_pandas(self) -> pd.DataFrame:
        """The real training rows and then the synthetic ones, marked in the column `synthetic`."""
        return augmented_table(self).to_pandas()

    def preview(self) -> pd.DataFrame:
        return pd.DataFrame(
            [self.about | {"synthetic rows": sum(self.record["made_rows"].values())}]
        )


class SyntheticRows(Balance):
    def preview(self) -> pd.DataFrame:
        return self.to_pandas().tail(PREVIEWED_ROWS)


class Trial(Handle):
    @property
    def error(self) -> str | None:
        """Why it failed, if it did. It then has no scores and no model."""
        return self.record.get("error")

    @property
    def scores(self) -> dict[str, float | None]:
        """On the test rows: `macro_f1`, `accuracy`, `false_positive_rate` and more."""
        return self._finished().record["test"]["summary"]

    @cached_property
    def model(self) -> FrameModel:
        return FrameModel.from_bytes(self._finished().read(MODEL_FILE), trusted=True)

    @property
    def fold(self) -> Fold:
        return self.linked("selection").linked("audit").linked("fold")

    def confusion(self) -> pd.DataFrame:
        """Test rows, with true classes down and predicted ones across."""
        classes = self.linked("table").classes
        return pd.DataFrame(self._finished().record["test"]["confusion"], classes, classes)

    def predictions(self) -> pd.DataFrame:
        """For each test row: its file, line and class, the predicted class, and each probability."""
        table, probabilities = (
            self.linked("table"),
            self._finished().arrays(PREDICTIONS_FILE)["test"],
        )
        rows = load_rows(table, [LINE, LABEL, FILE, TARGET, GROUP], in_part(self.fold, TEST))
        frame = table.frame_of(rows).assign(
            predicted=np.array(table.classes)[probabilities.argmax(axis=1)]
        )
        return frame.join(
            pd.DataFrame(probabilities, columns=[f"p({name})" for name in table.classes])
        )

    def preview(self) -> pd.DataFrame:
        shown = ("macro_f1", "accuracy", "false_positive_rate")
        scores = (
            {"error": self.error} if self.error else {name: self.scores[name] for name in shown}
        )
        return pd.DataFrame(
            [
                {key: self.about[key] for key in ("model", "selector", "balancer")}
                | scores
                | self.about
            ]
        )

    def _finished(self) -> "Trial":
        if self.error:
            raise UserError(f"This trial of {self.about['model']} failed: {self.error}")
        return self


_BY_KIND: dict[str, type[Handle]] = {
    "datasets": Dataset,
    "tables": Table,
    "folds": Fold,
    "audits": Audit,
    "selections": Selection,
    "balances": Balance,
    "synthetic_rows": SyntheticRows,
    "trials": Trial,
    "failures": Trial,
}


def handle_of(store: Store, name: str) -> Handle:
    return _BY_KIND.get(name.partition("/")[0], Handle)(store, name)


def _with_sources(rows: pa.Table, labels: list[str], dataset: Artifact) -> pd.DataFrame:
    files = np.array([file for file, _ in dataset.record["parts"]])
    sources = {
        "label": np.array(labels)[rows[LABEL].to_numpy()],
        "file": files[rows[FILE].to_numpy()],
        "line": rows[LINE].to_numpy(),
    }
    return _with_columns(rows.drop_columns([LABEL, FILE, LINE]).to_pandas(), sources)


def _with_columns(frame: pd.DataFrame, added: dict[str, np.ndarray]) -> pd.DataFrame:
    """A name that the table uses for a column of its own gets a prefix."""
    return frame.assign(
        **{f"floodwatch_{name}" if name in frame else name: added[name] for name in added}
    )
