"""The networks. Each maps (rows, columns) to the (rows, classes) of logits."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from floodwatch.ml.models.networks.layers import BatchNorm, Bins, Convolution, Dropout, Tokens


class Dense(nn.Sequential):
    """The DNN; with `batch_norm`, paper 3's MLP; with no layers, logistic regression."""

    def __init__(
        self,
        columns: int,
        classes: int,
        *,
        layers: Sequence[int],
        dropout: float,
        batch_norm: bool,
        bin_counts: Sequence[int] = (),
    ) -> None:
        super().__init__(*[Bins(bin_counts)] if bin_counts else [])
        widths = [sum(bin_counts) or columns, *layers]
        for inputs, outputs in pairwise(widths):
            self.append(nn.Linear(inputs, outputs))
            self.extend(
                nn.Sequential(
                    *[nn.BatchNorm1d(outputs)] * batch_norm, nn.ReLU(True), Dropout(dropout)
                )
            )
        self.append(nn.Linear(widths[-1], classes))


class Cnn(nn.Module):
    """Convolutions along the columns, with batch norm and spatial dropout, then average pooling."""

    def __init__(
        self,
        columns: int,
        classes: int,
        *,
        filters: Sequence[int],
        dropout: float,
        bins: int,
        channels: int,
    ) -> None:
        super().__init__()
        self.tokens, self.body = Tokens(columns, bins, channels), nn.Sequential()
        for index, (inputs, outputs) in enumerate(pairwise([self.tokens.channels, *filters])):
            if index:
                self.body.append(Dropout(dropout, whole_channels=True))
            # Batch norm would cancel a bias.
            self.body.extend(
                nn.Sequential(
                    Convolution(inputs, outputs, bias=False), BatchNorm(outputs), nn.ReLU(True)
                )
            )
        # Dropping a channel after pooling is the same as before it, and far less work.
        self.head = nn.Sequential(Dropout(dropout), nn.Linear(filters[-1], classes))

    def forward(self, values: Tensor) -> Tensor:
        return self.head(_mean_over_positions(self.body(self.tokens(values))))


class CnnTcn(nn.Module):
    """A convolution, then residual causal ones whose dilation doubles, then average pooling."""

    def __init__(
        self,
        columns: int,
        classes: int,
        *,
        filters: Sequence[int],
        dropout: float,
        bins: int,
        channels: int,
    ) -> None:
        super().__init__()
        self.tokens = Tokens(columns, bins, channels)
        self.first = Convolution(self.tokens.channels, filters[0])
        self.blocks, self.shortcuts = nn.ModuleList(), nn.ModuleList()
        for level, (inputs, outputs) in enumerate(pairwise(filters)):
            convolution = Convolution(inputs, outputs, dilation=2**level, causal=True, bias=False)
            self.blocks.append(
                nn.Sequential(
                    convolution, BatchNorm(outputs), nn.ReLU(True), Dropout(dropout, True)
                )
            )
            self.shortcuts.append(
                nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)
            )
        self.head = nn.Linear(filters[-1], classes)

    def forward(self, values: Tensor) -> Tensor:
        sequence = self.first(self.tokens(values)).relu()
        for block, shortcut in zip(self.blocks, self.shortcuts, strict=True):
            sequence = shortcut(sequence) + block(sequence)
        return self.head(_mean_over_positions(sequence))


class Transformer(nn.Module):
    """A convolutional embedding with position encoding, encoder blocks, then average pooling."""

    positions: Tensor

    def __init__(
        self,
        columns: int,
        classes: int,
        *,
        width: int,
        heads: int,
        feed_forward: int,
        blocks: int,
        dropout: float,
        bins: int,
        channels: int,
    ) -> None:
        super().__init__()
        if width % heads or width % 2:
            raise ValueError(f"width must be even and a multiple of heads ({heads}), not {width}")
        self.tokens = Tokens(columns, bins, channels)
        self.embedding = Convolution(self.tokens.channels, width)
        angles = torch.arange(columns)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
        self.register_buffer(
            "positions", torch.stack([angles.sin(), angles.cos()], 2).flatten(1), False
        )
        self.blocks = nn.Sequential(
            *(EncoderBlock(width, heads, feed_forward, dropout) for _ in range(blocks))
        )
        self.head = nn.Linear(width, classes)

    def forward(self, values: Tensor) -> Tensor:
        sequence = self.embedding(self.tokens(values)) + self.positions
        return self.head(_mean_over_positions(self.blocks(sequence)))


class EncoderBlock(nn.Module):
    """What `nn.TransformerEncoderLayer` computes, with our cheaper dropout."""

    def __init__(self, width: int, heads: int, feed_forward: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, Dropout(dropout)
        self.project, self.combine = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, feed_forward), nn.Linear(feed_forward, width)
        nn.init.xavier_uniform_(self.project.weight)
        for layer in (self.project, self.combine):
            nn.init.zeros_(layer.bias)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, sequence: Tensor) -> Tensor:
        shape, flat = sequence.shape, sequence.flatten(0, 1)
        attended = self._attend(self.project(flat).view(*shape[:2], 3, self.heads, -1))
        flat = self.first_norm(flat + self.dropout(self.combine(attended.reshape(flat.shape))))
        hidden = self.dropout(self.widen(flat).relu_())
        return self.second_norm(flat + self.dropout(self.narrow(hidden))).view(shape)

    def _attend(self, projected: Tensor) -> Tensor:
        """(rows, positions, 3, heads, channels) to (rows, positions, heads, channels)."""
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        rate = self.dropout.rate if self.training else 0.0
        if rate == 0 or projected.device.type != "cpu":
            return functional.scaled_dot_product_attention(
                query, key, value, dropout_p=rate
            ).transpose(1, 2)
        weights = (query * query.shape[-1] ** -0.5 @ key.transpose(2, 3)).softmax(dim=3)
        return (self.dropout(weights) @ value).transpose(1, 2)


def _mean_over_positions(sequence: Tensor) -> Tensor:
    # Unlike mean(), whose gradient is divided at every position, this one's is a mere view.
    return sequence.sum(dim=1) / sequence.shape[1]


ARCHITECTURES = {kind.__name__: kind for kind in (Dense, Cnn, CnnTcn, Transformer)}
