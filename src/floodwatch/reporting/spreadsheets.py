"""Tables as CSV in which users' text stays text."""

import pandas as pd

from floodwatch.tables.cells import as_text


def to_csv(table: pd.DataFrame) -> bytes:
    safe = table.rename(columns=as_text)
    for position, kind in enumerate(safe.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(as_text))
    return safe.to_csv(index=False, lineterminator="\n").encode()
