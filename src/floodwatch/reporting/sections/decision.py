"""The trade-offs behind the recommendation."""

import numpy as np
import pandas as pd

from floodwatch.errors import name_some
from floodwatch.reporting import charts
from floodwatch.reporting.blocks import Block, Section, Text, number, section
from floodwatch.reporting.recommendation import COSTS, Recommendation, pareto_front

_AXES = {"delay": "Microseconds for one row", "bytes": "Bytes", "joules": "Joules per million rows"}
_ON_RADAR = 5


def tradeoff_section(advice: Recommendation) -> Section | None:
    figures, front = advice.figures, pareto_front(advice.figures)
    if len(figures) < 2:
        return None
    comparable = figures["energy_source"].nunique() == 1 and figures[COSTS["joules"]].notna().all()
    costs = {name: column for name, column in COSTS.items() if comparable or name != "joules"}
    blocks: list[Block] = [
        Text(
            f"On the Pareto front, where no other model is as good in all of validation macro-F1, "
            f"{', '.join(costs)}: {name_some(front, 30)}."
        )
    ]
    for cost, column in costs.items():
        where = {
            str(name): (row[column], row["validation_macro_f1"]) for name, row in figures.iterrows()
        }
        title = _AXES[cost] + (f", {figures['energy_source'].iloc[0]}" if cost == "joules" else "")
        axes = (
            charts.axis(title, charts.needs_log(figures[column].dropna())),
            charts.axis("Validation macro-F1"),
        )
        blocks.append(charts.front(f"Score against {cost}", where, front, advice.chosen, *axes))
    merits = _merits(figures, costs)
    leading = list(dict.fromkeys(filter(None, [advice.chosen, *front])))[:_ON_RADAR]
    shown = figures[["validation_macro_f1", *costs.values()]]
    texts = [
        [f"{row[0]:.3f}", *(number(value, "si").text for value in row[1:])]
        for row in shown.to_numpy()
    ]
    note = "Each measure runs from the worst model (0) to the best (1); costs on a log scale."
    return section(
        "Trade-offs",
        *blocks,
        charts.radar("The leading models", merits.loc[leading].T.to_dict(), note),
        charts.heat_map(
            "All measures",
            merits.to_numpy(),
            texts,
            list(merits.index),
            list(merits.columns),
            note="Darker is better.",
        ),
    )


def _merits(figures: pd.DataFrame, costs: dict[str, str]) -> pd.DataFrame:
    raw = pd.DataFrame(
        {"Macro-F1": figures["validation_macro_f1"]}
        | {name.title(): -np.log(figures[column]) for name, column in costs.items()}
    )
    return ((raw - raw.min()) / (raw.max() - raw.min())).fillna(1)
