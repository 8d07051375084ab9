"""A model as one ONNX graph, from raw rows to probabilities and labels."""

import io
import json
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from floodwatch.export.nested_trees import Leaf, Split, nested_trees
from floodwatch.inference.encoder import Encoder
from floodwatch.inference.forest import Forest
from floodwatch.inference.model import Model
from floodwatch.inference.onnx_model import LABELS, PROBABILITIES, ROWS, THRESHOLD

_OPSET, _TREES_DOMAIN, _TREES_OPSET, _IR_VERSION = 17, "ai.onnx.ml", 5, 10
_FLOAT, _DOUBLE = TensorProto.FLOAT, TensorProto.DOUBLE
# Each leaf's index, by its class, its weight and a number that tells copies of it apart.
Leaves = dict[tuple[int, float, int], int]


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node, and return its output's name. An input that is not a name is a constant."""
        names = [name if isinstance(name, str) else self._constant(name) for name in inputs]
        name = name or f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype({"f": np.float64, "b": np.bool_}.get(array.dtype.kind, np.int64))
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def to_onnx(model: Model, benign: int | None = None, threshold: float = 0.5) -> bytes:
    """The ONNX file of a forest or a network."""
    graph, predictor, count = _Graph(), model.predictor, len(model.classes)
    encoded = _encoded(graph, model.encoder)
    opsets = [helper.make_opsetid("", _OPSET)]
    if isinstance(predictor, Forest):
        sums = _forest_sums(graph, predictor, encoded)
        opsets.append(helper.make_opsetid(_TREES_DOMAIN, _TREES_OPSET))
    else:
        sums = _network_logits(graph, predictor, encoded)
    if isinstance(predictor, Forest) and predictor.link == "share":
        graph("Div", sums, float(len(predictor.sizes)), name=PROBABILITIES)
    else:
        graph("Softmax", sums, axis=1, name=PROBABILITIES)
    if benign is None:
        graph("ArgMax", sums, axis=1, keepdims=0, name=LABELS)
    else:
        _thresholded_labels(graph, count, benign, threshold)
    inputs = [helper.make_tensor_value_info(ROWS, _FLOAT, ["count", len(model.columns)])]
    outputs = [
        helper.make_tensor_value_info(PROBABILITIES, _DOUBLE, ["count", count]),
        helper.make_tensor_value_info(LABELS, TensorProto.INT64, ["count"]),
    ]
    whole = helper.make_graph(graph.nodes, "floodwatch", inputs, outputs, graph.constants)
    onnx_model = helper.make_model(whole, opset_imports=opsets, ir_version=_IR_VERSION)
    helper.set_model_props(
        onnx_model, {"columns": json.dumps(model.columns), "classes": json.dumps(model.classes)}
    )
    return onnx_model.SerializeToString()


def _thresholded_labels(graph: _Graph, count: int, benign: int, threshold: float) -> None:
    graph.constants.append(numpy_helper.from_array(np.array(threshold, np.float64), THRESHOLD))
    suspicion = graph("Sub", 1.0, graph("Gather", PROBABILITIES, benign, axis=1))
    of_attacks = graph("Where", np.arange(count) == benign, -1.0, PROBABILITIES)
    attack = graph("ArgMax", of_attacks, axis=1, keepdims=0)
    graph("Where", graph("Greater", suspicion, THRESHOLD), attack, benign, name=LABELS)


def _encoded(graph: _Graph, encoder: Encoder) -> str:
    """The nodes of `Encoder.transform`. Like it, they compute in float64 and round to float32."""
    raw = graph("Cast", graph("Gather", ROWS, encoder.source, axis=1), to=_DOUBLE)
    values = graph("Where", graph("Less", graph("Abs", raw), np.inf), raw, encoder.fill)
    if encoder.log.any():
        values = graph("Where", encoder.log, _signed_log(graph, values), values)
    if encoder.knots.size:
        values = _interpolated(graph, values, encoder.knots, encoder.levels)
    if not np.isnan(encoder.category).all():
        flags = graph("Cast", graph("Equal", raw, encoder.category), to=_DOUBLE)
        values = graph("Where", np.isnan(encoder.category), values, flags)
    if encoder.shift.any() or (encoder.scale != 1).any():
        values = graph("Mul", graph("Sub", values, encoder.shift), encoder.scale)
    values = graph("Cast", values, to=_FLOAT)
    if encoder.axes.size:
        centred = graph("Sub", graph("Cast", values, to=_DOUBLE), encoder.centre)
        values = graph("Cast", graph("MatMul", centred, encoder.axes), to=_FLOAT)
    return values


def _signed_log(graph: _Graph, values: str) -> str:
    """ONNX has no log1p. Dividing by what was really added to 1 undoes that sum's rounding."""
    total = graph("Add", graph("Abs", values), 1.0)
    ratio = graph("Div", values, graph("Sub", total, 1.0))
    return graph(
        "Where", graph("Greater", total, 1.0), graph("Mul", graph("Log", total), ratio), values
    )


def _interpolated(graph: _Graph, values: str, knots: np.ndarray, levels: np.ndarray) -> str:
    """A binary search of each column's knots, and a straight line between the two that it finds."""
    width, count = knots.shape
    flat_knots = graph("Identity", np.append(knots, 0.0))
    below: Any = np.arange(width) * count
    for step in count >> np.arange(1, count.bit_length()):
        tried = graph("Add", below, step)
        passed = graph("LessOrEqual", graph("Gather", flat_knots, tried), values)
        below = graph("Where", passed, tried, below)
    low, high = (graph("Gather", flat_knots, at) for at in (below, graph("Add", below, 1)))
    rise = graph("Gather", np.diff(levels, append=levels[:, -1:]).ravel(), below)
    along = graph("Div", graph("Mul", rise, graph("Sub", values, low)), graph("Sub", high, low))
    inside = graph("Add", graph("Gather", levels.ravel(), below), along)
    inside = graph("Where", graph("GreaterOrEqual", values, knots[:, -1]), levels[:, -1], inside)
    return graph("Where", graph("LessOrEqual", values, knots[:, 0]), levels[:, 0], inside)


def _forest_sums(graph: _Graph, forest: Forest, encoded: str) -> str:
    """An ONNX leaf has one vote, so a tree is written once for its leaves' first votes, once for
    their second, and so on. The baseline goes first, as it does in our own sum.
    """
    lists: dict[str, Any] = defaultdict(list)
    leaves: Leaves = {}
    starts = tuple((at, float(start)) for at, start in enumerate(forest.baseline) if start)
    for tree in (starts, *nested_trees(forest)):
        rest: Split | Leaf = tree
        while rest:
            lists["tree_roots"].append(len(lists["nodes_featureids"]))
            root = rest if isinstance(rest, Split) else Split(0, False, 0, rest, rest)
            rest = _write_first_votes(root, lists, leaves)
    splits, (targets, weights, _) = lists.pop("nodes_splits"), zip(*leaves, strict=True)
    values = graph("Cast", encoded, to=_DOUBLE)
    # As in our own vote, a value that overflowed is missing.
    values = graph("Where", graph("Less", graph("Abs", values), np.inf), values, np.nan)
    return graph(
        "TreeEnsemble",
        values,
        domain=_TREES_DOMAIN,
        n_targets=len(forest.baseline),
        nodes_modes=numpy_helper.from_array(np.zeros(len(splits), np.uint8)),  # "At most".
        nodes_splits=numpy_helper.from_array(np.array(splits, float)),
        leaf_targetids=targets,
        leaf_weights=numpy_helper.from_array(np.array(weights, float)),
        **lists,
    )


def _write_first_votes(root: Split, lists: dict[str, list[Any]], leaves: Leaves) -> Split | Leaf:
    """Append the tree with each leaf's first vote. Returns the tree of the votes that remain."""
    splits, first = [root], len(lists["nodes_featureids"])
    for split in splits:  # It grows as it is read.
        lists["nodes_featureids"].append(split.column)
        lists["nodes_splits"].append(split.threshold)
        lists["nodes_missing_value_tracks_true"].append(int(not split.missing_goes_right))
        for side, child in (("true", split.left), ("false", split.right)):
            if isinstance(child, Split):
                index = first + len(splits)
                splits.append(child)
            else:
                index = leaves.setdefault((*(child[0] if child else (0, 0.0)), 0), len(leaves))
            lists[f"nodes_{side}leafs"].append(int(not isinstance(child, Split)))
            lists[f"nodes_{side}nodeids"].append(index)
    while lists["nodes_truenodeids"][first] == lists["nodes_falsenodeids"][first]:
        _renumber_a_leaf_of(first, lists, leaves)
    remaining: dict[int, Split | Leaf] = {}
    for split in reversed(splits):
        left, right = (
            remaining[id(child)] if isinstance(child, Split) else child[1:] for child in split[3:]
        )
        remaining[id(split)] = Split(*split[:3], left, right) if left or right else ()
    return remaining[id(root)]


def _renumber_a_leaf_of(root: int, lists: dict[str, list[Any]], leaves: Leaves) -> None:
    """Work around ONNX Runtime 1.22 and 1.23, which misread a root whose children share an index."""
    ids = lists["nodes_truenodeids" if lists["nodes_trueleafs"][root] else "nodes_falsenodeids"]
    target, weight, copy = list(leaves)[ids[root]]
    ids[root] = leaves.setdefault((target, weight, copy + 1), len(leaves))


def _network_logits(graph: _Graph, network: Any, encoded: str) -> str:
    import torch

    from floodwatch.ml.models.networks.streamlining import streamlined

    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # About constants that tracing bakes in.
        torch.onnx.export(
            streamlined(network.module),
            (torch.zeros(2, network.facts["columns"]),),
            content,  # type: ignore[arg-type]
            input_names=["encoded"],
            output_names=["logits"],
            dynamic_axes={"encoded": [0]},
            opset_version=_OPSET,
            dynamo=False,
        )
    traced = onnx.load_from_string(content.getvalue()).graph
    graph("Identity", encoded, name="encoded")
    graph.nodes += traced.node
    graph.constants += traced.initializer
    return graph("Cast", "logits", to=_DOUBLE)
