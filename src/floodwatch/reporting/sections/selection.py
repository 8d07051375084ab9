"""Which columns each selector chose, and how."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd

from floodwatch.engine.store import Artifact, Record
from floodwatch.errors import name_some
from floodwatch.reporting import charts
from floodwatch.reporting.blocks import Block, Cell, Section, Table, Text, number, section, spread

_MOST_BARS = 60


def selection_section(groups: dict[str, list[Artifact]]) -> Section | None:
    selections = dict.fromkeys(
        trial.linked("selection") for group in groups.values() for trial in group
    )
    by_selector: dict[str, list[Record]] = {}
    for record in (selection.record for selection in selections):
        by_selector.setdefault(record["about"]["selector"], []).append(record)
    by_selector.pop("all", None)
    rows: list[list[Cell | str]] = [
        [
            name,
            spread((len(record["columns"]) for record in records), ".1f"),
            number(stability([record["columns"] for record in records]), ".2f"),
            name_some(_in_every(records), 40),
        ]
        for name, records in by_selector.items()
    ]
    return section(
        "Column selection",
        Table(
            "Chosen columns",
            ["Selector", "Columns", "Stability", "Chosen in every fold"],
            rows,
            "Stability is the mean share of columns that two folds' choices have in common (Jaccard).",
        ),
        *_swarm(by_selector.get("pso", [])),
        *_rankings(by_selector.get("corr_pca", [])),
    )


def stability(choices: list[list[str]]) -> float | None:
    overlaps = [len({*a} & {*b}) / len({*a, *b}) for a, b in combinations(choices, 2)]
    return float(np.mean(overlaps)) if overlaps else None


def _in_every(records: list[Record]) -> list[str]:
    counts = Counter(name for record in records for name in record["columns"])
    return [name for name, count in counts.items() if count == len(records)]


def _swarm(records: list[Record]) -> list[Block]:
    if not records:
        return []
    curves = {
        "Seed {seed}, fold {fold}".format(**record["about"]): (range(1, len(curve) + 1), curve)
        for record in records
        if (curve := record["details"]["convergence"])
    }
    positions = pd.DataFrame([record["details"]["positions"] for record in records]).mean()
    shown = positions.sort_values(ascending=False).head(_MOST_BARS)
    chosen = {
        name: np.mean([name in record["columns"] for record in records]) for name in shown.index
    }
    checked = spread(record["details"]["checked_score"] for record in records).text
    return [
        Text(
            f"Checked again with scikit-learn's tree in other folds, PSO's winners score {checked}."
        ),
        charts.lines(
            "PSO's convergence", curves, charts.axis("Round"), charts.axis("Best fitness")
        ),
        charts.bars(
            "Each column in PSO's winners",
            {"Mean position": shown.to_dict(), "Share of folds that chose it": chosen},
            "",
            note="A column is chosen if its position is above 0.5.",
        ),
    ]


def _rankings(records: list[Record]) -> list[Block]:
    if not records:
        return []
    scores = pd.concat(pd.DataFrame(record["details"]["rankings"]) for record in records)
    means = scores.groupby(level=0).mean()
    ranked = means.loc[means.rank().mean(axis=1).sort_values(ascending=False).index]
    rows: list[list[Cell | str]] = [
        [str(name), *(number(value, "si") for value in row)] for name, row in ranked.iterrows()
    ]
    table = Table(
        "Four rankings of the columns", ["Column", *ranked.columns], rows, "Means over folds."
    )
    return [Section("Rankings", [table], folded=True)]
