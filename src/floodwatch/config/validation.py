"""Turn raw parameters into checked settings, or say which one is wrong."""

import codecs
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from floodwatch.config.defaults import merge
from floodwatch.config.schema import Models, Settings
from floodwatch.errors import UserError, suggest


def validate_settings(parameters: Mapping[str, Any]) -> Settings:
    raw = dict(parameters)
    if isinstance(raw.get("datasets"), Mapping) and isinstance(raw.get("data"), Mapping):
        # A named dataset states only how it differs from `data`.
        raw["datasets"] = {
            name: merge(raw["data"], dataset if isinstance(dataset, Mapping) else {"path": dataset})
            for name, dataset in raw["datasets"].items()
        }
    template = raw.pop("own_model")
    if isinstance(raw.get("model"), Mapping):
        # A model of the user's own sits beside the others, and is known by its import path.
        built_in = get_type_hints(Models)
        own_models = {
            name: merge(template, model)
            for name, model in raw["model"].items()
            if name not in built_in and isinstance(model, Mapping) and "path" in model
        }
        raw["model"] = {
            name: model for name, model in raw["model"].items() if name not in own_models
        }
        raw["own_models"] = raw.get("own_models", {}) | own_models
    settings: Settings = validate(Settings, raw)
    for name in (*settings.datasets, *settings.own_models):
        if not re.fullmatch(r"\w[\w-]*", name):
            raise UserError(f"{name!r}: use letters, digits, _ and - to name a dataset or a model.")
    for data in (settings.data, *settings.datasets.values()):
        try:
            codecs.lookup(data.encoding)
        except LookupError:
            raise UserError(
                f"data.encoding: {data.encoding!r} is not an encoding. Try utf-8, utf-16 or cp1252."
            ) from None
    return settings


def validate(kind: Any, raw: Any, section: str = "") -> Any:
    """Check one section of the settings against its dataclass."""
    prefix = (section,) if section else ()
    try:
        return TypeAdapter(kind).validate_python(_tidy(kind, raw, prefix))
    except ValidationError as error:
        problems = [
            f"Setting {'.'.join(str(part) for part in (*prefix, *problem['loc']))}: "
            + (
                "it is missing."
                if problem["type"] == "missing"
                else f"{problem['msg']}, not {problem['input']!r}."
            )
            for problem in error.errors()[:5]
        ]
        raise UserError("\n".join(problems)) from None


def _tidy(kind: Any, value: Any, path: tuple[str, ...]) -> Any:
    """Refuse unknown keys, and undo what `--params` does to lists and to text like `1`."""
    if value is None or kind is Any:
        return value
    if get_origin(kind) in (UnionType, Union):
        kind = get_args(kind)[0]
    if is_dataclass(kind):
        return _tidy_section(kind, value, path)
    if get_origin(kind) is dict and isinstance(value, Mapping):
        inner = get_args(kind)[1]
        if inner is not Any and not is_dataclass(inner):
            value = dict(_with_dots_restored(value))
        return {str(key): _tidy(inner, item, (*path, str(key))) for key, item in value.items()}
    if get_origin(kind) is list and not isinstance(value, Mapping):
        items = value if isinstance(value, list | tuple) else str(value).split("+")
        return [_tidy(get_args(kind)[0], item, path) for item in items]
    if kind is str and isinstance(value, int | float):
        return str(value)
    if kind in (int, float) and isinstance(value, bool):
        return str(value)  # So that it is refused, and not read as 0 or 1.
    return value


def _with_dots_restored(named: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Rejoin column names such as `tcp.len`, which `--params` splits into nested keys."""
    for name, value in named.items():
        if isinstance(value, Mapping):
            yield from _with_dots_restored(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _tidy_section(kind: Any, value: Any, path: tuple[str, ...]) -> dict[str, Any]:
    names = [field.name for field in fields(kind)]
    if not isinstance(value, Mapping):
        section = ".".join(path)
        plural = f" To choose what runs, set {section}s={value}." if section in _CHOSEN else ""
        raise UserError(
            f"Setting {section} is a group, such as {section}.{names[0]}, and takes no value "
            f"of its own.{plural}"
        )
    for key in value:
        if key not in names:
            where = ".".join((*path, str(key)))
            raise UserError(f"There is no setting {where}. {suggest(str(key), names)}")
    hints = get_type_hints(kind)
    return {key: _tidy(hints[key], item, (*path, key)) for key, item in value.items()}


_CHOSEN = ("model", "balancer", "selector")
