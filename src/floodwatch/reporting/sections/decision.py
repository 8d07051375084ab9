"""The recommendation in plain sentences, and the trade-offs behind it."""

import numpy as np
import pandas as pd

from floodwatch.errors import name_some
from floodwatch.evaluation.statistics import macro_f1_interval, wilson_interval
from floodwatch.reporting import charts
from floodwatch.reporting.blocks import Block, Section, Text, number, section
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.recommendation import COSTS, LIMITS, Recommendation, pareto_front
from floodwatch.reporting.sections.models import first_seed, pooled_confusion
from floodwatch.storage.store import Artifact

_AXES = {"delay": "Microseconds for one row", "bytes": "Bytes", "joules": "Joules per million rows"}
_ON_RADAR = 5


def recommendation_text(table: Artifact, findings: Findings, advice: Recommendation) -> str:
    if table.record["about"]["leaks_kept"]:
        return "No model is recommended, as these were trained on leaking columns."
    if advice.chosen is None:
        return _nothing_fits(advice, findings)
    groups, own = findings.configurations(table), advice.figures.loc[advice.chosen]
    simulated = "simulated " * table.linked("dataset").record["simulated"]
    joules = own["joules_per_million_rows"]
    energy = (
        f", and uses {_si(joules, 'J')} for a million rows, {own['energy_source']}"
        if joules > 0
        else ""
    )
    sentences = [
        f"Deploy {advice.chosen}. On {simulated}test rows it {_performance(groups[advice.chosen])}.",
        f"It takes {_si(own['model_bytes'], 'B')}, answers a row in "
        f"{own['single_row_microseconds']:,.0f} µs{energy}.",
    ]
    if advice.chosen != advice.leader:
        gap = advice.figures["validation_macro_f1"][advice.leader] - own["validation_macro_f1"]
        ratio = advice.figures[COSTS[advice.cost]][advice.leader] / own[COSTS[advice.cost]]
        sentences.append(
            f"The runner-up, {advice.leader}, is {gap:.3f} better on validation rows, which the tests cannot "
            f"tell from chance, and costs {ratio:,.1f} times as much in {advice.cost}. On test rows it "
            f"{_performance(groups[str(advice.leader)])}."
        )
    elif advice.runner_up:
        sentences.append(
            f"It did best on validation rows. The runner-up, {advice.runner_up}, "
            f"{_performance(groups[advice.runner_up])}."
        )
    if ruled_out := [name for name, limits in advice.broken.items() if limits]:
        sentences.append(f"Your limits ruled out {name_some(ruled_out, 5)}.")
    return " ".join(sentences)


def _si(value: float, unit: str) -> str:
    text = number(value, "si").text
    return f"{text}{unit}" if text[-1].isalpha() else f"{text} {unit}"


def _performance(trials: list[Artifact]) -> str:
    """From the first seed, in which no row is tested twice."""
    confusion, benign = (
        pooled_confusion(first_seed(trials)),
        trials[0].linked("table").record["benign"],
    )
    said = "has a macro-F1 of {:.3f} (95% interval {:.3f} to {:.3f})".format(
        *macro_f1_interval(confusion)
    )
    if benign is None or not (rows := confusion[benign].sum()):
        return said
    flagged = rows - confusion[benign, benign]
    low, high = wilson_interval(flagged, rows)
    return f"{said} and flags {flagged / rows:.2%} of benign rows ({low:.2%} to {high:.2%})"


def _nothing_fits(advice: Recommendation, findings: Findings) -> str:
    gaps = []
    for setting, column in LIMITS.items():
        if (most := getattr(findings.settings.recommend, setting)) is not None:
            known = advice.figures[column].dropna()
            best = (
                f"the least is {known.min():.3g}, of {known.idxmin()}"
                if len(known)
                else "it is not known here"
            )
            gaps.append(f"recommend.{setting} is {most:g}, and {best}")
    return f"No model fits all your limits: {'; '.join(gaps)}."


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
            str(name): (own[column], own["validation_macro_f1"]) for name, own in figures.iterrows()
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
