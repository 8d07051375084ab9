"""The shape and limits of every setting. Defaults and meanings are in conf/base/parameters.yml."""

from dataclasses import dataclass, make_dataclass
from typing import Any, Literal

from floodwatch.config import methods
from floodwatch.config.methods import within
from floodwatch.config.model_registry import MODELS
from floodwatch.plugins import load

Task = Literal["binary", "ddos3", "ddos12", "ddos_types", "category", "all"]
RoleName = Literal["feature", "category", "label", "address", "port", "clock", "identifier"]
SplitMethod = Literal["folds", "holdout", "file", "time", "time_per_label"]


@dataclass(frozen=True, kw_only=True)
class Data:
    path: str | None
    label: str | None
    benign: str | None
    layout: str | None
    roles: dict[str, RoleName]
    encoding: str
    decimal: Literal["point", "comma"] | None
    merge_windows: bool
    windows: Literal["target", "link"]
    sampling: Literal["natural", "balanced"]
    score_rest: bool
    simulate: bool
    second_path: str | None
    unseen_attacks: list[str]
    max_bad_share: float = within(ge=0, le=1)
    max_rows: int | None = within(ge=20)
    min_class_rows: int = within(ge=5)
    simulated_rows: int = within(ge=500)
    seed: int = within(ge=0)


@dataclass(frozen=True, kw_only=True)
class Features:
    keep_leaks: bool
    audit: bool
    max_categories: int = within(ge=1, le=256)


@dataclass(frozen=True, kw_only=True)
class Split:
    method: SplitMethod | None
    thin: dict[str, int]
    thin_rarest: int | None = within(ge=1)
    folds: int = within(ge=2, le=20)
    test_share: float = within(gt=0, le=0.8)
    validation_share: float = within(gt=0, le=0.5)


@dataclass(frozen=True, kw_only=True)
class Balancers:
    growth: methods.Growth
    weights: methods.Weights
    smote: methods.Smote
    gan: methods.Gan
    wgan_gp: methods.WassersteinGan
    pgan: methods.ProgressiveGan
    cgan: methods.ConditionalGan
    graphgan: methods.GraphGan


@dataclass(frozen=True, kw_only=True)
class Selectors:
    pso: methods.Pso
    mrmr_pca: methods.MrmrPca
    corr_pca: methods.CorrelationPca


Models: Any = make_dataclass(
    "Models", [(name, load(entry.settings)) for name, entry in MODELS.items()], frozen=True
)


@dataclass(frozen=True, kw_only=True)
class Search:
    method: Literal["grid", "random"]
    space: dict[str, Any]
    draws: int = within(ge=1)
    seed: int = within(ge=0)


@dataclass(frozen=True, kw_only=True)
class LearningCurves:
    models: list[str]
    points: int = within(ge=2, le=20)


@dataclass(frozen=True)
class PowerModel:
    """A linear model of a machine's watts, from its processor, GPU and memory load."""

    base_watts: float = within(ge=0)
    watts_per_cpu_percent: float = within(ge=0)
    watts_per_gpu_percent: float = within(ge=0)
    watts_per_memory_percent: float = within(ge=0)


@dataclass(frozen=True, kw_only=True)
class Energy:
    source: Literal["best", "calibrated", "cpu_time", "paper"]
    calibration: str
    paper: PowerModel
    watts_per_core: float = within(gt=0)
    grid_grams_per_kwh: float = within(ge=0)


@dataclass(frozen=True, kw_only=True)
class Recommend:
    cheapest_in: Literal["joules", "bytes", "delay"]
    tolerance: float = within(ge=0, le=1)
    max_false_positive_rate: float | None = within(ge=0, le=1)
    max_bytes: int | None = within(ge=1)
    max_microseconds: float | None = within(gt=0)
    max_joules_per_million_rows: float | None = within(gt=0)


@dataclass(frozen=True, kw_only=True)
class Export:
    model: str | None
    dataset: str | None
    task: Task | None
    false_alarm_rate: float = within(ge=0, le=1)


@dataclass(frozen=True, kw_only=True)
class Work:
    """What a training pipeline runs."""

    split: SplitMethod
    baselines: list[str]
    models: list[str] = within(min_length=1)
    balancers: list[str] = within(min_length=1)
    selectors: list[str] = within(min_length=1)
    seeds: int = within(ge=1, le=100)


@dataclass(frozen=True, kw_only=True)
class Settings:
    data: Data
    datasets: dict[str, Data]
    features: Features
    split: Split
    pipeline: dict[str, Work]
    balancer: Balancers
    selector: Selectors
    model: Models
    own_models: dict[str, methods.OwnModel]
    search: Search
    device: Literal["auto", "cpu", "cuda"]
    learning_curves: LearningCurves
    energy: Energy
    recommend: Recommend
    export: Export
    predictions: Literal["recommended", "all", "none"]
    cluster: str | None
    paper: Literal["deep", "ensemble", "gan"] | None
    task: list[Task] = within(min_length=1)
    models: list[str] | None = within(min_length=1)
    balancers: list[str] | None = within(min_length=1)
    selectors: list[str] | None = within(min_length=1)
    seeds: int | None = within(ge=1, le=100)
    cores: int | None = within(ge=1)
    memory_gb: float | None = within(ge=0.5)
