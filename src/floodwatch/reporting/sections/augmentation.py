"""Whether made rows help with the rare classes, and how good the rows are."""

import numpy as np
import pandas as pd

from floodwatch.balancing.registry import GANS
from floodwatch.errors import name_some
from floodwatch.evaluation.statistics import holm, wilson_interval
from floodwatch.reporting import charts
from floodwatch.reporting.blocks import Block, Cell, Section, Table, Text, number, section, spread
from floodwatch.reporting.comparisons import compare
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.sections.models import pooled_confusion
from floodwatch.steps.matching import validation_score
from floodwatch.storage.store import Artifact

Groups = dict[str, list[Artifact]]
_SIGNIFICANCE = 0.05


def augmented_groups(table: Artifact, findings: Findings) -> Groups:
    """The configurations that share their splits with a GAN's."""
    groups = findings.configurations(table)
    splits = {
        _about(trials)["split"] for trials in groups.values() if _about(trials)["balancer"] in GANS
    }
    return {name: trials for name, trials in groups.items() if _about(trials)["split"] in splits}


def _about(trials: list[Artifact]) -> dict[str, str]:
    return trials[0].record["about"]


def verdicts(groups: Groups) -> list[list[Cell | str]]:
    """Each GAN against the cheap balancer that did best on validation rows with the same model."""
    found = []
    for name, trials in groups.items():
        same = {key: _about(trials)[key] for key in ("model", "selector")}.items()
        cheap = [
            n
            for n, own in groups.items()
            if same <= _about(own).items() and _about(own)["balancer"] not in GANS
        ]
        if _about(trials)["balancer"] in GANS and cheap:
            rival = max(
                cheap, key=lambda each: np.mean([validation_score(trial) for trial in groups[each]])
            )
            if comparison := compare(trials, groups[rival]):
                # With one seed there is nothing to pair but the rows.
                found.append(
                    (name, rival, comparison, (comparison.corrected or comparison.mcnemar).p_value)
                )
    adjusted = holm([p_value for *_, p_value in found]) if found else []
    return [
        [
            name,
            "no difference"
            if p_value >= _SIGNIFICANCE
            else "helps"
            if comparison.gap > 0
            else "hurts",
            rival,
            number(comparison.gap, "+.3f"),
            number(p_value, ".2g"),
            number(comparison.mcnemar.p_value, ".2g"),
        ]
        for (name, rival, comparison, _), p_value in zip(found, adjusted, strict=True)
    ]


def verdict_sentence(table: Artifact, findings: Findings) -> str | None:
    rows = verdicts(augmented_groups(table, findings))
    if rows:
        outcomes = dict.fromkeys(str(row[1]) for row in rows)
        listed = (
            f"{outcome}: {name_some(row[0] for row in rows if row[1] == outcome)}"
            for outcome in outcomes
        )
        return f"GAN rows against the best cheap balancer ({rows[0][2]}); {'; '.join(listed)}."
    asked = [
        each for each in findings.generators if each.linked("audit") in findings.audits_of(table)
    ]
    if asked and not any(each.record["rare"] for each in asked):
        share = findings.settings.balancer.growth.rare_share
        return (
            f"No class has under {share:.0%} of the largest one's rows, "
            "so none is rare and no GAN was trained."
        )
    return None


def augmentation_section(table: Artifact, findings: Findings) -> Section | None:
    groups, sentence = augmented_groups(table, findings), verdict_sentence(table, findings)
    if not groups:
        return section("Augmentation", Text(sentence, "lead") if sentence else None)
    # One model's trials are enough to reach each balancer's rows.
    balances = {
        _about(own)["balancer"]: [trial.linked("balance") for trial in own]
        for own in groups.values()
    }
    qualities = {
        name: own
        for name, each in balances.items()
        if not (own := _qualities(each, findings)).empty
    }
    gans = {name: own[0] for name, own in balances.items() if name in GANS}
    return section(
        "Augmentation",
        Text(sentence, "lead") if sentence else None,
        *_fallbacks(table, gans),
        Table(
            "Do the GANs help?",
            ["Model", "Verdict", "Against", "Macro-F1 gap", "p", "McNemar, p"],
            verdicts(groups),
            "The verdict is a corrected paired t-test over seeds at 5%, adjusted by Holm for the number of "
            "GANs. With few seeds it can show only large gaps.",
        ),
        Table(
            "Recall of each rare class",
            ["Model", "Class", "Recall", "95% interval", "Test rows"],
            [
                [name, label, *_recall(*counts)]
                for name in groups
                for label, counts in rare_hits(groups, name).items()
            ],
            "Means over seeds. The interval is Wilson's, for one seed's test rows.",
        ),
        _quality_table(qualities),
        *_quality_figures(groups, qualities),
        *(_gan_details(table, name, rows, qualities.get(name)) for name, rows in gans.items()),
    )


def rare_hits(groups: Groups, name: str) -> dict[str, tuple[float, float]]:
    """For each rare class, the test rows found and the test rows in all, per seed."""
    grown = next(own[0] for own in groups.values() if _about(own)["balancer"] in GANS)
    classes, trials = list(grown.linked("table").record["classes"]), groups[name]
    confusion = pooled_confusion(trials) / len({trial.record["about"]["seed"] for trial in trials})
    rare = [classes.index(label) for label in grown.linked("balance").record["made_rows"]]
    return {
        classes[at]: (confusion[at, at], confusion[at].sum()) for at in rare if confusion[at].sum()
    }


def _recall(hits: float, rows: float) -> list[Cell | str]:
    return [
        number(hits / rows),
        "{:.3f} to {:.3f}".format(*wilson_interval(hits, rows)),
        number(rows, ",.0f"),
    ]


def pooled_recall(findings: Findings) -> Table | None:
    """Over all the datasets of a task."""
    counts: dict[tuple[str, str], list[np.ndarray]] = {}
    for table in findings.tables:
        groups = augmented_groups(table, findings)
        for name in groups:
            key = table.record["about"]["task"], name
            counts.setdefault(key, []).append(
                np.sum([(0, 0), *rare_hits(groups, name).values()], axis=0)
            )
    rows: list[list[Cell | str]] = [
        [*key, number(len(own), "d"), *_recall(*np.sum(own, axis=0))]
        for key, own in counts.items()
        if len(own) > 1
    ]
    header = ["Task", "Model", "Datasets", "Recall", "95% interval", "Test rows"]
    return Table("Rare-class recall, pooled over datasets", header, rows) if rows else None


def _fallbacks(table: Artifact, gans: dict[str, Artifact]) -> list[Block]:
    copied = {
        label: None
        for rows in gans.values()
        for label, count in zip(
            table.record["classes"], rows.record["details"]["copied_rows"], strict=True
        )
        if count
    }
    text = f"These classes are too small for a GAN, and got copies of their real rows: {name_some(copied)}."
    return [Text(text, "warning")] if copied else []


def _qualities(balances: list[Artifact], findings: Findings) -> pd.DataFrame:
    """A row for each class in each fold."""
    records = [each.record for each in findings.qualities if each.linked("balance") in balances]
    return pd.DataFrame(
        {"class": label, "invalid": record["invalid_share"]} | scores
        for record in records
        for label, scores in record["classes"].items()
    )


def _quality_table(qualities: dict[str, pd.DataFrame]) -> Table:
    measures = ("told_apart", "error", "diversity", "marginal_distance", "correlation_distance")
    rows: list[list[Cell | str]] = [
        [
            name,
            *(number(own[measure].astype(float).mean()) for measure in measures),
            *(number(own[share].mean(), ".1%") for share in ("near_copies", "invalid")),
            name_some(own[own["collapsed"]]["class"].unique(), 3) or "no",
        ]
        for name, own in qualities.items()
    ]
    return Table(
        "Made rows against real test rows",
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
        "Told apart is the AUC of a forest that separates made rows from real ones; 0.5 is ideal. "
        "Error is the mean squared distance to the nearest real row. Diversity is 1 when made rows "
        "lie as far apart as real ones. Marginals and correlations are distances, so 0 is ideal. "
        "Means over rare classes and seeds.",
    )


def _quality_figures(groups: Groups, qualities: dict[str, pd.DataFrame]) -> list[Block]:
    scored = {
        name: (
            qualities[balancer],
            np.mean([trial.record["test"]["summary"]["macro_f1"] for trial in trials]),
        )
        for name, trials in groups.items()
        if (balancer := _about(trials)["balancer"]) in qualities
    }
    figures: list[Block] = [
        charts.points(
            f"Score against the rows' {measure}",
            {name: (own[measure].mean(), score) for name, (own, score) in scored.items()},
            charts.axis(measure.title()),
            charts.axis("Macro-F1"),
        )
        for measure in (("error", "diversity") if scored else ())
    ]
    sizes = {
        _about(trials)["balancer"]: members[0]["parameter_count"]
        for trials in groups.values()
        if "generators" in (rows := trials[0].linked("balance")).record
        and (members := rows.linked("generators").record["members"])
    }
    return figures + [
        charts.bars("Parameters of each GAN", {"Parameters": sizes}, "Parameters")
    ] * bool(sizes)


def _gan_details(
    table: Artifact, name: str, rows: Artifact, quality: pd.DataFrame | None
) -> Section | None:
    members = rows.linked("generators").record["members"]
    if not members:
        return None
    member, classes = members[0], list(table.record["classes"])
    losses = {part: (range(1, len(curve) + 1), curve) for part, curve in member["losses"].items()}
    shown = classes[member["classes"][0]]
    blocks: list[Block] = [Text(f"Its graph: {member['graph']}.")] if member["graph"] else []
    epochs = spread((each["epochs"] for each in members), ".0f").text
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
        for column, (real, made) in first.quantiles.items():
            shares = np.linspace(0.02, 0.98, len(real))
            axes = (
                charts.axis(charts.plain([column])[0], log=0 < 100 * min(real) < max(real)),
                charts.axis("Share of rows below"),
            )
            series = {"Real": (real, shares), "Made": (made, shares)}
            blocks.append(charts.lines(f"Real and made {first[1]}: {column}", series, *axes))
    return section(name, *blocks, folded=True)
