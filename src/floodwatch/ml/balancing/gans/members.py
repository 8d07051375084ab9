"""What each member of a stack learns from: one rare class of one fold, or for cGAN all of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from floodwatch.ml.balancing.gans.codec import Codec, PcaCodec, RankCodec
from floodwatch.ml.balancing.gans.graph import NONE, nearest_neighbours, traffic_neighbours
from floodwatch.ml.balancing.interface import Imbalanced
from floodwatch.ml.balancing.validity import Rules

# Every member has this many rows, so that all can share the indices of a batch. A smaller class's
# rows are repeated, and a larger one's are sampled.
TABLE_ROWS = 8_192


@dataclass(frozen=True)
class Member:
    seed: int
    codecs: dict[int, Codec]  # By class.
    rows: np.ndarray  # Encoded.
    targets: np.ndarray
    neighbours: np.ndarray  # Indices into `rows`, or NONE.
    graph: str | None


def learnable_classes(task: Imbalanced, settings: Any) -> list[int]:
    """The rare classes with rows enough for a GAN."""
    return np.flatnonzero(task.rare & (task.counts >= settings.min_rows)).tolist()


def members_of(task: Imbalanced, settings: Any, rules: Rules) -> list[Member]:
    classes = learnable_classes(task, settings)
    shared = (
        PcaCodec(task.rows, settings.pca_variance) if classes and settings.space == "pca" else None
    )
    groups = [classes] if classes and settings.kind == "cgan" else [[target] for target in classes]
    return [_member(task, group, settings, shared, rules) for group in groups]


def _member(
    task: Imbalanced, classes: list[int], settings: Any, shared: Codec | None, rules: Rules
) -> Member:
    seed = task.seed * 1_009 + classes[0]
    random, codecs, encoded = np.random.default_rng(seed), {}, []
    targets = np.sort(np.resize(classes, TABLE_ROWS))
    for target in classes:
        of_class = np.flatnonzero(task.rows.targets == target)
        codecs[target] = codec = shared or RankCodec(
            task.rows.take(of_class), rules.whole, settings.spread
        )
        chosen = random.permutation(of_class)[: (targets == target).sum()]
        repeated = np.resize(chosen, (targets == target).sum())
        encoded.append(codec.encode(task.rows.values[repeated], random))
    rows = np.vstack(encoded)
    if settings.kind != "graphgan":
        return Member(seed, codecs, rows, targets, np.full((TABLE_ROWS, 0), NONE), None)
    # A member of this kind has one class, and its first rows are the distinct ones.
    if task.flows is None:
        near, graph = (
            nearest_neighbours(rows[: len(chosen)], settings.neighbours),
            "nearest neighbours",
        )
    else:
        near = traffic_neighbours(task.flows[chosen], settings.neighbours, settings.seconds)
        graph = f"addresses ({(near[:, 0] != NONE).mean():.0%} of flows linked)"
    return Member(seed, codecs, rows, targets, np.resize(near, (TABLE_ROWS, near.shape[1])), graph)
