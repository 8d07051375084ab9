"""The settings of each balancer, selector and model. Their defaults are in conf/base/parameters.yml."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

Scaler = Literal[
    "none", "log", "minmax", "signed_minmax", "standard", "log_minmax", "log_standard", "quantile"
]


def within(**limits: float) -> Any:
    """Limits on a field (ge, gt, le, lt, min_length), in a form that needs no pydantic import."""
    return field(metadata=limits)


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
    """A model that a study names by import path. Estimators use `scaler`, and no other trainer setting."""

    path: str
    arguments: dict[str, Any]
