from itertools import chain

import click

from floodwatch.balancing.registry import GANS
from floodwatch.config.schema import Settings
from floodwatch.energy.machine import machine_name
from floodwatch.reporting.blocks import Figure
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.outline import Outcome, outcomes_of, outline
from floodwatch.reporting.page import render_page
from floodwatch.reporting.publication import settings_text, slug, table_files
from floodwatch.reporting.results import results_table
from floodwatch.reporting.sections.models import score_figure
from floodwatch.reporting.terminal import terminal_summary
from floodwatch.sources.conversion import ROWS_FILE
from floodwatch.steps.captures import CAPTURES_BY
from floodwatch.steps.challenges import Challenge, ScoreRest
from floodwatch.steps.curves import LearningCurve
from floodwatch.steps.detectors import FalseAlerts
from floodwatch.steps.made_rows import JudgeRows
from floodwatch.steps.matching import (
    choice_of,
    has_failed,
    matching,
    rivals_of,
    steps_beside,
    with_other_leak_setting,
)
from floodwatch.steps.predictions import RowPredictions
from floodwatch.steps.tables import OVER_THE_CAP
from floodwatch.steps.timings import TimeInference
from floodwatch.steps.trials import failure_of
from floodwatch.steps.work import Choice, crew_of, data_of
from floodwatch.storage.store import Artifact, Step, Store


def collect_trials(
    tables: list[Artifact], settings: Settings, *of_each_model: list[Artifact]
) -> tuple[list[Artifact], list[Artifact]]:
    """The trials of the current data and settings, and the study's other finished ones."""
    stored = [trial for trial in dict.fromkeys(chain(*of_each_model)) if trial.exists()]
    current = matching(stored, tables, settings)
    shown = set(current)
    return current, [trial for trial in stored if trial not in shown and not has_failed(trial)]


def time_inference(store: Store, trials: list[Artifact], settings: Settings) -> list[Artifact]:
    steps = [TimeInference(trial, machine_name()) for trial in trials if not has_failed(trial)]
    return crew_of(settings).run_alone("Timing", store, steps)


def challenge_trials(
    store: Store, trials: list[Artifact], second_tables: list[Artifact], settings: Settings
) -> list[Artifact]:
    seconds = {second.record["table"]: second for second in second_tables}
    steps: list[Step] = []
    for trial in (trial for trial in trials if not has_failed(trial)):
        table = trial.linked("table")
        if table.name in seconds or table.record["unseen_rows"]:
            steps.append(Challenge(trial, seconds.get(table.name)))
        if data_of(table, settings).score_rest and table.record["rows_left_out"][OVER_THE_CAP]:
            steps.append(ScoreRest(trial))
        of_captures = table.linked("dataset").record["layout"].startswith(CAPTURES_BY)
        if of_captures and table.record["benign"] is not None:
            steps.append(FalseAlerts(trial, settings.export.false_alarm_rate))
    return crew_of(settings).run("Further tests", store, steps)


def trace_learning_curves(
    store: Store, trials: list[Artifact], settings: Settings, work: list[Choice]
) -> list[Artifact]:
    """For the first fold of each model that is to have one. A run trains only its own models'."""
    wanted, steps = settings.learning_curves, []
    for trial in trials:
        choice, first_fold = choice_of(trial), trial.record["about"]["fold"] == 0
        if (
            choice.model in wanted.models
            and choice.seed == 0
            and first_fold
            and not has_failed(trial)
        ):
            again = next(
                step for _, step in steps_beside(trial, settings) if store.locate(step) == trial
            )
            step = LearningCurve(again, wanted.points)
            steps += [step] if choice in work or store.locate(step).exists() else []
    return crew_of(settings).run("Learning curves", store, steps)


def judge_made_rows(store: Store, trials: list[Artifact], settings: Settings) -> list[Artifact]:
    """In each fold where a GAN was tried, its rows and those of the cheap balancers beside it."""
    balances = list(dict.fromkeys(trial.linked("balance") for trial in trials))
    with_gans = {each.record["audit"] for each in balances if "generators" in each.record}
    steps = [
        JudgeRows(each)
        for each in balances
        if each.record["audit"] in with_gans and each.record["made_rows"]
    ]
    return crew_of(settings).run("Judging rows", store, steps)


def gather_findings(settings: Settings, *manifests: list[Artifact]) -> Findings:
    """The last manifests are those of each GAN's generators."""
    return Findings(settings, *manifests[: -len(GANS)], list(chain(*manifests[-len(GANS) :])))  # type: ignore[call-arg]


def write_report(
    store: Store, findings: Findings
) -> tuple[dict[str, bytes], Figure, list[Artifact]]:
    """The page with the files for publication, the figure that Kedro-Viz shows, and their trials."""
    results = results_table(findings)
    outcomes = outcomes_of(findings, results)
    blocks = outline(findings, outcomes)
    files = table_files(blocks) | _prediction_files(store, findings, outcomes)
    files["settings.yml"] = settings_text(findings.settings).encode()
    files["report.html"] = render_page(blocks).encode()
    click.echo(terminal_summary(findings, outcomes))
    return files, score_figure(results), _trials_behind(findings)


def _trials_behind(findings: Findings) -> list[Artifact]:
    """A search's winner is shown only while all its rivals are stored."""
    settings = findings.settings
    shown = [
        *findings.trials,
        *with_other_leak_setting(findings.other_trials, findings.tables, settings),
    ]
    places = (place for trial in shown for _, place in rivals_of(trial, settings))
    return [each for place in places for each in (place, failure_of(place)) if each.exists()]


def _prediction_files(
    store: Store, findings: Findings, outcomes: list[Outcome]
) -> dict[str, bytes]:
    files = {}
    for outcome in outcomes:
        best = outcome.advice and (outcome.advice.chosen or outcome.advice.figures.index[0])
        for name, trials in findings.configurations(outcome.table).items():
            if findings.settings.predictions == "all" or (
                findings.settings.predictions != "none" and name == best
            ):
                rows = store.ensure(RowPredictions(tuple(trials)))
                files[f"predictions/{slug(outcome.title)}/{slug(name)}.parquet"] = rows.read(
                    ROWS_FILE
                )
    return files
