"""Tables as CSV in which users' text stays text."""

import pandas as pd


def to_csv(table: pd.DataFrame) -> bytes:
    safe = table.rename(columns=_as_text)
    for position, kind in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_as_text))
    return safe.to_csv(index=False, lineterminator="\n").encode()


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
