"""What a run is asked to do, and the step that each part of it stands for."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import product

from joblib import cpu_count

from floodwatch.balancing.registry import BALANCERS
from floodwatch.config.schema import Data, Settings
from floodwatch.errors import UserError, suggest
from floodwatch.evaluation.splits import fold_count
from floodwatch.features.selection.registry import SELECTORS
from floodwatch.models.registry import MODELS
from floodwatch.sources.files import dataset_name
from floodwatch.steps.audits import AuditFold
from floodwatch.steps.balances import BalanceFold
from floodwatch.steps.folds import SplitTable
from floodwatch.steps.selections import SelectColumns
from floodwatch.steps.trials import Trial
from floodwatch.storage.store import Artifact

TRAINING_PIPELINES = tuple(dict.fromkeys(entry.pipeline for entry in MODELS.values()))


@dataclass(frozen=True)
class Choice:
    """One line of work. It is done for each dataset, task and fold."""

    model: str
    selector: str
    balancer: str
    seed: int


def cores_of(settings: Settings) -> int:
    return settings.cores or cpu_count()


def datasets_of(settings: Settings) -> dict[str, Data]:
    """`data.path` if it is set, else the named datasets, else the simulated traffic."""
    if settings.data.path is not None:
        return {dataset_name(settings.data.path): settings.data}
    return settings.datasets or {"simulated": settings.data}


def choose_work(settings: Settings, pipelines: Collection[str]) -> list[Choice]:
    """What these training pipelines run. A name that they cannot serve is refused."""
    _check_names(settings)
    for model in settings.models or ():
        if MODELS[model].pipeline not in pipelines:
            raise UserError(
                f"models={model} is not trained by this pipeline. "
                f"Run it with --pipeline={MODELS[model].pipeline}."
            )
    choices: list[Choice] = []
    for name in pipelines:
        own = settings.pipeline[name]
        lines = product(
            [model for model in settings.models or own.models if MODELS[model].pipeline == name],
            settings.selectors or own.selectors,
            settings.balancers or own.balancers,
            range(settings.seeds or own.seeds),
        )
        choices += [Choice(*line) for line in lines]
    return list(dict.fromkeys(choices))


def _check_names(settings: Settings) -> None:
    for name in settings.pipeline:
        _check("pipeline", [name], TRAINING_PIPELINES)
    _check("learning_curves.models", settings.learning_curves.models, MODELS)
    sections = {f"pipeline.{name}.": work for name, work in settings.pipeline.items()}
    for prefix, section in (sections | {"": settings}).items():
        for key, known in (("models", MODELS), ("selectors", SELECTORS), ("balancers", BALANCERS)):
            _check(prefix + key, getattr(section, key) or (), known)


def _check(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"Setting {setting}: there is no {name!r}. {suggest(name, known)}")


def fold_steps(table: Artifact, settings: Settings, seed: int) -> list[SplitTable]:
    # A setting that the method ignores must not change the key.
    unused = {"test_share": 0} if settings.split.method == "folds" else {"folds": 0}
    split = replace(settings.split, **unused)  # type: ignore[arg-type]
    return [SplitTable(table, split, seed, fold) for fold in range(fold_count(split))]


def audit_step(fold: Artifact, settings: Settings) -> AuditFold:
    return AuditFold(fold, settings.features.audit)


def selection_step(audit: Artifact, selector: str, settings: Settings) -> SelectColumns:
    return SelectColumns(audit, selector, getattr(settings.selector, selector, None))


def balance_step(audit: Artifact, balancer: str, settings: Settings) -> BalanceFold:
    growth = None if balancer in ("none", "weights") else settings.balancer.growth
    return BalanceFold(audit, balancer, getattr(settings.balancer, balancer, None), growth)


def trial_step(selection: Artifact, balance: Artifact, model: str, settings: Settings) -> Trial:
    own = getattr(settings.model, model)
    return Trial(selection, balance, model, MODELS[model], own, settings.features.max_categories)


def planned_trials(table: Artifact, settings: Settings, choice: Choice) -> list[Trial]:
    """The trial of each fold, without building anything."""
    locate = table.store.locate
    audits = (
        locate(audit_step(locate(f), settings)) for f in fold_steps(table, settings, choice.seed)
    )
    return [
        trial_step(
            locate(selection_step(audit, choice.selector, settings)),
            locate(balance_step(audit, choice.balancer, settings)),
            choice.model,
            settings,
        )
        for audit in audits
    ]
