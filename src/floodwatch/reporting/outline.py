"""The report's outline: its sections, in order."""

import platform
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

import pandas as pd

from floodwatch.energy.machine import machine_name
from floodwatch.engine.store import Artifact
from floodwatch.reporting.blocks import Block, Section, Table, Text, section
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.headline import recommendation_text
from floodwatch.reporting.publication import repeat_commands
from floodwatch.reporting.recommendation import Recommendation, recommend
from floodwatch.reporting.sections import models, training
from floodwatch.reporting.sections.augmentation import augmentation_section, pooled_recall
from floodwatch.reporting.sections.data import cautions, data_section, leak_section
from floodwatch.reporting.sections.decision import tradeoff_section
from floodwatch.reporting.sections.energy import energy_section, power_figure
from floodwatch.reporting.sections.published import published_table
from floodwatch.reporting.sections.robustness import robustness_section
from floodwatch.reporting.sections.selection import selection_section

_LIBRARIES = (
    "floodwatch",
    "kedro",
    "scikit-learn",
    "imbalanced-learn",
    "torch",
    "numba",
    "pyarrow",
)


@dataclass(frozen=True)
class Outcome:
    """One dataset and task: its rows of the results, and what they recommend."""

    table: Artifact
    results: pd.DataFrame
    advice: Recommendation | None
    findings: Findings

    @cached_property
    def sentences(self) -> str:
        if self.advice is None:
            return "No trial has finished with these settings."
        return recommendation_text(self.table, self.findings, self.advice)

    @property
    def title(self) -> str:
        about = self.table.record["about"]
        simulated = (
            self.table.linked("dataset").record["simulated"] and about["dataset"] != "simulated"
        )
        marks = ["simulated"] * simulated + ["leaks kept"] * about["leaks_kept"]
        return f"{about['dataset']}: {about['task']}" + (f" ({', '.join(marks)})" if marks else "")


def outcomes_of(findings: Findings, results: pd.DataFrame) -> list[Outcome]:
    outcomes = []
    for table in findings.tables:
        about = table.record["about"]
        of_table = results[
            (results["dataset"] == about["dataset"]) & (results["task"] == about["task"])
        ]
        outcomes.append(Outcome(table, of_table, recommend(table, findings, of_table), findings))
    return outcomes


def outline(findings: Findings, outcomes: list[Outcome], settings: str) -> list[Block]:
    several = len(outcomes) > 1
    blocks = [
        section(
            "Recommendation",
            *(
                Text(f"{outcome.title}. " * several + outcome.sentences, "lead")
                for outcome in outcomes
            ),
            *(Text(caution, "warning") for caution in cautions(findings)),
            *(failure for outcome in outcomes for failure in models.failures(outcome.results)),
        ),
        *(_task_section(outcome, findings) for outcome in outcomes),
        section("All datasets", pooled_recall(findings)),
        _provenance(findings, settings),
    ]
    return [block for block in blocks if block]


def _task_section(outcome: Outcome, findings: Findings) -> Section | None:
    table, results = outcome.table, outcome.results
    context = data_section(table), leak_section(table, findings)
    if outcome.advice is None:
        return section(outcome.title, *context)
    unordered = findings.configurations(table)
    groups = {name: unordered[name] for name in models.ranked(results)}
    compared = {name: groups[name] for name in outcome.advice.figures.index}
    details = (
        models.model_details(
            name,
            trials,
            *training.training_figures(trials),
            models.learning_figure(findings.curve_of(trials[0])),
            power_figure(trials[0], findings),
        )
        for name, trials in groups.items()
    )
    return section(
        outcome.title,
        *context,
        section(
            "Models",
            models.score_table(results),
            published_table(findings.settings.paper, results, table.record["rows"]),
            training.network_table(results),
            *models.speed_figures(results),
            section("Significance tests", models.significance_table(compared), folded=True),
        ),
        tradeoff_section(outcome.advice),
        section("Classes", models.class_figure(groups), *models.curve_figures(groups)),
        augmentation_section(table, findings),
        robustness_section(groups, findings),
        selection_section(groups),
        training.search_section(groups, findings),
        energy_section(results, findings),
        section("Each model in detail", *details),
    )


def _provenance(findings: Findings, settings: str) -> Section | None:
    others = findings.matches.hidden
    commands = repeat_commands(findings)
    versions = [[name, version(name)] for name in _LIBRARIES]
    machine = [["Python", platform.python_version()], ["Machine", machine_name()]]
    hidden = (
        f"The study also holds {others:,} trials that are not shown: they lost a search, or are of "
        "other data or settings, or a newer trial has replaced them."
    )
    return section(
        "How this was run",
        Text(hidden) if others else None,
        Text(
            "To repeat it, copy settings.yml, which lies beside this page, to "
            "conf/repeat/parameters.yml, and run:"
        ),
        Text("\n".join(commands or ["kedro run --env repeat"]), "code"),
        Text(
            "The folder also holds each table as CSV and LaTeX, and each row's split and "
            "probabilities. A figure's camera button saves it as SVG.",
            "note",
        ),
        Table("Versions", ["", "Version"], versions + machine),
        section("Settings", Text(settings, "code"), folded=True),
    )
