"""The step that each part of a trial stands for. Nothing is built here."""

from dataclasses import replace

from floodwatch.config.schema import Settings, SplitMethod
from floodwatch.config.search import section_of
from floodwatch.config.sections import construct
from floodwatch.engine.store import Artifact
from floodwatch.ml.balancing.registry import GANS
from floodwatch.ml.splits import fold_count
from floodwatch.plugins import load
from floodwatch.study.data.folds import SplitTable
from floodwatch.study.planning.choices import Choice, entry_of
from floodwatch.study.session import device_of
from floodwatch.study.training.balances import BalanceFold
from floodwatch.study.training.generators import GenerateRows, TrainGenerators
from floodwatch.study.training.selections import SelectColumns
from floodwatch.study.training.trials import TrainModel


def fold_steps(
    table: Artifact, settings: Settings, method: SplitMethod, seed: int
) -> list[SplitTable]:
    # A setting that the method ignores must not change the key.
    unused = {"test_share": 0} if method == "folds" else {"folds": 0}
    split = replace(settings.split, method=method, **unused)  # type: ignore[arg-type]
    return [SplitTable(table, split, seed, fold) for fold in range(fold_count(split))]


def selection_step(audit: Artifact, choice: Choice, settings: Settings) -> SelectColumns:
    return SelectColumns(
        audit, choice.selector, section_of(settings, "selector", choice.selector, choice.changes)
    )


def generator_step(audit: Artifact, choice: Choice, settings: Settings) -> TrainGenerators:
    gan = section_of(settings, "balancer", choice.balancer, choice.changes)
    growth = section_of(settings, "balancer", "growth", choice.changes)
    # The quality filter comes after training, so changing it trains nothing.
    return TrainGenerators(
        audit, replace(gan, keep_share=1), growth.rare_share, device_of(settings)
    )


def balance_step(audit: Artifact, choice: Choice, settings: Settings) -> BalanceFold:
    balancer = section_of(settings, "balancer", choice.balancer, choice.changes)
    growth = (
        section_of(settings, "balancer", "growth", choice.changes) if choice.makes_rows else None
    )
    if choice.balancer in GANS:
        generators = audit.store.locate(generator_step(audit, choice, settings))
        return GenerateRows(audit, choice.balancer, balancer, growth, generators=generators)
    return BalanceFold(audit, choice.balancer, balancer, growth)


def trial_step(
    selection: Artifact, balance: Artifact, choice: Choice, settings: Settings
) -> TrainModel:
    model = section_of(settings, "model", choice.model, choice.changes)
    return _trial_step(
        selection, balance, choice, model, settings.features.max_categories, settings
    )


def planned_trial_step(audit: Artifact, choice: Choice, settings: Settings) -> TrainModel:
    """The step of a planned trial, whose selection and balance need not be built yet."""
    selection = audit.store.locate(selection_step(audit, choice, settings))
    balance = audit.store.locate(balance_step(audit, choice, settings))
    return trial_step(selection, balance, choice, settings)


def step_that_made(trial: Artifact, settings: Settings) -> TrainModel:
    """Rebuild a stored trial's step from its record, whatever the model's settings are now."""
    record, choice = trial.record, choice_of(trial)
    model = construct(load(entry_of(choice.model, settings).settings), record["settings"])
    made_from = trial.linked("selection"), trial.linked("balance")
    return _trial_step(*made_from, choice, model, record["options"]["max_categories"], settings)


def choice_of(trial: Artifact) -> Choice:
    about = trial.record["about"]
    return Choice(about["model"], about["selector"], about["balancer"])


def _trial_step(
    selection: Artifact,
    balance: Artifact,
    choice: Choice,
    model: object,
    max_categories: int,
    settings: Settings,
) -> TrainModel:
    entry = entry_of(choice.model, settings)
    device = device_of(settings) if entry.on_gpu else "cpu"
    filed_under = choice.balancer if choice.balancer in GANS else choice.model
    return TrainModel(
        selection, balance, choice.model, entry, model, max_categories, device, filed_under
    )
