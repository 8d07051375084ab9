"""The control experiments that the report's first lines need."""

from floodwatch.engine.store import Artifact
from floodwatch.ml.splits import TIME_METHODS
from floodwatch.reporting.findings import Findings, about
from floodwatch.reporting.outline import outcomes_of
from floodwatch.reporting.results import results_table
from floodwatch.reporting.summaries import columns_that_carry_the_score
from floodwatch.study.planning.steps import step_that_made
from floodwatch.study.training.retraining import (
    RandomSplit,
    Retraining,
    WithoutColumns,
    stored_about,
)


def control_steps(findings: Findings) -> list[Retraining]:
    """For each table's leading model: without the suspect columns, and without the cut in time."""
    suspects = {table: _suspects(table, findings) for table in findings.tables}
    in_time = any(trial.record["about"]["split"] in TIME_METHODS for trial in findings.finished)
    leaks_kept = findings.tables[0].record["about"]["leaks_kept"]
    if leaks_kept or not (in_time or any(suspects.values())):
        return []
    steps: list[Retraining] = []
    for outcome in outcomes_of(findings, results_table(findings)):
        trials = (
            findings.configurations(outcome.table)[outcome.advice.featured]
            if outcome.advice
            else []
        )
        columns, dataset = suspects[outcome.table], outcome.table.linked("dataset").record
        for trial in filter(findings.is_current, trials):
            step = step_that_made(trial, findings.settings)
            if columns and set(step.selection.linked("audit").record["inputs"]) - set(columns):
                steps.append(WithoutColumns(step, columns))
            # Simulated floods do not change with time, so there is nothing to learn of them.
            if about(trials)["split"] in TIME_METHODS and not dataset["mixed"]:
                steps.append(RandomSplit(step, findings.settings.split))
    return steps


def stored_controls(findings: Findings) -> list[Artifact]:
    """The stored controls of the shown trials, if they left out the columns that are suspect now."""
    found = []
    for table in findings.tables:
        trials = [trial for group in findings.configurations(table).values() for trial in group]
        for control in stored_about(trials, WithoutColumns.kind):
            without = control.record.get("without_columns")
            if not without or tuple(without["columns"]) == _suspects(table, findings):
                found.append(control)
    return found


def _suspects(table: Artifact, findings: Findings) -> tuple[str, ...]:
    return tuple(sorted(columns_that_carry_the_score(findings.audits_of(table))))
