"""The short table that ends a run."""

import textwrap

import pandas as pd

from floodwatch.reporting.blocks import Cell
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.outline import Outcome
from floodwatch.reporting.sections.augmentation import verdict_sentence
from floodwatch.reporting.sections.data import cautions
from floodwatch.reporting.sections.models import score_table

_SHOWN = ("Model", "Macro-F1", "False alarms", "Accuracy", "Bytes", "Rows/s", "Note")
_MOST_ROWS, _WIDTH = 12, 100


def terminal_summary(findings: Findings, outcomes: list[Outcome]) -> str:
    paragraphs = [_wrapped(f"Note: {caution}") for caution in cautions(findings)]
    for outcome in outcomes:
        scores = score_table(outcome.results)
        cells = [
            [cell.text if isinstance(cell, Cell) else cell for cell in row] for row in scores.rows
        ]
        frame = pd.DataFrame(cells, columns=list(scores.header)).filter(_SHOWN).set_index("Model")
        shown = (
            frame.head(_MOST_ROWS).to_string(index_names=False, col_space=11) if len(frame) else ""
        )
        more = (
            f"\nand {len(frame) - _MOST_ROWS} more in the report" if len(frame) > _MOST_ROWS else ""
        )
        paragraphs.append(f"{outcome.title}\n{shown}{more}")
        paragraphs += map(
            _wrapped, filter(None, [verdict_sentence(outcome.table, findings), outcome.sentences])
        )
    return "\n" + "\n\n".join(paragraphs)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
