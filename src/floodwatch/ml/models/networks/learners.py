"""The registered networks: from settings to a module, and through the trainer."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from floodwatch.config import methods
from floodwatch.ml.models.interface import Learned, Training
from floodwatch.ml.models.networks.device import choose_device, computing_on
from floodwatch.ml.models.networks.layers import Bins, bin_edges
from floodwatch.ml.models.networks.network import Network
from floodwatch.ml.models.networks.trainer import Trainer

_EDGE_ROWS = 200_000


def learn_dense(training: Training, settings: methods.Dense) -> Learned:
    return learn_network(training, settings, "Dense")


def learn_cnn(training: Training, settings: methods.Cnn) -> Learned:
    return learn_network(training, settings, "Cnn")


def learn_cnn_tcn(training: Training, settings: methods.Cnn) -> Learned:
    return learn_network(training, settings, "CnnTcn")


def learn_transformer(training: Training, settings: methods.Transformer) -> Learned:
    return learn_network(training, settings, "Transformer")


def new_network(training: Training, settings: Any, kind: str) -> Network:
    """Build the module from the settings that are not the trainer's."""
    options = asdict(settings)
    for field in fields(methods.NetworkTraining):
        del options[field.name]
    rows = np.random.default_rng(0).permutation(len(training.values))[:_EDGE_ROWS]
    edges = bin_edges(training.values[rows], settings.bins) if settings.bins else []
    if kind == "Dense":
        del options["bins"]
        options["bin_counts"] = [len(column_edges) - 1 for column_edges in edges]
    network = Network.untrained(facts_of(kind, training, options))
    for layer in network.module.modules():
        if isinstance(layer, Bins):
            layer.place(edges)
    return network


def facts_of(kind: str, training: Training, options: dict[str, Any]) -> dict[str, Any]:
    return {
        "kind": kind,
        "columns": training.values.shape[1],
        "classes": training.class_count,
        "options": options,
    }


def learn_network(
    training: Training, settings: methods.NetworkTraining, kind: str, new: Any = new_network
) -> Learned:
    device = choose_device(training.device)
    with computing_on(device, training.threads, training.seed):
        network = new(training, settings, kind)
        details = Trainer(network.module, training, settings, device).train()
        network.module.cpu().eval()
        return Learned(network, details | network.size())
