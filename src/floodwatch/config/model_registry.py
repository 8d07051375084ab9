"""The models by name. A model's code is named by import path, and loaded only when it trains."""

from dataclasses import dataclass, field
from functools import partial

OWN = "own"  # In place of a pipeline: `ensemble` and `deep` both run the user's own models.


@dataclass(frozen=True)
class ModelEntry:
    learner: str  # A function from `Training` and the settings to `Learned`.
    settings: str  # The dataclass of its settings.
    pipeline: str  # "ensemble" or "deep".
    takes_missing: bool = False  # It needs no imputation.
    is_tuned: bool = False  # It stops early or is pruned, on tuning rows.
    on_gpu: bool = False  # It trains on a GPU where there is one.
    code: str = ""  # A fingerprint of the user's own model.
    threaded: bool = field(default=False, compare=False)  # One training keeps several cores busy.
    # Core-seconds for a million cells of training rows, for each tree, round, epoch or learner.
    cost: float = field(default=1, compare=False)


def _built_in(learner: str, settings: str, **traits: object) -> ModelEntry:
    paths = f"floodwatch.ml.models.{learner}", f"floodwatch.config.methods.{settings}"
    return ModelEntry(*paths, **traits)  # type: ignore[arg-type]


_ensemble = partial(_built_in, pipeline="ensemble")
_bagged = partial(_ensemble, takes_missing=True, threaded=True)
_deep = partial(_built_in, pipeline="deep", is_tuned=True, on_gpu=True)

MODELS = {
    "bagdt": _bagged("trees.bagging.learn_bagdt", "BagDT", cost=0.1),
    "compact_bagdt": _bagged(
        "trees.compact.learn_compact_bagdt", "CompactBagDT", is_tuned=True, cost=0.2
    ),
    "tree": _ensemble("trees.bagging.learn_tree", "Tree", takes_missing=True, cost=0.3),
    "adaboost": _ensemble("trees.boosting.learn_adaboost", "AdaBoost", cost=0.1),
    "rusboost": _ensemble("trees.boosting.learn_rusboost", "RusBoost", cost=0.04),
    "boosted_trees": _ensemble(
        "trees.boosting.learn_boosted_trees",
        "BoostedTrees",
        takes_missing=True,
        is_tuned=True,
        cost=0.02,
    ),
    "subspace_knn": _ensemble(
        "neighbours.learn_subspace_knn", "SubspaceKnn", threaded=True, cost=0.06
    ),
    "dnn": _deep("networks.learners.learn_dense", "Dense", cost=0.9),
    "cnn": _deep("networks.learners.learn_cnn", "Cnn", cost=2),
    "transformer": _deep("networks.learners.learn_transformer", "Transformer", cost=3),
    "mlp": _deep("networks.learners.learn_dense", "Dense", cost=0.4),
    "logistic": _deep("networks.learners.learn_dense", "Dense", cost=0.1),
    "cnn_tcn": _deep("networks.learners.learn_cnn_tcn", "Cnn", cost=3),
}
