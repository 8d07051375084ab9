"""Tell a step what it may use."""

from dataclasses import replace
from typing import Any


def supplied(step: Any, **means: Any) -> Any:
    """The step with those of `threads`, `memory` and `advance` that it has a field for."""
    return replace(step, **{name: value for name, value in means.items() if hasattr(step, name)})
