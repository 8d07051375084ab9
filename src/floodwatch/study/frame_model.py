"""A trained model that takes a DataFrame of raw columns."""

import numpy as np
import pandas as pd
import pyarrow as pa

from floodwatch.errors import UserError, name_some
from floodwatch.inference.model import Model
from floodwatch.ml.matrix import matrix_of_cells
from floodwatch.tables.recognition import find_name


class FrameModel(Model):
    """Columns are found by name, in any order. Any others are ignored."""

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's likeliest class, by name."""
        return np.array(self.classes)[self.labels(self._values_of(frame))]

    def predict_proba(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A column for each class."""
        return pd.DataFrame(self.probabilities(self._values_of(frame)), frame.index, self.classes)

    def _values_of(self, frame: pd.DataFrame) -> np.ndarray:
        if not isinstance(frame, pd.DataFrame) or frame.columns.has_duplicates:
            raise UserError(
                f"Give a DataFrame with distinct column names, among them {name_some(self.columns)}."
            )
        frame = frame.rename(columns=str)
        names = {wanted: find_name(wanted, frame.columns) for wanted in self.columns}
        if lacking := [wanted for wanted, name in names.items() if name is None]:
            raise UserError(f"The frame lacks columns that this model needs: {name_some(lacking)}.")
        cells = [_to_arrow(frame[name]) for name in names.values()]
        values, unreadable = matrix_of_cells(cells, self.are_text.tolist(), "." * len(cells))
        for row, column in np.argwhere(unreadable)[:1]:
            cell = cells[column][row].as_py()
            raise UserError(
                f"Row {frame.index[row]}, column {self.columns[column]}: {cell!r} is not a number."
            )
        return values


def _to_arrow(column: pd.Series) -> pa.ChunkedArray:
    is_numeric = pd.api.types.is_numeric_dtype(column)
    return pa.Table.from_pandas(
        (column if is_numeric else column.astype("string")).to_frame(), preserve_index=False
    )[0]
