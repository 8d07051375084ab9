"""Sort a study's stored trials into those that the current data and settings would make, and the rest."""

from collections.abc import Iterable
from dataclasses import replace

from floodwatch.balancing.registry import BALANCERS
from floodwatch.config.schema import Settings
from floodwatch.features.selection.registry import SELECTORS
from floodwatch.steps.jobs import failure_of
from floodwatch.steps.tables import PrepareTable
from floodwatch.steps.work import Choice, datasets_of, planned_trials
from floodwatch.storage.store import Artifact


def choice_of(trial: Artifact) -> Choice:
    about = trial.record["about"]
    return Choice(about["model"], about["selector"], about["balancer"], about["seed"])


def has_failed(trial: Artifact) -> bool:
    return "error" in trial.record


def matching(
    trials: Iterable[Artifact], tables: list[Artifact], settings: Settings
) -> list[Artifact]:
    """The trials, finished or failed, that these settings would make from these tables."""
    by_name = {table.name: table for table in tables}
    candidates = {trial for trial in trials if trial.record["table"] in by_name}
    found = []
    for name, choice in {(trial.record["table"], choice_of(trial)) for trial in candidates}:
        if choice.selector in SELECTORS and choice.balancer in BALANCERS:
            for step in planned_trials(by_name[name], settings, choice):
                planned = by_name[name].store.locate(step)
                found += [each for each in (planned, failure_of(planned)) if each in candidates][:1]
    return sorted(found, key=lambda trial: sorted(trial.record["about"].items(), key=_report_order))


def _report_order(item: tuple[str, object]) -> int:
    order = ("dataset", "task", "leaks_kept", "model", "selector", "balancer", "seed", "fold")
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
