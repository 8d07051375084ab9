from collections.abc import Sequence
from itertools import chain
from typing import Any

import click
import pandas as pd

from floodwatch.config.sections import settings_from
from floodwatch.energy.machine import machine_name
from floodwatch.engine.store import Artifact, Jobs, Step
from floodwatch.ml.balancing.registry import GANS
from floodwatch.reporting.blocks import Figure
from floodwatch.reporting.controls import control_steps, stored_controls
from floodwatch.reporting.findings import Findings
from floodwatch.reporting.outline import Outcome, outcomes_of, outline
from floodwatch.reporting.page import render_page
from floodwatch.reporting.publication import settings_text, slug, table_files
from floodwatch.reporting.results import results_table
from floodwatch.reporting.sections.models import score_figure
from floodwatch.reporting.terminal import terminal_summary
from floodwatch.study.data.batches import Batches
from floodwatch.study.data.tables import OVER_THE_CAP
from floodwatch.study.evaluation.false_alerts import FalseAlerts, can_replay
from floodwatch.study.evaluation.matching import Matches, has_failed
from floodwatch.study.evaluation.predictions import RowPredictions
from floodwatch.study.evaluation.robustness import ScoreRest, TestRobustness, second_table_for
from floodwatch.study.evaluation.synthetic_rows import JudgeRows
from floodwatch.study.evaluation.timings import TimeInference
from floodwatch.study.planning.choices import data_named
from floodwatch.study.planning.steps import step_that_made
from floodwatch.study.session import executor_of
from floodwatch.study.training.retraining import LearningCurve, stored_about
from floodwatch.tables.conversion import ROWS_FILE


def collect_trials(tables: list[Artifact], **inputs: Any) -> tuple[list[Artifact], Matches]:
    """The trials of the current data and settings: those just trained, and any stored ones."""
    lists = [inputs.pop(name) for name in list(inputs) if name.endswith("_trials")]
    matches = Matches.of(chain(*lists), tables, settings_from(inputs))
    return [match.trial for match in matches.shown], matches


def time_inference(trials: list[Artifact], **params: Any) -> list[Artifact]:
    """Each model's speed and energy in prediction, one at a time on this machine."""
    steps = [TimeInference(trial, machine_name()) for trial in trials if not has_failed(trial)]
    return executor_of(settings_from(params)).run_here("Timing", _jobs(trials, steps))


def test_robustness(
    trials: list[Artifact], second_tables: list[Artifact], **params: Any
) -> list[Artifact]:
    """Score each model on unseen attacks, a second table, the rows over the cap and whole captures."""
    settings = settings_from(params)
    steps: list[Step] = []
    # An earlier version's converted files cannot be made again once they are damaged.
    is_whole = {
        table: all(part.exists() for part in Batches(table.linked("dataset"), False).parts)
        for table in {trial.linked("table") for trial in trials}
    }
    for trial in (trial for trial in trials if not has_failed(trial)):
        table, second = trial.linked("table").record, second_table_for(trial, second_tables)
        if second or table["unseen_rows"]:
            steps.append(TestRobustness(trial, second))
        if not is_whole[trial.linked("table")]:
            continue
        if (
            data_named(table["about"]["dataset"], settings).score_rest
            and table["rows_left_out"][OVER_THE_CAP]
        ):
            steps.append(ScoreRest(trial))
        if can_replay(trial):
            steps.append(FalseAlerts(trial, settings.export.false_alarm_rate))
    return executor_of(settings).run("Robustness tests", _jobs(trials, steps))


def judge_synthetic_rows(trials: list[Artifact], **params: Any) -> list[Artifact]:
    """In each fold where a GAN was tried, its rows and those of the cheap balancers beside it."""
    balances = list(dict.fromkeys(trial.linked("balance") for trial in trials))
    with_gans = {
        rows.record["audit"] for rows in balances if rows.record["about"]["balancer"] in GANS
    }
    steps = [
        JudgeRows(rows)
        for rows in balances
        if rows.record["audit"] in with_gans and rows.record["made_rows"]
    ]
    return executor_of(settings_from(params)).run("Judging rows", _jobs(trials, steps))


def trace_learning_curves(matches: Matches, **params: Any) -> list[Artifact]:
    """Train the first fold of each model in `learning_curves.models` again, on growing shares of its rows."""
    settings, steps, earlier = settings_from(params), [], []
    for match in matches.shown:
        about = match.trial.record["about"]
        is_wanted = (
            about["model"] in settings.learning_curves.models
            and about["seed"] == about["fold"] == 0
        )
        if is_wanted and not match.is_current:
            earlier.append(match.trial)
        elif is_wanted and not has_failed(match.trial):
            steps.append(
                LearningCurve(
                    step_that_made(match.trial, settings), settings.learning_curves.points
                )
            )
    jobs = _jobs([match.trial for match in matches.shown], steps)
    return stored_about(earlier, LearningCurve.kind) + executor_of(settings).run(
        "Learning curves", jobs
    )


def run_controls(**inputs: Any) -> list[Artifact]:
    """Train the leading model again without its suspect columns, and without a cut in time."""
    findings = Findings.of(inputs)
    jobs = _jobs(findings.trials, control_steps(findings))
    return stored_controls(findings) + executor_of(findings.settings).run("Controls", jobs)


def record_settings(trials: list[Artifact], **params: Any) -> str:
    """The settings that repeat this run. It takes `trials` so that it runs whenever they change."""
    return settings_text(params)


def write_report(
    run_settings: str, **inputs: Any
) -> tuple[pd.DataFrame, dict[str, bytes], Figure, list[Artifact]]:
    """The results, the page with its files, the figure of the scores, and the trials behind them."""
    findings = Findings.of(inputs)
    results = results_table(findings)
    outcomes = outcomes_of(findings, results)
    blocks = outline(findings, outcomes, run_settings)
    files = table_files(blocks) | _prediction_files(findings, outcomes)
    files |= {"settings.yml": run_settings.encode(), "report.html": render_page(blocks).encode()}
    click.echo(terminal_summary(findings, outcomes))
    return results, files, score_figure(results), findings.matches.needed


def _jobs(trials: list[Artifact], steps: Sequence[Step]) -> Jobs:
    return trials[0].store.jobs(steps) if steps else {}


def _prediction_files(findings: Findings, outcomes: list[Outcome]) -> dict[str, bytes]:
    files, wanted = {}, findings.settings.predictions
    for outcome in outcomes:
        featured = outcome.advice and outcome.advice.featured
        for name, trials in findings.configurations(outcome.table).items():
            if wanted == "all" or (wanted == "recommended" and name == featured):
                rows = outcome.table.store.ensure(RowPredictions(tuple(trials)))
                files[f"predictions/{slug(outcome.title)}/{slug(name)}.parquet"] = rows.read(
                    ROWS_FILE
                )
    return files
