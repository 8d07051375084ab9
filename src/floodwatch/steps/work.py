"""What a run is asked to do, and the step that each part of it stands for."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

import psutil
from joblib import cpu_count

from floodwatch.balancing.registry import BALANCERS, GANS
from floodwatch.compute.cluster import Cluster
from floodwatch.compute.crew import Crew
from floodwatch.config.schema import Data, Settings, SplitMethod
from floodwatch.config.search import Changes, changed, changes_to_try, check_space, section_of
from floodwatch.errors import UserError, suggest
from floodwatch.evaluation.splits import fold_count
from floodwatch.features.selection.registry import SELECTORS
from floodwatch.models.default_device import default_device
from floodwatch.models.own import own_entry
from floodwatch.models.registry import MODELS, OWN, ModelEntry
from floodwatch.sources.capture_files import find_captures
from floodwatch.sources.files import dataset_name
from floodwatch.steps.audits import AuditFold
from floodwatch.steps.balances import BalanceFold
from floodwatch.steps.captures import are_benign_only
from floodwatch.steps.folds import SplitTable
from floodwatch.steps.generators import GenerateRows, TrainGenerators
from floodwatch.steps.selections import SelectColumns
from floodwatch.steps.trials import Trial
from floodwatch.storage.files import Credentials
from floodwatch.storage.store import Artifact

GAN_PIPELINE = "gan_augment"
MODEL_PIPELINES = tuple(dict.fromkeys(entry.pipeline for entry in MODELS.values()))
TRAINING_PIPELINES = (*MODEL_PIPELINES, GAN_PIPELINE)
_MEMORY_SHARE = 0.75


@dataclass(frozen=True)
class Choice:
    """One line of work. It is done for each dataset, task and fold."""

    model: str
    selector: str
    balancer: str
    seed: int
    split: SplitMethod
    pipeline: str = field(default="", compare=False)


def crew_of(settings: Settings) -> Crew:
    """The same one throughout a run, so that jobs which were started ahead are found again."""
    memory = (settings.memory_gb or 0) * 1e9 or _MEMORY_SHARE * psutil.virtual_memory().total
    return _crew(settings.cores or cpu_count(), memory, settings.cluster)


_crew = cache(Crew)


def device_of(settings: Settings) -> str:
    """Where networks and GANs train. It is part of their keys, as a GPU rounds differently."""
    if settings.device != "auto":
        return settings.device
    crew = crew_of(settings)
    return _device_of_workers(crew.cluster) if crew.cluster else default_device()


@cache
def _device_of_workers(cluster: Cluster) -> str:
    devices = set(cluster.on_each_worker(default_device))
    return devices.pop() if len(devices) == 1 else "auto"


def datasets_of(settings: Settings) -> dict[str, Data]:
    """`data.path` if it is set, else the named datasets, else the simulated traffic."""
    if settings.data.path is not None:
        return {dataset_name(settings.data.path): settings.data}
    return settings.datasets or {"simulated": settings.data}


def data_of(table: Artifact, settings: Settings) -> Data:
    return datasets_of(settings).get(table.record["about"]["dataset"], settings.data)


def with_splits_for_captures(settings: Settings, credentials: Credentials) -> Settings:
    """Windows of one capture are alike, so a random split of them would flatter every model."""
    benign_only = [
        are_benign_only(captures, data)
        for data in datasets_of(settings).values()
        if data.path and not settings.split.method
        if (captures := find_captures(data.path, credentials))
    ]
    if not benign_only:
        return settings
    method: SplitMethod = "time_per_label" if all(benign_only) else "file"
    return replace(settings, split=replace(settings.split, method=method))


def entry_of(model: str, settings: Settings) -> ModelEntry:
    return MODELS.get(model) or own_entry(model, settings.own_models[model].path)


def choose_work(settings: Settings, pipelines: Collection[str]) -> list[Choice]:
    """What these training pipelines run. A name that they cannot serve is refused."""
    _check_names(settings)
    check_space(settings)
    for model in settings.models or ():
        needed = entry_of(model, settings).pipeline
        if needed not in (*pipelines, OWN) and GAN_PIPELINE not in pipelines:
            raise UserError(
                f"models={model} is not trained by this pipeline. Run it with --pipeline={needed}."
            )
    if (gans := set(settings.balancers or ()) & set(GANS)) and GAN_PIPELINE not in pipelines:
        raise UserError(f"balancers={min(gans)} is a GAN. Run it with --pipeline={GAN_PIPELINE}.")
    return list(dict.fromkeys(choice for name in pipelines for choice in _work_of(name, settings)))


def work_of_run(settings: Settings, named: Collection[str]) -> list[Choice]:
    """What a run of these pipelines prepares or trains.

    `report` and `export` use the trials that the study has, but `export` trains a model that it
    is named.
    """
    training = [name for name in TRAINING_PIPELINES if name in named]
    work = choose_work(settings, training or TRAINING_PIPELINES)
    if not set(named) <= {"report", "export"}:
        return work
    wanted = settings.models or list(filter(None, [settings.export.model]))
    if wanted and "export" in named:
        return choose_work(replace(settings, models=wanted), MODEL_PIPELINES)
    return []


def _work_of(pipeline: str, settings: Settings) -> Iterator[Choice]:
    own = settings.pipeline[pipeline]
    balancers = settings.balancers or own.balancers
    if pipeline == GAN_PIPELINE:
        pairs = list(product(settings.models or own.models, balancers))
    else:
        models = settings.models or [*own.models, *settings.own_models]
        served = [
            model for model in models if entry_of(model, settings).pipeline in (pipeline, OWN)
        ]
        pairs = list(product(served, [name for name in balancers if name not in GANS]))
    if not settings.models and "smote" in balancers:
        pairs += [(model, "smote") for model in own.baselines]
    for (model, balancer), selector, seed in product(
        pairs, settings.selectors or own.selectors, range(settings.seeds or own.seeds)
    ):
        yield Choice(model, selector, balancer, seed, settings.split.method or own.split, pipeline)


def splits_in_use(settings: Settings) -> list[SplitMethod]:
    methods = (settings.split.method or work.split for work in settings.pipeline.values())
    return list(dict.fromkeys(methods))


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
                if (audit.record["about"]["seed"], audit.record["about"]["split"]) == (
                    choice.seed,
                    choice.split,
                ):
                    yield audit, choice, variant


def _makes_rows(balancer: str) -> bool:
    return balancer not in ("none", "weights")


def _check_names(settings: Settings) -> None:
    if taken := set(settings.own_models) & {*GANS, OWN}:
        raise UserError(f"model.{min(taken)}: floodwatch uses that name. Give your model another.")
    for name in settings.pipeline:
        _check("pipeline", [name], TRAINING_PIPELINES)
    models = [*MODELS, *settings.own_models]
    _check("learning_curves.models", settings.learning_curves.models, models)
    sections = {f"pipeline.{name}.": work for name, work in settings.pipeline.items()}
    for name, work in settings.pipeline.items():
        _check(f"pipeline.{name}.baselines", work.baselines, models)
    for prefix, section in (sections | {"": settings}).items():
        for key, known in (("models", models), ("selectors", SELECTORS), ("balancers", BALANCERS)):
            _check(prefix + key, getattr(section, key) or (), known)


def _check(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"Setting {setting}: there is no {name!r}. {suggest(name, known)}")


def fold_steps(
    table: Artifact, settings: Settings, method: SplitMethod, seed: int
) -> list[SplitTable]:
    # A setting that the method ignores must not change the key.
    unused = {"test_share": 0} if method == "folds" else {"folds": 0}
    split = replace(settings.split, method=method, **unused)  # type: ignore[arg-type]
    return [SplitTable(table, split, seed, fold) for fold in range(fold_count(split))]


def audit_step(fold: Artifact, settings: Settings) -> AuditFold:
    return AuditFold(fold, settings.features.audit)


def selection_step(audit: Artifact, choice: Choice, settings: Settings) -> SelectColumns:
    return SelectColumns(audit, choice.selector, section_of(settings, "selector", choice.selector))


def generator_step(audit: Artifact, choice: Choice, settings: Settings) -> TrainGenerators:
    # The quality filter comes after training, so changing it trains nothing.
    own = replace(section_of(settings, "balancer", choice.balancer), keep_share=1)
    return TrainGenerators(audit, own, settings.balancer.growth.rare_share, device_of(settings))


def balance_step(audit: Artifact, choice: Choice, settings: Settings) -> BalanceFold:
    growth = settings.balancer.growth if _makes_rows(choice.balancer) else None
    given = audit, choice.balancer, section_of(settings, "balancer", choice.balancer), growth
    if choice.balancer in GANS:
        return GenerateRows(
            *given, generators=audit.store.locate(generator_step(audit, choice, settings))
        )
    return BalanceFold(*given)


def trial_step(audit: Artifact, choice: Choice, settings: Settings) -> Trial:
    """It builds nothing, so it also tells where a trial would be."""
    entry = entry_of(choice.model, settings)
    return Trial(
        audit.store.locate(selection_step(audit, choice, settings)),
        audit.store.locate(balance_step(audit, choice, settings)),
        choice.model,
        entry,
        section_of(settings, "model", choice.model),
        settings.features.max_categories,
        device_of(settings) if entry.on_gpu else "cpu",
        choice.balancer if choice.balancer in GANS else None,
    )


def planned_audits(table: Artifact, settings: Settings, choice: Choice) -> list[Artifact]:
    locate = table.store.locate
    return [
        locate(audit_step(locate(fold), settings))
        for fold in fold_steps(table, settings, choice.split, choice.seed)
    ]
