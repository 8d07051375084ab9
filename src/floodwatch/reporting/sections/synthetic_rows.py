"""How good each balancer's rows are, and how its GANs trained."""

import numpy as np
import pandas as pd

from floodwatch.engine.store import Artifact
from floodwatch.errors import name_some
from floodwatch.reporting import charts
from floodwatch.reporting.blocks import Block, Cell, Section, Table, Text, number, section, spread
from floodwatch.reporting.findings import Findings, Groups, about
from floodwatch.study.data.folds import table_of


def fallbacks(gans: dict[str, Artifact]) -> list[Block]:
    copied = {
        label: None
        for rows in gans.values()
        for label, count in zip(
            _classes_of(rows), rows.record["details"]["copied_rows"], strict=True
        )
        if count
    }
    text = f"These classes are too small for a GAN, and got copies of their real rows: {name_some(copied)}."
    return [Text(text, "warning")] if copied else []


def _classes_of(rows: Artifact) -> list[str]:
    return list(table_of(rows.linked("audit")).record["classes"])


def qualities_of(balances: list[Artifact], findings: Findings) -> pd.DataFrame:
    """A row for each class in each fold."""
    records = [
        quality.record for quality in findings.qualities if quality.linked("balance") in balances
    ]
    return pd.DataFrame(
        {"class": label, "invalid": record["invalid_share"]} | scores
        for record in records
        for label, scores in record["classes"].items()
    )


def quality_table(qualities: dict[str, pd.DataFrame]) -> Table:
    measures = ("told_apart", "error", "diversity", "marginal_distance", "correlation_distance")
    rows: list[list[Cell | str]] = [
        [
            name,
            *(number(rows[measure].astype(float).mean()) for measure in measures),
            *(number(rows[share].mean(), ".1%") for share in ("near_copies", "invalid")),
            name_some(rows[rows["collapsed"]]["class"].unique(), 3) or "no",
        ]
        for name, rows in qualities.items()
    ]
    return Table(
        "Synthetic rows against real test rows",
        [
            "Balancer",
            "Told apart",
            "Error",
            "Diversity",
            "Marginals",
            "Correlations",
            "Near copies",
            "Invalid",
            "Collapse",
        ],
        rows,
        "Told apart is the AUC of a forest that separates synthetic rows from real ones; 0.5 is ideal, "
        "which copies reach too. "
        "Error is the mean squared distance to the nearest real row. Diversity is 1 when synthetic rows "
        "lie as far apart as real ones. Marginals and correlations are distances, so 0 is ideal. "
        "Means over rare classes and seeds.",
    )


def quality_figures(groups: Groups, qualities: dict[str, pd.DataFrame]) -> list[Block]:
    scored = {
        name: (
            qualities[balancer],
            np.mean([trial.record["test"]["summary"]["macro_f1"] for trial in trials]),
        )
        for name, trials in groups.items()
        if (balancer := about(trials)["balancer"]) in qualities
    }
    figures: list[Block] = [
        charts.points(
            f"Score against the rows' {measure}",
            {name: (rows[measure].mean(), score) for name, (rows, score) in scored.items()},
            charts.axis(measure.title()),
            charts.axis("Macro-F1"),
        )
        for measure in (("error", "diversity") if scored else ())
    ]
    sizes = {}
    for trials in groups.values():
        balance = trials[0].linked("balance")
        if "generators" in balance.record and (
            members := balance.linked("generators").record["members"]
        ):
            sizes[about(trials)["balancer"]] = members[0]["parameter_count"]
    return figures + [
        charts.bars("Parameters of each GAN", {"Parameters": sizes}, "Parameters")
    ] * bool(sizes)


def gan_details(name: str, rows: Artifact, quality: pd.DataFrame | None) -> Section | None:
    members = rows.linked("generators").record["members"]
    if not members:
        return None
    member, classes = members[0], _classes_of(rows)
    losses = {part: (range(1, len(curve) + 1), curve) for part, curve in member["losses"].items()}
    shown = classes[member["classes"][0]]
    blocks: list[Block] = [Text(f"Its graph: {member['graph']}.")] if member["graph"] else []
    epochs = spread((member["epochs"] for member in members), ".0f").text
    blocks.append(
        charts.lines(
            "Losses",
            losses,
            charts.axis("Epoch"),
            charts.axis("Loss"),
            f"{shown}, in the first seed. Epochs run: {epochs}.",
        )
    )
    for first in quality.head(1).itertuples() if quality is not None else ():
        for column, (real, synthetic) in first.quantiles.items():
            shares = np.linspace(0.02, 0.98, len(real))
            axes = (
                charts.axis(charts.plain([column])[0], log=0 < 100 * min(real) < max(real)),
                charts.axis("Share of rows below"),
            )
            series = {"Real": (real, shares), "Synthetic": (synthetic, shares)}
            blocks.append(charts.lines(f"Real and made {first[1]}: {column}", series, *axes))
    return section(name, *blocks, folded=True)
