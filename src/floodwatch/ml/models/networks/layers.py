"""Layers that the networks share. Sequences are (rows, positions, channels) throughout."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_LEAST_POOL = 1 << 20


class Dropout(nn.Module):
    """Dropout. On a CPU, drawing a mask costs more than the layer that it follows, so each is
    cut at a random place from one that was drawn before.

    `whole_channels` drops a channel at all positions of a sequence.
    """

    def __init__(self, rate: float, whole_channels: bool = False) -> None:
        super().__init__()
        self.rate, self.whole_channels = rate, whole_channels

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return values
        shape = (len(values), 1, values.shape[-1]) if self.whole_channels else values.shape
        if values.device.type != "cpu":
            if self.whole_channels:
                return values * functional.dropout(values.new_ones(shape), self.rate)
            return functional.dropout(values, self.rate)
        count = torch.Size(shape).numel()
        pool = _mask_pool(self.rate, max(_LEAST_POOL, 2 << count.bit_length()), values.dtype)
        start = int(torch.randint(len(pool) - count, ()))
        return values * pool[start : start + count].view(shape)


@cache
def _mask_pool(rate: float, size: int, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(size, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(dtype)


class Convolution(nn.Conv1d):
    """A 1-D convolution that keeps channels last, so that the layers around it transpose nothing.

    A `causal` one looks only at earlier positions. The length stays the same.
    """

    def __init__(
        self, inputs: int, outputs: int, dilation: int = 1, causal: bool = False, bias: bool = True
    ) -> None:
        super().__init__(inputs, outputs, 3, dilation=dilation, bias=bias)
        self.causal = causal

    def forward(self, values: Tensor) -> Tensor:
        reach = self.dilation[0]
        if (
            self.in_channels == 1 and reach == 1 and not self.causal
        ):  # Too thin for the usual kernels.
            padded = functional.pad(values, (0, 0, 1, 1))
            windows = torch.cat([padded[:, :-2], values, padded[:, 2:]], dim=2)
            return functional.linear(windows, self.weight[:, 0], self.bias)
        if self.causal:
            values = functional.pad(values, (0, 0, 2 * reach, 0))
        # As an image one pixel high, since only 2-D convolutions have kernels for this layout.
        image, padding = values[:, None].permute(0, 3, 1, 2), 0 if self.causal else reach
        image = functional.conv2d(
            image, self.weight[:, :, None], self.bias, 1, (0, padding), (1, reach)
        )
        return image.permute(0, 2, 3, 1).squeeze(1)


class BatchNorm(nn.BatchNorm1d):
    """Over the last axis."""

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.flatten(0, -2)).view(values.shape)


class Bins(nn.Module):
    """Piecewise-linear encoding: (rows, columns) to (rows, sum of `counts`).

    Each bin reads 0 below its range and 1 above it, which lets a network place sharp thresholds.
    """

    source: Tensor
    low: Tensor
    scale: Tensor

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__()
        self.counts = list(counts)
        self.register_buffer(
            "source", torch.as_tensor(np.repeat(np.arange(len(counts)), counts)), False
        )
        self.register_buffer("low", torch.zeros(sum(counts)))
        self.register_buffer("scale", torch.zeros(sum(counts)))

    def place(self, edges: Sequence[np.ndarray]) -> None:
        """Set each column's bins. Any that its edges do not fill stay at 0."""
        for start, column_edges in zip(np.cumsum([0, *self.counts]), edges, strict=False):
            self.low[start : start + len(column_edges) - 1] = torch.as_tensor(column_edges[:-1])
            self.scale[start : start + len(column_edges) - 1] = torch.as_tensor(
                1 / np.diff(column_edges)
            )

    def forward(self, values: Tensor) -> Tensor:
        picked = values.gather(1, self.source.expand(values.shape[0], -1))
        return torch.addcmul(-self.low * self.scale, picked, self.scale).clamp_(0, 1)


def bin_edges(values: np.ndarray, bins: int) -> list[np.ndarray]:
    """At quantiles, so a flag gets one bin. A constant column gets one that nothing reaches."""
    knots = np.quantile(values, np.linspace(0, 1, bins + 1), axis=0, method="nearest").T
    edges = [np.unique(column_knots.round(5)) for column_knots in knots]
    return [
        column_edges
        if len(column_edges) > 1
        else np.r_[column_edges, column_edges + 1 + abs(column_edges)]
        for column_edges in edges
    ]


class Tokens(nn.Module):
    """(rows, columns) to (rows, columns, channels).

    With `bins`, each column has an embedding of its own, so later layers know which column they
    see. Without, there is one channel: the value.
    """

    def __init__(self, columns: int, bins: int, channels: int) -> None:
        super().__init__()
        self.channels = channels if bins else 1
        self.bins = Bins([bins] * columns) if bins else None
        if bins:
            self.weight = nn.Parameter(torch.randn(columns, bins, channels) / bins**0.5)
            self.bias = nn.Parameter(torch.randn(columns, 1, channels) / 2)

    def forward(self, values: Tensor) -> Tensor:
        if self.bins is None:
            return values[:, :, None]
        binned = self.bins(values).view(-1, *self.weight.shape[:2]).transpose(0, 1)
        return torch.baddbmm(self.bias, binned, self.weight).transpose(0, 1).contiguous()
