from itertools import chain

import click

from floodwatch.balancing.registry import GANS
from floodwatch.config.schema import Settings
from floodwatch.energy.machine import machine_name
from floodwatch.reporting.blocks import Figure
from floodwatch.reporting.controls import control_steps, stored_controls
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.outline import Outcome, outcomes_of, outline
from floodwatch.reporting.page import render_page
from floodwatch.reporting.publication import settings_text, slug, table_files
from floodwatch.reporting.results import results_table
from floodwatch.reporting.sections.models import score_figure
from floodwatch.reporting.terminal import terminal_summary
from floodwatch.sources.conversion import ROWS_FILE
from floodwatch.steps.challenges import Challenge, ScoreRest, second_table_for
from floodwatch.steps.false_alerts import FalseAlerts, can_replay
from floodwatch.steps.made_rows import JudgeRows
from floodwatch.steps.matching import choice_of, has_failed, match_trials, whole_trials
from floodwatch.steps.predictions import RowPredictions
from floodwatch.steps.retraining import LearningCurve, stored_about
from floodwatch.steps.tables import OVER_THE_CAP
from floodwatch.steps.timings import TimeInference
from floodwatch.steps.work import Choice, crew_of, data_of
from floodwatch.storage.store import Artifact, Step, Store


def collect_trials(
    tables: list[Artifact], settings: Settings, *of_each_model: list[Artifact]
) -> tuple[list[Artifact], list[Artifact]]:
    """The trials of the current data and settings, and the study's others."""
    stored = whole_trials(chain(*of_each_model))
    shown = dict.fromkeys(match.trial for match in match_trials(stored, tables, settings))
    return list(shown), [trial for trial in stored if trial not in shown]


def time_inference(store: Store, trials: list[Artifact], settings: Settings) -> list[Artifact]:
    steps = [TimeInference(trial, machine_name()) for trial in trials if not has_failed(trial)]
    return crew_of(settings).run_alone("Timing", store, steps)


def challenge_trials(
    store: Store, trials: list[Artifact], second_tables: list[Artifact], settings: Settings
) -> list[Artifact]:
    steps: list[Step] = []
    for trial in (trial for trial in trials if not has_failed(trial)):
        table, second = trial.linked("table"), second_table_for(trial, second_tables)
        if second or table.record["unseen_rows"]:
            steps.append(Challenge(trial, second))
        if data_of(table, settings).score_rest and table.record["rows_left_out"][OVER_THE_CAP]:
            steps.append(ScoreRest(trial))
        if can_replay(trial):
            steps.append(FalseAlerts(trial, settings.export.false_alarm_rate))
    return crew_of(settings).run("Further tests", store, steps)


def trace_learning_curves(
    store: Store,
    tables: list[Artifact],
    trials: list[Artifact],
    other_trials: list[Artifact],
    settings: Settings,
    work: list[Choice],
) -> list[Artifact]:
    """For the first fold of each model that is to have one. A run trains only its own models'."""
    wanted = settings.learning_curves
    candidates = [
        each for each in (*trials, *other_trials) if choice_of(each).model in wanted.models
    ]
    first = [
        match
        for match in match_trials(candidates, tables, settings)
        if match.trial.record["about"]["seed"] == match.trial.record["about"]["fold"] == 0
        and not has_failed(match.trial)
    ]
    steps = [
        LearningCurve(each.step, wanted.points)
        for each in first
        if each.step and choice_of(each.trial) in work
    ]
    traced = crew_of(settings).run("Learning curves", store, steps)
    return stored_about(store, LearningCurve.kind, [match.trial for match in first]) + traced


def run_controls(
    store: Store,
    settings: Settings,
    work: list[Choice],
    tables: list[Artifact],
    audits: list[Artifact],
    trials: list[Artifact],
    other_trials: list[Artifact],
    timings: list[Artifact],
) -> list[Artifact]:
    """Train the leading model again where its score is in doubt. A run with no work trains none."""
    findings = Findings(settings, tables, audits, trials, other_trials, timings)
    steps = control_steps(findings) if work else []
    built = crew_of(settings).run("Controls", store, steps)
    return stored_controls(store, findings) + built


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
    shown = (*findings.matches.values(), *findings.with_other_leak_setting.values())
    return list(dict.fromkeys(trial for match in shown for _, trial in match.variants))


def _prediction_files(
    store: Store, findings: Findings, outcomes: list[Outcome]
) -> dict[str, bytes]:
    files = {}
    for outcome in outcomes:
        best = outcome.advice and outcome.advice.featured
        for name, trials in findings.configurations(outcome.table).items():
            if findings.settings.predictions == "all" or (
                findings.settings.predictions != "none" and name == best
            ):
                rows = store.ensure(RowPredictions(tuple(trials)))
                files[f"predictions/{slug(outcome.title)}/{slug(name)}.parquet"] = rows.read(
                    ROWS_FILE
                )
    return files
