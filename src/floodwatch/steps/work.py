"""What a run is asked to do, and the step that each part of it stands for."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from joblib import cpu_count

from floodwatch.balancing.registry import BALANCERS
from floodwatch.config.schema import Data, Settings
from floodwatch.config.search import Changes, changed, changes_to_try, check_space, section_of
from floodwatch.errors import UserError, suggest
from floodwatch.evaluation.splits import fold_count
from floodwatch.features.selection.registry import SELECTORS
from floodwatch.models.own import own_entry
from floodwatch.models.registry import MODELS, OWN, ModelEntry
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


def entry_of(model: str, settings: Settings) -> ModelEntry:
    return MODELS.get(model) or own_entry(model, settings.own_models[model].path)


def choose_work(settings: Settings, pipelines: Collection[str]) -> list[Choice]:
    """What these training pipelines run. A name that they cannot serve is refused."""
    _check_names(settings)
    check_space(settings)
    for model in settings.models or ():
        if (needed := entry_of(model, settings).pipeline) not in (*pipelines, OWN):
            raise UserError(
                f"models={model} is not trained by this pipeline. Run it with --pipeline={needed}."
            )
    choices: list[Choice] = []
    for name in pipelines:
        own = settings.pipeline[name]
        models = settings.models or [*own.models, *settings.own_models]
        lines = product(
            [model for model in models if entry_of(model, settings).pipeline in (name, OWN)],
            settings.selectors or own.selectors,
            settings.balancers or own.balancers,
            range(settings.seeds or own.seeds),
        )
        choices += [Choice(*line) for line in lines]
    return list(dict.fromkeys(choices))


def variants_of(settings: Settings, choice: Choice) -> list[tuple[Changes, Settings]]:
    """The settings under which this line of work is tried: one set, unless a search varies it."""
    sections = [
        f"model.{choice.model}",
        f"selector.{choice.selector}",
        f"balancer.{choice.balancer}",
    ]
    sections += ["balancer.growth"] * _makes_rows(choice.balancer)
    return [(changes, changed(settings, changes)) for changes in changes_to_try(settings, sections)]


def planned(
    audits: list[Artifact], settings: Settings, work: list[Choice]
) -> Iterator[tuple[Artifact, Choice, Settings]]:
    """Each fold that each line of work is to run in, once for each variant of the settings."""
    for choice in work:
        for _, variant in variants_of(settings, choice):
            for audit in audits:
                if audit.record["about"]["seed"] == choice.seed:
                    yield audit, choice, variant


def _makes_rows(balancer: str) -> bool:
    return balancer not in ("none", "weights")


def _check_names(settings: Settings) -> None:
    for name in settings.pipeline:
        _check("pipeline", [name], TRAINING_PIPELINES)
    models = [*MODELS, *settings.own_models]
    _check("learning_curves.models", settings.learning_curves.models, models)
    sections = {f"pipeline.{name}.": work for name, work in settings.pipeline.items()}
    for prefix, section in (sections | {"": settings}).items():
        for key, known in (("models", models), ("selectors", SELECTORS), ("balancers", BALANCERS)):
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


def selection_step(audit: Artifact, choice: Choice, settings: Settings) -> SelectColumns:
    return SelectColumns(audit, choice.selector, section_of(settings, "selector", choice.selector))


def balance_step(audit: Artifact, choice: Choice, settings: Settings) -> BalanceFold:
    growth = settings.balancer.growth if _makes_rows(choice.balancer) else None
    return BalanceFold(
        audit, choice.balancer, section_of(settings, "balancer", choice.balancer), growth
    )


def trial_step(audit: Artifact, choice: Choice, settings: Settings) -> Trial:
    """It builds nothing, so it also tells where a trial would be."""
    return Trial(
        audit.store.locate(selection_step(audit, choice, settings)),
        audit.store.locate(balance_step(audit, choice, settings)),
        choice.model,
        entry_of(choice.model, settings),
        section_of(settings, "model", choice.model),
        settings.features.max_categories,
        settings.device,
    )


def planned_audits(table: Artifact, settings: Settings, seed: int) -> list[Artifact]:
    locate = table.store.locate
    return [
        locate(audit_step(locate(fold), settings)) for fold in fold_steps(table, settings, seed)
    ]
