"""The plan: a table with a row for each trial that the settings ask for, and roughly what it costs.

Each training pipeline runs the rows that bear its name.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from floodwatch.config.schema import Settings
from floodwatch.engine.executor import PROCESS_BYTES, Executor
from floodwatch.engine.store import Artifact
from floodwatch.errors import UserError
from floodwatch.ml.balancing.interface import wanted_rows
from floodwatch.ml.balancing.registry import GANS
from floodwatch.study.data.folds import table_of
from floodwatch.study.evaluation.matching import models_of_earlier_versions
from floodwatch.study.planning.choices import (
    MODEL_PIPELINES,
    NAMED_MODELS,
    TRAINING_PIPELINES,
    Choice,
    choices_of,
    draws_of,
    named_models,
)
from floodwatch.study.planning.steps import balance_step, selection_step, trial_step
from floodwatch.study.session import device_of
from floodwatch.study.training import estimates

_LINE = ["dataset", "task", "model", "selector", "balancer", "split"]
COLUMNS = [
    "pipeline",
    *_LINE,
    "seed",
    "fold",
    "variant",
    "done",
    "core_seconds",
    "memory_bytes",
    "disk_bytes",
    "audit",
    "trial",
]
_START_SECONDS, _TIMING_SECONDS = 4, 0.3


def make_plan(
    audits: list[Artifact], stored_trials: list[Artifact], settings: Settings
) -> pd.DataFrame:
    if any("rows" not in audit.linked("fold").record for audit in audits):
        raise UserError("These folds are of an earlier version. Run --pipeline=preprocess first.")
    work = {
        name: list(_trials_of(name, settings.models, audits, settings))
        for name in TRAINING_PIPELINES
    }
    if named := named_models(settings):
        # Exporting a model that an earlier version trained does not train it again.
        tables = list(dict.fromkeys(map(table_of, audits)))
        if untrained := sorted(
            set(named) - models_of_earlier_versions(stored_trials, tables, named, settings),
            key=named.index,
        ):
            work[NAMED_MODELS] = [
                trial
                for name in MODEL_PIPELINES
                for trial in _trials_of(name, untrained, audits, settings)
            ]
    rows = [row for pipeline, trials in work.items() for row in _rows(pipeline, trials, settings)]
    return pd.DataFrame(rows, columns=COLUMNS).drop_duplicates(["pipeline", "trial"])


def planned(
    plan: pd.DataFrame, pipeline: str, **wanted: Collection[str]
) -> Iterator[tuple[str, Choice]]:
    """The audit's name and the choice of each of a pipeline's rows that has the wanted values."""
    rows = plan[plan["pipeline"] == pipeline]
    for column, values in wanted.items():
        rows = rows[rows[column].isin(values)]
    for row in rows.itertuples():
        yield row.audit, Choice(row.model, row.selector, row.balancer, json.loads(row.variant))


def _trials_of(
    pipeline: str, models: list[str] | None, audits: list[Artifact], settings: Settings
) -> Iterator[tuple[Artifact, Choice]]:
    choices = list(choices_of(pipeline, settings, models))
    for audit in audits:
        about = audit.record["about"]
        if (about["split"], about["seed"]) in draws_of(table_of(audit), pipeline, settings):
            yield from ((audit, choice) for choice in choices)


def _rows(
    pipeline: str, trials: list[tuple[Artifact, Choice]], settings: Settings
) -> Iterator[dict[str, Any]]:
    """The plan's rows. A selection or a balance that trials share is charged to the first of them."""
    counted: set[Artifact] = set()
    has_gpu = device_of(settings) == "cuda"
    for audit, choice in trials:
        select, balance = (
            selection_step(audit, choice, settings),
            balance_step(audit, choice, settings),
        )
        counts = np.array(audit.linked("fold").record["rows"]["training"])
        new_rows = wanted_rows(counts, balance.growth) if balance.growth else np.zeros(1)
        if choice.balancer in GANS and not new_rows.any():
            continue  # No class is rare, so the trial would only repeat the balancer `none`.
        step = trial_step(audit.store.locate(select), audit.store.locate(balance), choice, settings)
        trial, columns = audit.store.locate(step), len(audit.record["inputs"])
        rows, all_rows = (
            counts.sum() + new_rows.sum(),
            table_of(audit).record["rows"] + new_rows.sum(),
        )
        seconds = estimates.training_seconds(
            step.entry, step.settings, rows, columns, step.device == "cuda"
        )
        shared = {
            step.selection: estimates.selection_seconds(select.settings, counts.sum(), columns),
            step.balance: estimates.synthesis_seconds(
                balance.settings, new_rows.sum(), int((new_rows > 0).sum()), has_gpu
            ),
        }
        if not (done := trial.exists()):
            seconds += sum(shared[part] for part in shared.keys() - counted if not part.exists())
            counted.update(shared)
        yield audit.record["about"] | {
            "pipeline": pipeline,
            "model": choice.model,
            "selector": choice.selector,
            "balancer": choice.balancer,
            "variant": json.dumps(choice.changes),
            "done": done,
            "core_seconds": 0 if done else round(seconds, 1),
            "memory_bytes": int(estimates.trial_bytes(step.entry, all_rows, columns, len(counts))),
            "disk_bytes": 0
            if done
            else int(2 * all_rows * len(counts) + 4 * new_rows.sum() * columns + 20 * rows),
            "audit": audit.name,
            "trial": trial.name,
        }


def seconds_of(plan: pd.DataFrame, executor: Executor) -> float:
    """The plan's estimated wall time. Timing is serial, and at most 8 cores count."""
    busy_cores = max(1, 0.9 * min(executor.cores, 8))
    return (
        plan["core_seconds"].sum() / busy_cores
        + _TIMING_SECONDS * (~plan["done"].astype(bool)).sum()
    )


def rows_of_pipelines(plan: pd.DataFrame, pipelines: Collection[str]) -> pd.DataFrame:
    return plan[plan["pipeline"].isin(pipelines)].drop_duplicates("trial")


def describe_plan(plan: pd.DataFrame, executor: Executor) -> str:
    """The plan with its folds and seeds summed, and then the totals."""
    lines = [
        (*line, len(rows), rows["done"].sum(), _duration(seconds_of(rows, executor)))
        for line, rows in plan.groupby(_LINE, sort=False)
    ]
    table = pd.DataFrame(lines, columns=[*map(str.title, _LINE), "Trials", "Done", "Time"])
    pending = plan[~plan["done"].astype(bool)]
    job_bytes = max(pending["memory_bytes"], default=0)
    workers = min(executor.room_for(job_bytes), len(pending))
    memory = PROCESS_BYTES + (workers * (PROCESS_BYTES + job_bytes) if workers > 1 else job_bytes)
    totals = (
        f"{len(plan)} trials, {len(plan) - len(pending)} of them done. The rest should take about "
        f"{_duration(_START_SECONDS + seconds_of(plan, executor))} on {executor.cores} cores, "
        f"{memory / 1e9:.1f} GB of memory and {plan['disk_bytes'].sum() / 1e6:,.0f} MB of disk."
    )
    return f"{table.to_string(index=False)}\n\n{totals}" if lines else totals


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5_400 else f"{seconds / 3_600:.1f} h"
