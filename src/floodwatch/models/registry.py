"""The models by name. To add one, write its learner, list it here and give it settings."""

from dataclasses import dataclass, field

_TREES = "floodwatch.models.trees"


@dataclass(frozen=True)
class ModelEntry:
    learner: str
    pipeline: str
    takes_missing: bool = False  # It needs no imputation.
    # For sharing out cores: whether one training keeps several busy, and about how many rows it
    # gets through in the seconds that a worker takes to start.
    threaded: bool = field(default=False, compare=False)
    quick_rows: int = field(default=200_000, compare=False)


MODELS = {
    "bagdt": ModelEntry(f"{_TREES}.bagging.learn_bagdt", "ensemble", True, threaded=True),
    "tree": ModelEntry(f"{_TREES}.bagging.learn_tree", "ensemble", True),
}

# What a stored model may name as its predictor. Loading imports nothing else.
PREDICTORS = {
    "Forest": f"{_TREES}.forest.Forest",
}
