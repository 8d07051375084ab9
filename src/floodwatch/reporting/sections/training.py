"""How the networks trained, and what any search found."""

import numpy as np
import pandas as pd

from floodwatch.engine.store import Artifact
from floodwatch.reporting import charts
from floodwatch.reporting.blocks import Cell, Section, Table, number, section, spread
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.sections.models import ranked
from floodwatch.study.evaluation.matching import has_failed, tuning_score

_SHOWN_TRIALS = 3


def network_table(results: pd.DataFrame) -> Table:
    rows: list[list[Cell | str]] = [
        [
            name,
            *(
                number(trials[column].mean(), "si")
                for column in ("parameter_count", "operation_count")
            ),
            *(spread(trials[column], ".0f") for column in ("epochs", "best_epoch")),
            ", ".join(trials["device"].unique()),
        ]
        for name, trials in ranked(results).items()
        if "epochs" in trials and trials["epochs"].notna().all()
    ]
    header = ["Network", "Parameters", "Operations a row", "Epochs run", "Best epoch", "Trained on"]
    return Table(
        "Networks", header, rows, "Operations are those of matrix products, two to a multiply-add."
    )


def training_figures(trials: list[Artifact]) -> list[charts.Figure]:
    histories = {
        "seed {seed}, fold {fold}".format(**trial.record["about"]): trial.record["details"][
            "history"
        ]
        for trial in trials[:_SHOWN_TRIALS]
        if "history" in trial.record["details"]
    }
    figures = []
    for measure in ("loss", "accuracy") if histories else ():
        series = {
            f"{part}, {place}": (range(1, len(history[key]) + 1), history[key])
            for place, history in histories.items()
            for part, key in (("Training", measure), ("Tuning", f"validation_{measure}"))
        }
        axes = charts.axis("Epoch"), charts.axis(measure.title())
        figures.append(charts.lines(f"{measure.title()} by epoch", series, *axes))
        for index, trace in enumerate(figures[-1].traces):
            trace["line"] = {
                "color": charts.COLOURS[index // 2],
                "dash": "solid" if index % 2 else "dot",
            }
    return figures


def search_section(groups: dict[str, list[Artifact]], findings: Findings) -> Section | None:
    tables = []
    for name, winners in groups.items():
        by_fold = [findings.match_of(winner).variants for winner in winners]
        rows: list[list[Cell | str]] = []
        for variant in zip(*by_fold, strict=True) if len(by_fold[0]) > 1 else ():
            changes, finished = (
                variant[0][0],
                [trial for _, trial in variant if not has_failed(trial)],
            )
            seconds = [findings.costs_of(trial)["training"].seconds for trial in finished]
            rows.append(
                [
                    ", ".join(
                        f"{path.split('.', 2)[2]}={value}" for path, value in changes.items()
                    ),
                    spread(map(tuning_score, finished)),
                    number(sum(trial in winners for trial in finished), "d"),
                    number(len(variant) - len(finished), "d"),
                    number(np.sum(seconds), "si"),
                ]
            )
        note = "Each fold chooses on its own tuning rows. Elsewhere, costs are the winners' alone."
        header = ["Settings", "Tuning macro-F1", "Folds won", "Failed", "Training, s"]
        tables.append(Table(f"Search: {name}", header, rows, note))
    return section("Search", *tables)
