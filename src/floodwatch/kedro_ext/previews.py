"""What Kedro-Viz shows of a catalog entry."""

from collections.abc import Sequence
from typing import NewType

import pandas as pd

from floodwatch.study.handles import PREVIEWED_ROWS, Handle

# Kedro-Viz knows a preview's kind by the name of its type.
TablePreview = NewType("TablePreview", dict)
PlotlyPreview = NewType("PlotlyPreview", dict)


def table_preview(rows: pd.DataFrame) -> TablePreview:
    if rows.empty:
        rows = pd.DataFrame({"": ["There is nothing here yet."]})
    shown = rows.head(PREVIEWED_ROWS).reset_index(drop=True).astype(object)
    return TablePreview(shown.map(_as_text).to_dict(orient="split"))


def handles_preview(handles: Sequence[Handle]) -> TablePreview:
    frames: list[pd.DataFrame] = []
    for handle in handles:
        if sum(map(len, frames)) < PREVIEWED_ROWS and handle.exists():
            frames.append(handle.preview().astype(object))
    return table_preview(pd.concat(frames) if frames else pd.DataFrame())


def _as_text(cell: object) -> str:
    if pd.isna(cell):
        return ""
    return f"{cell:.5g}" if isinstance(cell, float) else str(cell)
