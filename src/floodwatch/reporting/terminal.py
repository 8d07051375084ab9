"""The short table that ends a run."""

import pandas as pd

from floodwatch.reporting.blocks import Cell
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.outline import results_of, title_of
from floodwatch.reporting.sections.augmentation import verdict_sentence
from floodwatch.reporting.sections.data import cautions
from floodwatch.reporting.sections.models import score_table

_SHOWN = ("Model", "Macro-F1", "False alarms", "Accuracy", "Bytes", "Rows/s")
_MOST_ROWS = 12


def terminal_summary(findings: Findings, results: pd.DataFrame) -> str:
    lines = [f"Note: {caution}" for caution in cautions(findings)]
    for table in findings.tables:
        scores = score_table(results_of(table, results))
        cells = [
            [cell.text if isinstance(cell, Cell) else cell for cell in row] for row in scores.rows
        ]
        frame = pd.DataFrame(cells, columns=list(scores.header))[list(_SHOWN)].set_index("Model")
        lines += ["", title_of(table)]
        if frame.empty:
            lines.append("No trial has finished with these settings.")
        else:
            lines.append(frame.head(_MOST_ROWS).to_string(index_names=False, col_space=11))
        if len(frame) > _MOST_ROWS:
            lines.append(f"and {len(frame) - _MOST_ROWS} more in the report")
        lines += filter(None, [verdict_sentence(table, findings)])
    return "\n".join(lines)
