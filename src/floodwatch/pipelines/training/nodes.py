from collections.abc import Callable, Collection, Iterator
from functools import reduce
from itertools import chain
from operator import getitem
from typing import Any

import pandas as pd

from floodwatch.config.model_registry import MODELS
from floodwatch.config.sections import EXECUTOR, settings_from
from floodwatch.engine.store import Artifact, Jobs
from floodwatch.errors import UserError
from floodwatch.ml.balancing.registry import BALANCERS, GANS
from floodwatch.study.planning.choices import Choice
from floodwatch.study.planning.plan import planned
from floodwatch.study.planning.steps import balance_step, selection_step, trial_step
from floodwatch.study.session import executor_of
from floodwatch.study.training.trials import failure_of

CHEAP_BALANCERS = [name for name in BALANCERS if name not in GANS]
OUT_OF_STEP = (
    "The plan and what was loaded with it are of different runs. Run the nodes before this one too."
)


def select_columns(
    pipeline: str, plan: pd.DataFrame, audits: list[Artifact], **params: Any
) -> list[Artifact]:
    """The columns that each planned selector chooses in each fold."""
    settings = settings_from(params)
    steps = [
        selection_step(audit, choice, settings)
        for audit, choice in in_audits(audits, plan, pipeline)
    ]
    return executor_of(settings).run("Selections", audits[0].store.jobs(steps))


def balance_classes(
    pipeline: str, plan: pd.DataFrame, audits: list[Artifact], **params: Any
) -> list[Artifact]:
    """The class weights, copies or SMOTE rows that the plan asks for in each fold."""
    settings = settings_from(params)
    places = in_audits(audits, plan, pipeline, balancer=CHEAP_BALANCERS)
    steps = [balance_step(audit, choice, settings) for audit, choice in places]
    return executor_of(settings).run("Balancing", audits[0].store.jobs(steps))


def trial_jobs(
    pipeline: str,
    balancers: Collection[str],
    plan: pd.DataFrame,
    selections: list[Artifact],
    balances: list[Artifact],
    **params: Any,
) -> Jobs:
    """The planned trials with these balancers, of the models whose settings are among `params`."""
    settings, jobs = settings_from(params), {}
    models = [name for name in MODELS if "model" in params or f"model.{name}" in params]
    models += params.get("own_models", ())
    for audit, choice in planned(plan, pipeline, model=models, balancer=balancers):
        selection = _find(selections, audit, "selector", choice)
        step = trial_step(selection, _find(balances, audit, "balancer", choice), choice, settings)
        jobs[selection.store.locate(step)] = step
    return jobs


def train(title: str, jobs_of: Callable[..., Jobs], **inputs: Any) -> list[Artifact]:
    """Train and score the planned trials. One that fails is given with its reason."""
    executor = executor_of(settings_from({name: inputs[name] for name in EXECUTOR}))
    trials = executor.run(title, jobs_of(**inputs))
    return [trial if trial.exists() else failure_of(trial) for trial in trials]


def join_trials(*lists: list[Artifact]) -> list[Artifact]:
    return list(dict.fromkeys(chain(*lists)))


def in_audits(
    audits: list[Artifact], plan: pd.DataFrame, pipeline: str, **wanted: Collection[str]
) -> Iterator[tuple[Artifact, Choice]]:
    by_name = {audit.name: audit for audit in audits}
    for name, choice in planned(plan, pipeline, **wanted):
        if name not in by_name:
            raise UserError(OUT_OF_STEP)
        yield by_name[name], choice


def _find(artifacts: list[Artifact], audit: str, family: str, choice: Choice) -> Artifact:
    """The selection or the balance of this fold, and of this variant of a search."""
    name = getattr(choice, family)
    varied = {
        tuple(path.removeprefix(f"{family}.").removeprefix(f"{name}.").split(".")): value
        for path, value in choice.changes.items()
        if path.startswith(f"{family}.")
    }
    for artifact in artifacts:
        record = artifact.record
        if record["audit"] != audit or record["about"][family] != name:
            continue
        if all(reduce(getitem, keys, record["options"]) == value for keys, value in varied.items()):
            return artifact
    raise UserError(OUT_OF_STEP)
