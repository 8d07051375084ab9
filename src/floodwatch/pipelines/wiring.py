"""What the pipelines share in how they are wired."""

from collections.abc import Callable
from functools import partial, update_wrapper

from floodwatch.config.sections import EXECUTOR

# All that tells which stored trial a row of the plan stands for.
TRIAL_SETTINGS = (
    "split",
    "pipeline",
    "features",
    "selector",
    "balancer",
    "model",
    "own_models",
    "search",
    "device",
    *EXECUTOR,
)


def inputs(*datasets: str, params: tuple[str, ...] = (), **renamed: str) -> dict[str, str]:
    """A node's inputs by argument name. Each section of the parameters is passed under its path."""
    sections = {section: f"params:{section}" for section in params}
    return {name: name for name in datasets} | renamed | sections


def bound(function: Callable, *arguments: object, jobs_of: Callable | None = None) -> Callable:
    """The node function for one pipeline, model or GAN, still under the function's name.

    `jobs_of` gives the node's jobs from its inputs. Workers that would fall idle during an earlier
    node can then start on them.
    """
    node_function = update_wrapper(partial(function, *arguments), function)
    vars(node_function)["jobs_of"] = jobs_of
    return node_function
