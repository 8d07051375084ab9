"""The models by name. To add one, write its learner, list it here and give it settings."""

from dataclasses import dataclass, field
from functools import partial

OWN = "own"  # In place of a pipeline: every training pipeline runs the user's own models.
_NETWORKS = "floodwatch.models.networks"
_TREES = "floodwatch.models.trees"


@dataclass(frozen=True)
class ModelEntry:
    learner: str
    pipeline: str
    takes_missing: bool = False  # It needs no imputation.
    validates: bool = False  # It stops early or chooses, on tuning rows.
    on_gpu: bool = False  # Where there is one.
    code: str = ""  # A fingerprint of the user's own model.
    # For sharing out cores: whether one training keeps several busy, and about how many rows it
    # gets through in the seconds that a worker takes to start.
    threaded: bool = field(default=False, compare=False)
    quick_rows: int = field(default=200_000, compare=False)


_bagged = partial(ModelEntry, pipeline="ensemble", takes_missing=True, threaded=True)
_boosted = partial(ModelEntry, pipeline="ensemble", quick_rows=10_000)
_deep = partial(ModelEntry, pipeline="deep", validates=True, on_gpu=True, quick_rows=3_000)

MODELS = {
    "bagdt": _bagged(f"{_TREES}.bagging.learn_bagdt"),
    "compact_bagdt": _bagged(f"{_TREES}.compact.learn_compact_bagdt", validates=True),
    "tree": ModelEntry(f"{_TREES}.bagging.learn_tree", "ensemble", takes_missing=True),
    "adaboost": _boosted(f"{_TREES}.boosting.learn_adaboost"),
    "rusboost": _boosted(f"{_TREES}.boosting.learn_rusboost"),
    "boosted_trees": _boosted(
        f"{_TREES}.boosting.learn_boosted_trees", takes_missing=True, validates=True
    ),
    "subspace_knn": ModelEntry(
        "floodwatch.models.neighbours.learn_subspace_knn", "ensemble", threaded=True
    ),
    "dnn": _deep(f"{_NETWORKS}.learners.learn_dense"),
    "cnn": _deep(f"{_NETWORKS}.learners.learn_cnn"),
    "transformer": _deep(f"{_NETWORKS}.learners.learn_transformer"),
    "mlp": _deep(f"{_NETWORKS}.learners.learn_dense"),
    "logistic": _deep(f"{_NETWORKS}.learners.learn_dense"),
    "cnn_tcn": _deep(f"{_NETWORKS}.learners.learn_cnn_tcn"),
}

# What a stored model may name as its predictor. Loading imports nothing else.
PREDICTORS = {
    "Forest": f"{_TREES}.forest.Forest",
    "Neighbours": "floodwatch.models.neighbours.Neighbours",
    "Network": f"{_NETWORKS}.network.Network",
}
# These import the user's classes when they load, so they load only from a study's own store.
OWN_PREDICTORS = {
    "OwnNetwork": "floodwatch.models.own_module.OwnNetwork",
    "OwnEstimator": "floodwatch.models.own_estimator.OwnEstimator",
}
