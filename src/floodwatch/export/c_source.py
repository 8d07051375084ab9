"""A model as C99 that needs only the standard library, and allocates nothing."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from floodwatch.export.nested_trees import Leaf, Split, nested_trees
from floodwatch.inference.detector_folder import C_FILES
from floodwatch.inference.forest import Forest
from floodwatch.inference.model import Model

_WHOLE_STEPS = 256  # Weights that are multiples of one over this are summed as integers.


def is_dense(model: Model) -> bool:
    return getattr(model.predictor, "facts", {}).get("kind") == "Dense"


def to_c(model: Model, benign: int | None = None, threshold: float = 0.5) -> dict[str, bytes]:
    """The C files of a forest or a dense network."""
    templates = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals.update(table=_table)
    templates.filters["literal"] = _text
    predictor, encoder = model.predictor, model.encoder
    facts = {"model": model, "encoder": encoder, "is_text": model.are_text}
    facts |= {"benign": -1 if benign is None else benign, "threshold": float(threshold)}
    facts |= _forest(predictor) if isinstance(predictor, Forest) else _dense(predictor)
    return {
        name: templates.get_template(f"{name}.jinja").render(facts).encode() for name in C_FILES
    }


def _text(text: str) -> str:
    """Users' text as a C string. Octal escapes leave it no quote, trigraph or comment."""
    escaped = re.sub(rb"[^\w .,:()+-]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{escaped.decode()}"'


def _table(name: str, values: Iterable[Any]) -> str:
    """A constant array, of the narrowest type that holds its values exactly."""
    array = np.asarray(values).ravel()
    array = array if array.size else np.zeros(1, array.dtype)  # C has no empty array.
    if array.dtype.kind == "f":
        kind, suffix = ("float", "f") if array.dtype == np.float32 else ("double", "")
        special = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}
        texts = [special.get(text, text + suffix) for text in array.astype(str).tolist()]
    else:
        kind = "int32_t" if array.min() < 0 else f"{np.min_scalar_type(int(array.max()))}_t"
        texts = [str(number) for number in array.astype(np.int64).tolist()]
    lines = (f"    {', '.join(texts[at : at + 8])}," for at in range(0, len(texts), 8))
    return "\n".join([f"static const {kind} {name}[{len(texts)}] = {{", *lines, "};"])


def _forest(forest: Forest) -> dict[str, Any]:
    """Splits in preorder, each with the number of splits on its left; and leaves from left to right."""
    splits: list[list[Any]] = []
    leaves, sizes, most = [], [], 0.0
    kinds: dict[Leaf, int] = {}
    for tree in nested_trees(forest):
        first, totals = len(splits), []
        pending: list[tuple[Split | Leaf, int | None]] = [(tree, None)]
        while pending:
            node, right_of = pending.pop()
            if right_of is not None:
                splits[right_of].append(len(splits) - right_of - 1)
            if isinstance(node, Split):
                pending += [(node.right, len(splits)), (node.left, None)]
                splits.append([node.threshold, 2 * node.column + node.missing_goes_right])
            else:
                leaves.append(kinds.setdefault(node, len(kinds)))
                totals.append(sum(weight for _, weight in node))
        sizes.append(len(splits) - first)
        most += max(totals)
    thresholds, tests, on_left = np.array(splits).reshape(-1, 3).T
    classes, weights = np.array([vote for leaf in kinds for vote in leaf]).T
    is_share = forest.link == "share"
    is_whole = is_share and not (weights * _WHOLE_STEPS % 1).any()
    unit = (
        _WHOLE_STEPS // np.gcd.reduce((weights * _WHOLE_STEPS).astype(int), initial=_WHOLE_STEPS)
        if is_whole
        else 1
    )
    return {
        "predictor": "forest",
        "sum_type": "int32_t" if is_whole else "double",
        "total": unit * len(sizes) if is_share else None,
        "majority": int(unit * most // 2) if is_whole else most / 2 * (1 + 1e-9),
        "tables": {
            "tree_splits": sizes,
            "split_threshold": thresholds.astype(np.float32),
            "split_test": tests.astype(int),
            "splits_on_left": on_left.astype(int),
            "leaf_kind": leaves,
            "first_vote": np.cumsum([0, *map(len, kinds)]),
            "vote_class": classes.astype(int),
            "vote_weight": (weights * unit).astype(int) if is_whole else weights,
        }
        | ({} if is_share else {"baseline": forest.baseline.astype(float)}),
    }


def _dense(network: Any) -> dict[str, Any]:
    from torch import nn

    from floodwatch.ml.models.networks.layers import Bins
    from floodwatch.ml.models.networks.streamlining import streamlined

    tables: dict[str, Any] = {}
    widths: list[tuple[int, int]] = []
    for layer in streamlined(network.module).children():
        if isinstance(layer, Bins):
            tables |= {"bin_source": layer.source, "bin_scale": layer.scale}
            tables["bin_offset"] = -layer.low * layer.scale
        elif isinstance(layer, nn.Linear):
            tables |= {
                f"weights_{len(widths)}": layer.weight.T,
                f"biases_{len(widths)}": layer.bias,
            }
            widths.append((layer.in_features, layer.out_features))
    arrays = {name: table.detach().numpy() for name, table in tables.items()}
    return {
        "predictor": "dense",
        "sum_type": "float",
        "total": None,
        "widths": widths,
        "tables": arrays,
    }
