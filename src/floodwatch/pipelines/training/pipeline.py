from collections.abc import Callable
from functools import partial, update_wrapper

from kedro.pipeline import Node, Pipeline

from floodwatch.models.registry import MODELS, OWN
from floodwatch.pipelines.training.nodes import train


def create_pipeline(name: str) -> Pipeline:
    return Pipeline(
        Node(
            for_member(train, model),
            ["store", "selections", "balances", "settings", "work"],
            f"{model}_trials",
            name=f"train_{model}",
        )
        for model in (*(model for model, entry in MODELS.items() if entry.pipeline == name), OWN)
    )


def for_member(function: Callable, name: str) -> Callable:
    """The node function for one model or GAN, still under the function's name."""
    return update_wrapper(partial(function, name), function)
