"""Turn parameters that are already checked into the dataclasses of the settings."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from floodwatch.config.schema import Settings

field_types: Callable[[Any], dict[str, Any]] = cache(get_type_hints)

# The settings of where a node's jobs run. They change no result.
EXECUTOR = ("cores", "memory_gb", "cluster")


def construct(kind: Any, values: Any) -> Any:
    if get_origin(kind) is dict:
        return {name: construct(get_args(kind)[1], value) for name, value in values.items()}
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return values
    types = field_types(kind)
    return kind(**{name: construct(types.get(name), value) for name, value in values.items()})


def settings_from(sections: Mapping[str, Any]) -> Settings:
    """Settings that hold only these sections, given by paths such as `split` or `model.bagdt`.

    Reading any other is an AttributeError, so a node cannot use a setting that the graph does not
    show as its input.
    """
    return _partial(Settings, sections)


def _partial(kind: Any, sections: Mapping[str, Any]) -> Any:
    result, types = object.__new__(kind), field_types(kind)
    nested: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, values in sections.items():
        name, _, rest = path.partition(".")
        if rest:
            nested[name][rest] = values
        else:
            vars(result)[name] = construct(types[name], values)
    vars(result).update({name: _partial(types[name], inner) for name, inner in nested.items()})
    return result
