"""Grid and random search: the variants of the settings that a search is to try.

Each variant is an ordinary trial, so a search is stored, resumed and shared out like any other
work, whether it varies a network, a tree, a selector or a balancer.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np

from floodwatch.config.defaults import merge
from floodwatch.config.model_registry import MODELS
from floodwatch.config.schema import Settings
from floodwatch.config.sections import field_types
from floodwatch.config.validation import validate
from floodwatch.errors import UserError

Changes = dict[str, Any]  # By dotted path, such as model.dnn.rate.
MOST_VARIANTS = 1_000


def changes_to_try(settings: Settings, sections: list[str]) -> list[Changes]:
    """The changes of each variant within these sections, such as `model.dnn`; `[{}]` if none."""
    search = settings.search
    space = {
        path: values
        for path, values in _flatten(asdict(search)["space"])
        if any(path.startswith(f"{section}.") for section in sections)
    }
    lists = {path: values for path, values in space.items() if isinstance(values, list)}
    # Under `grid`, lists are crossed, and each crossing gets random draws from any ranges.
    crossed = lists if search.method == "grid" else {}
    draws = search.draws if len(crossed) < len(space) else 1
    if np.prod([len(values) for values in crossed.values()], dtype=float) * draws > MOST_VARIANTS:
        raise UserError(
            f"The search has over {MOST_VARIANTS:,} variants. Set search.method=random."
        )
    random = np.random.default_rng(search.seed)
    found = []
    for values, _ in product(product(*crossed.values()), range(draws)):
        drawn = {path: _draw(space[path], random) for path in space if path not in crossed}
        found.append(dict(zip(crossed, values, strict=True)) | drawn)
    return list({json.dumps(changes): changes for changes in found}.values())


def section_of(settings: Settings, family: str, name: str, changes: Changes | None = None) -> Any:
    """The settings of one model, selector or balancer, with any of these changes that are its own.

    None if it has no settings. The changes are checked as any other settings are.
    """
    if family == "model" and name not in MODELS:
        section = settings.own_models.get(name)
    else:
        group = getattr(settings, family)
        section = getattr(group, name) if name in field_types(type(group)) else None
    prefix = f"{family}.{name}."
    for path, value in (changes or {}).items():
        if section and path.startswith(prefix):
            for key in reversed(path.removeprefix(prefix).split(".")):
                value = {key: value}
            section = validate(
                type(section), merge(asdict(section), value), f"search.space.{family}.{name}"
            )
    return section


def check_space(settings: Settings) -> None:
    for path, _ in _flatten(settings.search.space):
        family, name, key = [*path.split(".", 2), "", ""][:3]
        if not (
            key
            and family in ("model", "selector", "balancer")
            and section_of(settings, family, name)
        ):
            raise UserError(
                f"search.space.{path} is not a setting of a model, selector or balancer."
            )
        for changes in changes_to_try(settings, [f"{family}.{name}"]):
            section_of(settings, family, name, changes)


def _flatten(space: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, values in space.items():
        path = f"{prefix}{key}"
        if isinstance(values, Mapping) and not {"low", "high"} & set(values):
            yield from _flatten(values, f"{path}.")
        elif isinstance(values, Mapping):
            yield path, _checked_range(path, values)
        elif isinstance(values, str):
            yield path, [_from_text(text) for text in values.split("+")]
        else:
            yield path, values if isinstance(values, list) and values else [values]


def _checked_range(path: str, ends: Mapping[str, Any]) -> Mapping[str, Any]:
    low, high = ends.get("low"), ends.get("high")
    numbers = isinstance(low, int | float) and isinstance(high, int | float) and low < high
    if not numbers or set(ends) - {"low", "high", "log"} or (ends.get("log") and ends["low"] <= 0):
        raise UserError(
            f"search.space.{path}: a range is two numbers, low < high, and may set log: true."
        )
    return ends


def _from_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _draw(options: Any, random: np.random.Generator) -> Any:
    if isinstance(options, list):
        return options[random.integers(len(options))]
    low, high, share = options["low"], options["high"], random.random()
    value = low * (high / low) ** share if options.get("log") else low + (high - low) * share
    return round(value) if isinstance(low, int) and isinstance(high, int) else float(f"{value:.3g}")
