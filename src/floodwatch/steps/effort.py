"""Rough core-seconds of each kind of work, fitted to runs on a 2021 server processor."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from floodwatch.balancing.interface import wanted_rows
from floodwatch.balancing.registry import GANS
from floodwatch.config import schema
from floodwatch.steps.work import Choice
from floodwatch.storage.store import Record


@dataclass(frozen=True)
class Size:
    rows: float  # Real training rows.
    made_rows: float
    scored_rows: float
    columns: int
    classes: int
    rare_classes: int

    @classmethod
    def of(cls, table: Record, settings: schema.Settings, choice: Choice) -> "Size":
        split = settings.split
        trained = (1 - (1 / split.folds if choice.split == "folds" else split.test_share)) * (
            1 - split.validation_share
        )
        counts = np.array(list(table["classes"].values())) * trained
        if split.thin_rarest:
            counts[counts.argmin()] = min(counts.min(), split.thin_rarest)
        wanted = wanted_rows(counts, settings.balancer.growth) * (
            choice.balancer not in ("none", "weights")
        )
        scored = table["rows"] * (1 - trained)
        return cls(
            counts.sum(),
            wanted.sum(),
            scored,
            len(table["inputs"]),
            len(counts),
            int((wanted > 0).sum()),
        )


def training(model: str, settings: Any, size: Size, on_gpu: bool) -> float:
    rows = size.rows + size.made_rows
    if isinstance(settings, schema.Network):
        return 1 + _network(settings, rows, size, on_gpu)
    if isinstance(settings, schema.SubspaceKnn):
        return size.scored_rows * 1.3e-6 * math.sqrt(rows) * size.columns / 26
    if isinstance(settings, schema.BoostedTrees):
        return min(settings.rounds, 40) * size.classes * (1.5e-3 + 1.2e-8 * rows * size.columns)
    if isinstance(settings, schema.RusBoost) and settings.least_class_rows:
        rows = min(rows, size.classes * settings.least_class_rows)
    # A model of one's own is taken to cost what a forest does.
    trees = getattr(settings, "trees", 1 if model == "tree" else 20)
    depth = min(getattr(settings, "max_depth", None) or math.inf, math.log2(rows))
    columns = size.columns * getattr(settings, "column_share", 1)
    return (
        0.1 + 2e-8 * trees * rows * depth * columns + 2 * isinstance(settings, schema.CompactBagDT)
    )


def _network(settings: Any, rows: float, size: Size, on_gpu: bool) -> float:
    batch = min(settings.batch, max(16, rows // 25))
    steps = min(settings.epochs * rows / batch, settings.max_steps or math.inf)
    if isinstance(settings, schema.Dense):
        widths = [size.columns * max(1, settings.bins / 3), *settings.layers, size.classes]
        products, values = sum(a * b for a, b in pairwise(widths)), sum(widths)
    elif isinstance(settings, schema.Cnn):
        widths = [settings.channels if settings.bins else 1, *settings.filters]
        products = size.columns * 3 * sum(a * b for a, b in pairwise(widths))
        values = size.columns * (settings.bins + sum(widths))
    else:
        width, blocks = settings.width, settings.blocks
        products = (
            size.columns
            * blocks
            * width
            * (4 * width + 2 * settings.feed_forward + 2 * size.columns)
        )
        values = size.columns * (
            settings.bins
            + blocks * (6 * width + settings.feed_forward + settings.heads * size.columns)
        )
    return steps * (2.5e-4 if on_gpu else 6e-4 + batch * (6 * products / 80e9 + 7e-9 * values))


def selection(settings: Any, size: Size) -> float:
    if isinstance(settings, schema.Pso):
        return (
            1e-8
            * settings.particles
            * settings.iterations
            * min(size.rows, settings.max_rows)
            * size.columns
        )
    return 0 if settings is None else 0.5


def made_rows(size: Size, balancer: str) -> float:
    """Making them, and judging them."""
    return 1e-5 * size.made_rows * (1 + 2 * (balancer in GANS)) + 0.6 * size.rare_classes


def gan(settings: Any, size: Size, on_gpu: bool) -> float:
    """Seconds for one fold's generators, which share their steps' overhead with other folds'."""
    passes = (
        2
        + 3 * getattr(settings, "critic_steps", 0)
        + 3 * hasattr(settings, "heads")
        + hasattr(settings, "widths")
    )
    weights = sum(
        a * b
        for own in (settings.generator, settings.critic)
        for a, b in pairwise([size.columns, *own])
    )
    members = 1 if settings.kind == "cgan" else size.rare_classes
    arithmetic = 0 if on_gpu else members * settings.batch * weights * 6 / 50e9
    return (
        settings.epochs
        * settings.steps_per_epoch
        * passes
        * (5e-5 if on_gpu else 2.5e-4 + arithmetic)
    )
