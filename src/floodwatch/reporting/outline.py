"""The order in which the report says things."""

import platform
from dataclasses import asdict
from importlib.metadata import version

import pandas as pd
import yaml

from floodwatch.energy.machine import machine_name
from floodwatch.reporting.blocks import Block, Section, Table, Text, section
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.sections.augmentation import augmentation_section, pooled_recall
from floodwatch.reporting.sections.data import cautions, data_section, leak_section
from floodwatch.reporting.sections.energy import energy_section, power_figure
from floodwatch.reporting.sections.models import (
    challenge_section,
    class_figure,
    curve_figures,
    failures,
    learning_figure,
    model_details,
    ranked,
    score_table,
    significance_table,
    size_figure,
    speed_figures,
)
from floodwatch.reporting.sections.published import published_table
from floodwatch.reporting.sections.selection import selection_section
from floodwatch.reporting.sections.training import network_table, search_section, training_figures
from floodwatch.storage.store import Artifact

_LIBRARIES = (
    "floodwatch",
    "kedro",
    "scikit-learn",
    "imbalanced-learn",
    "torch",
    "numba",
    "pyarrow",
)


def outline(findings: Findings, results: pd.DataFrame) -> list[Block]:
    blocks: list[Block | None] = [
        *(Text(caution, "warning") for caution in cautions(findings)),
        *failures(results),
        *(_task_section(table, findings, results_of(table, results)) for table in findings.tables),
        section("All datasets", pooled_recall(findings)),
        _provenance(findings),
    ]
    return [block for block in blocks if block]


def title_of(table: Artifact) -> str:
    about = table.record["about"]
    simulated = table.linked("dataset").record["simulated"] and about["dataset"] != "simulated"
    marks = ["simulated"] * simulated + ["leaks kept"] * about["leaks_kept"]
    return f"{about['dataset']}: {about['task']}" + (f" ({', '.join(marks)})" if marks else "")


def results_of(table: Artifact, results: pd.DataFrame) -> pd.DataFrame:
    about = table.record["about"]
    return results[(results["dataset"] == about["dataset"]) & (results["task"] == about["task"])]


def _task_section(table: Artifact, findings: Findings, results: pd.DataFrame) -> Section | None:
    unordered = findings.configurations(table)
    groups = {name: unordered[name] for name in ranked(results)}
    context = data_section(table), leak_section(table, findings)
    if not groups:
        return section(
            title_of(table), Text("No trial has finished with these settings."), *context
        )
    details = (
        model_details(
            name,
            trials,
            *training_figures(trials),
            learning_figure(findings.curve_of(trials[0])),
            power_figure(trials[0], findings),
        )
        for name, trials in groups.items()
    )
    return section(
        title_of(table),
        section(
            "Models",
            score_table(results),
            published_table(findings.settings.paper, results, table.record["rows"]),
            significance_table(groups),
            network_table(results),
            class_figure(table, groups),
            size_figure(results),
            *speed_figures(results),
            *curve_figures(groups),
        ),
        augmentation_section(table, findings),
        challenge_section(groups, findings),
        *context,
        selection_section(groups),
        search_section(groups, findings),
        energy_section(results, findings),
        section("Each model in detail", *details),
    )


def _provenance(findings: Findings) -> Section | None:
    others = len(findings.other_trials)
    versions = [[name, version(name)] for name in _LIBRARIES]
    machine = [["Python", platform.python_version()], ["Machine", machine_name()]]
    settings = yaml.safe_dump(asdict(findings.settings), sort_keys=False, allow_unicode=True)
    return section(
        "How this was run",
        Text(
            f"The study also holds {others:,} trials that are not shown: they lost a search, "
            "or are of other data, settings or code."
        )
        if others
        else None,
        Table("Versions", ["", "Version"], versions + machine),
        section("Settings", Text(settings, "code"), folded=True),
    )
