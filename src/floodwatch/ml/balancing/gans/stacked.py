"""Layers that hold many independent models, so that one step trains them all.

Every tensor's first axis is the member. Noise and dropout masks are drawn once and shared, so a
member's training does not depend on which others it is stacked with.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

Seeds = Sequence[torch.Generator]  # One for each member.


def drawn(seeds: Seeds, *shape: int, bound: float) -> nn.Parameter:
    return nn.Parameter(
        torch.stack([torch.empty(shape).uniform_(-bound, bound, generator=seed) for seed in seeds])
    )


class Linear(nn.Module):
    """(members, rows, inputs) to (members, rows, outputs)."""

    def __init__(self, seeds: Seeds, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = drawn(seeds, inputs, outputs, bound=inputs**-0.5)
        self.bias = drawn(seeds, 1, outputs, bound=inputs**-0.5)

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values, self.weight)


class LeakyReLU(nn.LeakyReLU):
    def __init__(self) -> None:
        super().__init__(0.2)


class LayerNorm(nn.Module):
    """With no scale or offset of its own: the layer that follows has both."""

    def forward(self, values: Tensor) -> Tensor:
        return functional.layer_norm(values, values.shape[-1:])


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        return values * super().forward(values.new_ones(values.shape[1:])) if self.p else values


def hidden_layers(
    seeds: Seeds, widths: Sequence[int], dropout: float = 0, norm: bool = False
) -> nn.Sequential:
    """From `widths[0]` inputs through the other widths."""
    blocks = (
        (Linear(seeds, inputs, outputs), *[LayerNorm()] * norm, LeakyReLU(), Dropout(dropout))
        for inputs, outputs in pairwise(widths)
    )
    return nn.Sequential(*(layer for block in blocks for layer in block))


class Embedding(nn.Module):
    """(members, rows) of classes to (members, rows, width)."""

    def __init__(self, seeds: Seeds, classes: int, width: int) -> None:
        super().__init__()
        self.table = drawn(seeds, classes, width, bound=1.7)

    def forward(self, targets: Tensor) -> Tensor:
        # As a product, whose gradient is summed in a fixed order on a GPU too.
        flags = targets[..., None] == torch.arange(self.table.shape[1], device=targets.device)
        return flags.to(self.table.dtype) @ self.table


class GraphAttention(nn.Module):
    """Each node takes in its neighbours, weighted by several heads, as in a graph attention network.

    Nodes are (members, rows, width); their neighbours (members, rows, count, columns), of which
    `linked` marks the real ones.
    """

    def __init__(self, seeds: Seeds, width: int, columns: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.own_score, self.other_score = (
            Linear(seeds, width, heads),
            Linear(seeds, columns, heads),
        )
        self.message, self.keep = Linear(seeds, heads * columns, width), Linear(seeds, width, width)

    def forward(self, nodes: Tensor, neighbours: Tensor, linked: Tensor) -> Tensor:
        theirs = self.other_score(neighbours.flatten(1, 2)).view(*linked.shape, self.heads)
        scores = functional.leaky_relu(self.own_score(nodes)[:, :, None] + theirs, 0.2)
        weights = scores.masked_fill(~linked[..., None], -1e4).softmax(dim=2) * linked[..., None]
        # Averaged before they are projected, which is the same and costs less.
        gathered = (weights.transpose(2, 3) @ neighbours).flatten(2)
        return functional.leaky_relu(self.keep(nodes) + self.message(gathered), 0.2)
