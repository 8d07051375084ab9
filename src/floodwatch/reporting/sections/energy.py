"""What the models cost in joules. Each source and machine gets a table of its own."""

import pandas as pd

from floodwatch.energy.metrics import break_even_rows
from floodwatch.engine.store import Artifact
from floodwatch.reporting import charts
from floodwatch.reporting.blocks import Block, Cell, Section, Table, Text, number, section
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.sections.models import ranked

_PHASES = {
    "selection": "Selection",
    "gan_training": "GAN training",
    "generation": "Generation",
    "fit": "Training",
}


def energy_section(results: pd.DataFrame, findings: Findings) -> Section | None:
    blocks: list[Block] = []
    finished = results[results["status"] == "finished"]
    if finished.empty:
        return None
    for (source, machine), alike in finished.groupby(["energy_source", "machine"], sort=False):
        means = pd.DataFrame(
            {name: trials.select_dtypes("number").mean() for name, trials in ranked(alike).items()}
        ).T.reindex(columns=alike.columns)
        phases = {
            title: f"{phase}_joules"
            for phase, title in _PHASES.items()
            if f"{phase}_joules" in means
        }
        blocks += [
            Text(
                f"Source: {source}. It covers {alike['energy_covers'].iloc[0]}. Machine: {machine}."
            ),
            _table(means, phases, findings.settings.energy.grid_grams_per_kwh),
            charts.bars(
                "Joules before the first prediction",
                {title: means[column].astype(float).to_dict() for title, column in phases.items()},
                f"Joules, {source}",
                stacked=True,
            ),
        ]
    if len(blocks) > 3:
        blocks.insert(
            0, Text("Figures from different sources or machines cannot be compared.", "note")
        )
    return section("Energy", *blocks)


def _table(means: pd.DataFrame, phases: dict[str, str], grid: float) -> Table:
    rows: list[list[Cell | str]] = [
        [
            str(name),
            *(number(row[column], "si") for column in (*phases.values(), "fit_idle_joules")),
            *(number(row[column], "si") for column in ("joules_per_million_rows", "apj", "f1pj")),
            number(row["eps"] * 1e3, "si"),
            number(row["co2_grams"] * 1e3, "si"),
            number(_payback(row, means), "si"),
        ]
        for name, row in means.iterrows()
    ]
    return Table(
        "Energy of each model",
        [
            *("Model", *(f"{title}, J" for title in phases), "Idle in training, J"),
            *("J per million rows", "APJ", "F1PJ", "EPS, mJ", "CO₂, mg", "Pays back after"),
        ],
        rows,
        "Means over trials. APJ and F1PJ are accuracy and macro-F1 over the joules "
        "of predicting the test rows; EPS is all phases' joules per test row. CO₂ is at "
        f"{grid:g} g/kWh. The last column is the number of predictions after which the model has "
        "used less in all than the one that is cheapest to prepare; it is empty if that never happens.",
    )


def _payback(row: pd.Series, means: pd.DataFrame) -> float | None:
    known = means.dropna(subset=["preparation_joules", "eps_inference"])
    if row.name not in known.index:
        return None
    cheapest = known.sort_values("preparation_joules").iloc[0]
    return break_even_rows(
        row["preparation_joules"] - cheapest["preparation_joules"],
        cheapest["eps_inference"] - row["eps_inference"],
    )


def power_figure(trial: Artifact, findings: Findings) -> charts.Figure | None:
    """The phases of one trial, end to end."""
    series: dict[str, tuple[list[float], list[float | None]]] = {}
    start, marks, sources = 0.0, [], []
    for phase, reading in findings.readings_of(trial).items():
        energy_model, before = findings.energy_model(reading.machine), start
        for seconds, watts in energy_model.power_over_time(reading):
            for part, value in watts.items():
                times, values = series.setdefault(part.upper().replace("IDLE", "Idle"), ([], []))
                times += [before, start + seconds]
                values += [value, value]
            before = start + seconds
        if before > start:
            marks.append(f"{phase.replace('_', ' ')} until {before:.1f} s")
            sources.append(energy_model.cost(reading).source)
        start = before
    drawn = {part: line for part, line in series.items() if any(line[1])}
    if not drawn:
        return None
    note = f"The first trial: {', '.join(marks)}. Source: {'; '.join(dict.fromkeys(sources))}."
    watts_axis = charts.axis("Watts", rangemode="tozero")
    return charts.lines("Power over time", drawn, charts.axis("Seconds"), watts_axis, note)
