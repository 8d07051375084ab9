from functools import partial, update_wrapper

from kedro.pipeline import Node, Pipeline

from floodwatch.models.registry import MODELS, OWN
from floodwatch.pipelines.training.nodes import train


def create_pipeline(name: str) -> Pipeline:
    return Pipeline(
        Node(
            _named(model),
            ["store", "selections", "balances", "settings", "work"],
            f"{model}_trials",
            name=f"train_{model}",
        )
        for model in (*(model for model, entry in MODELS.items() if entry.pipeline == name), OWN)
    )


def _named(model: str) -> partial:
    return update_wrapper(partial(train, model), train)  # type: ignore[return-value]
