"""What the settings ask for: datasets, splits, and each pipeline's models, selectors and balancers."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product

from floodwatch.config.model_registry import MODELS, OWN, ModelEntry
from floodwatch.config.schema import Data, Settings, SplitMethod
from floodwatch.config.search import Changes, changes_to_try, check_space
from floodwatch.engine.store import Artifact
from floodwatch.errors import UserError, suggest
from floodwatch.ml.balancing.registry import BALANCERS, GANS
from floodwatch.ml.models.own import own_entry
from floodwatch.ml.selection.registry import SELECTORS
from floodwatch.study.data.captures import CAPTURES_BY
from floodwatch.tables.files import dataset_name

GAN_PIPELINE = "gan_augment"
MODEL_PIPELINES = tuple(dict.fromkeys(entry.pipeline for entry in MODELS.values()))
TRAINING_PIPELINES = (*MODEL_PIPELINES, GAN_PIPELINE)
NAMED_MODELS = "named_models"  # The training that `export` does first.


@dataclass(frozen=True)
class Choice:
    """What a trial is made of, whatever its fold. `changes` are those of a search's variant."""

    model: str
    selector: str
    balancer: str
    changes: Changes = field(default_factory=dict, hash=False)

    @property
    def makes_rows(self) -> bool:
        return self.balancer not in ("none", "weights")


def datasets_of(settings: Settings) -> dict[str, Data]:
    """`data.path` if it is set, else the named datasets, else the simulated traffic."""
    if settings.data.path is not None:
        return {dataset_name(settings.data.path): settings.data}
    return settings.datasets or {"simulated": settings.data}


def data_named(name: str, settings: Settings) -> Data:
    return datasets_of(settings).get(name, settings.data)


def entry_of(model: str, settings: Settings) -> ModelEntry:
    return MODELS.get(model) or own_entry(model, settings.own_models[model].path)


def split_of(table: Artifact, pipeline: str, settings: Settings) -> SplitMethod:
    dataset = table.linked("dataset").record
    if settings.split.method or not dataset["layout"].startswith(CAPTURES_BY):
        return settings.split.method or settings.pipeline[pipeline].split
    # Windows of one capture are alike, so a random split of them would flatter every model.
    return "time_per_label" if dataset["mixed"] else "file"


def draws_of(table: Artifact, pipeline: str, settings: Settings) -> list[tuple[SplitMethod, int]]:
    """Each split method and seed that the pipeline uses for this table."""
    seeds = range(settings.seeds or settings.pipeline[pipeline].seeds)
    return [(split_of(table, pipeline, settings), seed) for seed in seeds]


def choices_of(pipeline: str, settings: Settings, models: list[str] | None) -> Iterator[Choice]:
    """The pipeline's choices, with one for each variant of a search. `models` replaces its models."""
    defaults = settings.pipeline[pipeline]
    balancers = settings.balancers or defaults.balancers
    if pipeline == GAN_PIPELINE:
        pairs = list(product(models or defaults.models, balancers))
    else:
        wanted = models or [*defaults.models, *settings.own_models]
        served = [name for name in wanted if entry_of(name, settings).pipeline in (pipeline, OWN)]
        pairs = list(product(served, [name for name in balancers if name not in GANS]))
    if not models and "smote" in balancers:
        pairs += [(model, "smote") for model in defaults.baselines]
    for (model, balancer), selector in product(pairs, settings.selectors or defaults.selectors):
        yield from variants_of(Choice(model, selector, balancer), settings)


def named_models(settings: Settings) -> list[str]:
    return settings.models or list(filter(None, [settings.export.model]))


def variants_of(choice: Choice, settings: Settings) -> list[Choice]:
    """The choice itself, unless a search varies its settings."""
    sections = [
        f"model.{choice.model}",
        f"selector.{choice.selector}",
        f"balancer.{choice.balancer}",
    ]
    if choice.makes_rows:
        sections.append("balancer.growth")
    return [
        Choice(choice.model, choice.selector, choice.balancer, changes)
        for changes in changes_to_try(settings, sections)
    ]


def check_names(settings: Settings) -> None:
    """Refuse a model, selector, balancer or searched setting that does not exist."""
    if taken := set(settings.own_models) & {*GANS, OWN}:
        raise UserError(f"model.{min(taken)}: floodwatch uses that name. Give your model another.")
    _check("pipeline", settings.pipeline, TRAINING_PIPELINES)
    models = [*MODELS, *settings.own_models]
    _check("learning_curves.models", settings.learning_curves.models, models)
    _check("export.model", filter(None, [settings.export.model]), models)
    for name, defaults in settings.pipeline.items():
        _check(f"pipeline.{name}.baselines", defaults.baselines, models)
    sections = {f"pipeline.{name}.": defaults for name, defaults in settings.pipeline.items()}
    for prefix, section in (sections | {"": settings}).items():
        for key, known in (("models", models), ("selectors", SELECTORS), ("balancers", BALANCERS)):
            _check(prefix + key, getattr(section, key) or (), known)
    check_space(settings)
    for model in settings.own_models:
        entry_of(model, settings)  # It imports the model.


def check_served(settings: Settings, pipelines: Collection[str]) -> None:
    """Refuse a model or a GAN that none of these pipelines would train."""
    if not pipelines or GAN_PIPELINE in pipelines:
        return
    for model in settings.models or ():
        needed = entry_of(model, settings).pipeline
        if needed not in (*pipelines, OWN) and NAMED_MODELS not in pipelines:
            raise UserError(
                f"models={model} is not trained by this pipeline. Run it with --pipeline={needed}."
            )
    gans = set(settings.balancers or ()) & set(GANS)
    if gans and set(pipelines) != {NAMED_MODELS}:
        raise UserError(f"balancers={min(gans)} is a GAN. Run it with --pipeline={GAN_PIPELINE}.")


def _check(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"Setting {setting}: there is no {name!r}. {suggest(name, known)}")
