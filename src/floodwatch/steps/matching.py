"""Sort a study's stored trials into those that the current data and settings would make, and the rest."""

from collections.abc import Iterable
from dataclasses import replace

from floodwatch.balancing.registry import BALANCERS
from floodwatch.config.schema import Settings
from floodwatch.config.search import Changes
from floodwatch.features.selection.registry import SELECTORS
from floodwatch.models.registry import MODELS
from floodwatch.steps.tables import PrepareTable
from floodwatch.steps.trials import Trial, failure_of
from floodwatch.steps.work import (
    Choice,
    datasets_of,
    planned_audits,
    splits_in_use,
    trial_step,
    variants_of,
)
from floodwatch.storage.store import Artifact


def choice_of(trial: Artifact) -> Choice:
    about = trial.record["about"]
    return Choice(
        about["model"], about["selector"], about["balancer"], about["seed"], about["split"]
    )


def has_failed(trial: Artifact) -> bool:
    return "error" in trial.record


def validation_score(trial: Artifact) -> float:
    return trial.record["validation"]["summary"]["macro_f1"]


def matching(
    trials: Iterable[Artifact], tables: list[Artifact], settings: Settings
) -> list[Artifact]:
    """The trials, finished or failed, that these settings would make from these tables.

    Of a search's variants, each fold gives the one that did best on its validation rows.
    """
    by_name = {table.name: table for table in tables}
    stored = {trial: trial for trial in trials if trial.record["table"] in by_name}
    found = []
    for name, choice in {(trial.record["table"], choice_of(trial)) for trial in stored}:
        known = choice.model in (*MODELS, *settings.own_models) and choice.split in splits_in_use(
            settings
        )
        if not (known and choice.selector in SELECTORS and choice.balancer in BALANCERS):
            continue
        variants = variants_of(settings, choice)
        for audit in planned_audits(by_name[name], settings, choice):
            places = [audit.store.locate(trial_step(audit, choice, each)) for _, each in variants]
            tried = [
                each
                for place in places
                if (each := stored.get(place) or stored.get(failure_of(place)))
            ]
            if len(tried) == len(places):
                finished = [trial for trial in tried if not has_failed(trial)]
                found.append(max(finished, key=validation_score) if finished else tried[0])
    return sorted(found, key=lambda trial: sorted(trial.record["about"].items(), key=_report_order))


def steps_beside(trial: Artifact, settings: Settings) -> list[tuple[Changes, Trial]]:
    """The steps of every variant that is tried in this trial's place, its own among them."""
    audit, choice = trial.linked("selection").linked("audit"), choice_of(trial)
    return [
        (changes, trial_step(audit, choice, each))
        for changes, each in variants_of(settings, choice)
    ]


def rivals_of(trial: Artifact, settings: Settings) -> list[tuple[Changes, Artifact]]:
    return [(changes, trial.store.locate(step)) for changes, step in steps_beside(trial, settings)]


def _report_order(item: tuple[str, object]) -> int:
    order = (
        "dataset",
        "task",
        "leaks_kept",
        "split",
        "model",
        "selector",
        "balancer",
        "seed",
        "fold",
    )
    return order.index(item[0])


def with_other_leak_setting(
    trials: Iterable[Artifact], tables: list[Artifact], settings: Settings
) -> list[Artifact]:
    """The finished trials that differ from the current ones in `features.keep_leaks` alone."""
    features = replace(settings.features, keep_leaks=not settings.features.keep_leaks)
    data = datasets_of(settings)
    twins = [
        table.store.locate(
            PrepareTable.of(
                table.linked("dataset"), about["task"], data[about["dataset"]], features
            )
        )
        for table in tables
        if (about := table.record["about"])["dataset"] in data
    ]
    return [trial for trial in matching(trials, twins, settings) if not has_failed(trial)]
