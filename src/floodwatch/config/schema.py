"""The shape and limits of every setting. Defaults and meanings are in conf/base/parameters.yml."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

Task = Literal["binary", "ddos3", "ddos12", "ddos_types", "category", "all"]
RoleName = Literal["feature", "category", "label", "address", "port", "clock", "identifier"]
SplitMethod = Literal["folds", "holdout", "file", "time", "time_per_label"]
Scaler = Literal[
    "none", "log", "minmax", "signed_minmax", "standard", "log_minmax", "log_standard", "quantile"
]


def within(**limits: float) -> Any:
    """Limits on a field (ge, gt, le, lt, min_length), in a form that needs no pydantic import."""
    return field(metadata=limits)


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
class Weights:
    power: float = within(gt=0, le=1)


@dataclass(frozen=True, kw_only=True)
class Growth:
    """How far a balancer grows the smaller classes."""

    rare_share: float = within(gt=0, le=1)
    ratio: float | None = within(gt=0)
    max_new_rows: int = within(ge=1)


@dataclass(frozen=True, kw_only=True)
class Smote:
    neighbours: int = within(ge=1)


@dataclass(frozen=True, kw_only=True)
class Gan:
    kind: ClassVar[str] = "gan"
    space: Literal["ranks", "pca"]
    cosine: bool
    generator: list[int] = within(min_length=1)
    critic: list[int] = within(min_length=1)
    noise: int = within(ge=1)
    dropout: float = within(ge=0, lt=1)
    blur: float = within(ge=0)
    spread: float = within(ge=0, le=1)
    pca_variance: float = within(gt=0, le=1)
    rate: float = within(gt=0)
    momentum: float = within(ge=0, lt=1)
    variance_momentum: float = within(ge=0, lt=1)
    averaging: float = within(ge=0, lt=1)
    batch: int = within(ge=2)
    epochs: int = within(ge=1)
    steps_per_epoch: int = within(ge=1)
    patience: int = within(ge=1)
    min_rows: int = within(ge=2)
    keep_share: float = within(ge=0.05, le=1)


@dataclass(frozen=True, kw_only=True)
class WassersteinGan(Gan):
    kind: ClassVar[str] = "wgan_gp"
    critic_steps: int = within(ge=1)
    penalty: float = within(ge=0)
    diversity: float = within(ge=0)
    feature_matching: float = within(ge=0)


@dataclass(frozen=True, kw_only=True)
class ProgressiveGan(Gan):
    kind: ClassVar[str] = "pgan"
    widths: list[int]
    stage_epochs: int = within(ge=1)
    fade_epochs: int = within(ge=0)


@dataclass(frozen=True, kw_only=True)
class ConditionalGan(Gan):
    kind: ClassVar[str] = "cgan"
    embedding: int = within(ge=1)


@dataclass(frozen=True, kw_only=True)
class GraphGan(Gan):
    kind: ClassVar[str] = "graphgan"
    heads: int = within(ge=1)
    neighbours: int = within(ge=1, le=64)
    seconds: float = within(gt=0)


@dataclass(frozen=True, kw_only=True)
class Balancers:
    growth: Growth
    weights: Weights
    smote: Smote
    gan: Gan
    wgan_gp: WassersteinGan
    pgan: ProgressiveGan
    cgan: ConditionalGan
    graphgan: GraphGan


@dataclass(frozen=True, kw_only=True)
class Pso:
    score: Literal["macro_f1", "accuracy"]
    particles: int = within(ge=2)
    iterations: int = within(ge=1)
    inertia: float = within(ge=0)
    own_pull: float = within(ge=0)
    swarm_pull: float = within(ge=0)
    column_price: float = within(ge=0)
    max_column_share: float = within(gt=0, le=1)
    folds: int = within(ge=2, le=20)
    max_rows: int = within(ge=100)


@dataclass(frozen=True, kw_only=True)
class MrmrPca:
    column_share: float = within(gt=0, le=1)
    variance: float = within(gt=0, le=1)


@dataclass(frozen=True, kw_only=True)
class CorrelationPca:
    max_correlation: float = within(gt=0, le=1)
    variance: float = within(gt=0, le=1)


@dataclass(frozen=True, kw_only=True)
class Selectors:
    pso: Pso
    mrmr_pca: MrmrPca
    corr_pca: CorrelationPca


@dataclass(frozen=True, kw_only=True)
class Tree:
    scaler: Scaler
    criterion: Literal["gini", "entropy"]
    max_depth: int | None = within(ge=1)
    min_leaf_rows: int = within(ge=1)


@dataclass(frozen=True, kw_only=True)
class BagDT(Tree):
    trees: int = within(ge=1)
    column_share: float = within(gt=0, le=1)


@dataclass(frozen=True, kw_only=True)
class CompactBagDT(BagDT):
    tolerance: float = within(ge=0, le=1)
    max_bytes: int | None = within(ge=1)


@dataclass(frozen=True, kw_only=True)
class AdaBoost(BagDT):
    rate: float = within(gt=0)


@dataclass(frozen=True, kw_only=True)
class RusBoost(AdaBoost):
    least_class_rows: int = within(ge=0)


@dataclass(frozen=True, kw_only=True)
class BoostedTrees:
    scaler: Scaler
    rounds: int = within(ge=1)
    rate: float = within(gt=0)
    leaves: int = within(ge=2)
    min_leaf_rows: int = within(ge=1)
    l2: float = within(ge=0)
    column_share: float = within(gt=0, le=1)
    patience: int = within(ge=1)


@dataclass(frozen=True, kw_only=True)
class SubspaceKnn:
    scaler: Scaler
    learners: int = within(ge=1)
    neighbours: int = within(ge=1)
    column_share: float = within(gt=0, le=1)


@dataclass(frozen=True, kw_only=True)
class NetworkTraining:
    scaler: Scaler
    schedule: Literal["cosine", "plateau"]
    watch: Literal["macro_f1", "loss"]
    bfloat16: bool
    rate: float = within(gt=0)
    l2: float = within(ge=0)
    batch: int = within(ge=2)
    epochs: int = within(ge=1)
    max_steps: int | None = within(ge=1)
    patience: int = within(ge=1)


@dataclass(frozen=True, kw_only=True)
class Network(NetworkTraining):
    dropout: float = within(ge=0, lt=1)
    bins: int = within(ge=0, le=256)


@dataclass(frozen=True, kw_only=True)
class Dense(Network):
    layers: list[int]
    batch_norm: bool


@dataclass(frozen=True, kw_only=True)
class Cnn(Network):
    filters: list[int] = within(min_length=1)
    channels: int = within(ge=1)


@dataclass(frozen=True, kw_only=True)
class Transformer(Network):
    channels: int = within(ge=1)
    width: int = within(ge=2, multiple_of=2)
    heads: int = within(ge=1)
    feed_forward: int = within(ge=1)
    blocks: int = within(ge=1)


@dataclass(frozen=True, kw_only=True)
class OwnModel(NetworkTraining):
    """An estimator uses only `scaler` of the trainer's settings."""

    path: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Models:
    bagdt: BagDT
    compact_bagdt: CompactBagDT
    tree: Tree
    adaboost: AdaBoost
    rusboost: RusBoost
    boosted_trees: BoostedTrees
    subspace_knn: SubspaceKnn
    dnn: Dense
    mlp: Dense
    logistic: Dense
    cnn: Cnn
    cnn_tcn: Cnn
    transformer: Transformer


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
    """Watts, from how busy the machine is."""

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
    own_models: dict[str, OwnModel]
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
