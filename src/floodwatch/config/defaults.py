"""The packaged settings, for code that runs without Kedro."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from floodwatch.config.schema import Settings
from floodwatch.config.sections import construct, field_types

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds conf/ inside the package; a checkout holds it at its root.
PACKAGED_CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested mappings, key by key; later layers win."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            below = merged.get(key)
            if isinstance(value, Mapping):
                value = merge(below if isinstance(below, dict) else {}, value)
            merged[key] = value
    return merged


@cache
def _read(environment: str) -> dict[str, Any]:
    return yaml.safe_load((PACKAGED_CONF / environment / "parameters.yml").read_bytes())


def default_parameters(environment: str = "base") -> dict[str, Any]:
    return merge(_read("base"), _read(environment))


def default_section(path: str, environment: str = "base", /, **changes: Any) -> Any:
    """One section of the settings, such as `model.bagdt`, as its dataclass."""
    kind: Any = Settings
    values = default_parameters(environment)
    for name in path.split("."):
        kind, values = field_types(kind)[name], values[name]
    return construct(kind, merge(values, changes))
