"""Shuffled batches, from tensors that stay in one place on the device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

_BUFFER_BYTES = 256 << 20


class Batches:
    """Iterate over it for an epoch, and call `take` once in each turn.

    The rows live on the device if they fit with room to spare. Otherwise they stay in main memory,
    and are streamed through the same buffer.
    """

    def __init__(
        self, values: np.ndarray, targets: np.ndarray, size: int, device: torch.device
    ) -> None:
        fits = device.type == "cpu" or 4 * values.nbytes < torch.cuda.mem_get_info(device)[0]
        self._home = device if fits else torch.device("cpu")
        self._sources = [
            torch.as_tensor(values).to(self._home),
            torch.as_tensor(targets).long().to(self._home),
        ]
        # The rows that fill no whole batch are different ones in each epoch.
        self.count, self.size = len(values) // size, size
        held = min(self.count, max(1, _BUFFER_BYTES // values[:size].nbytes))
        self._buffers = [
            source.new_empty(held, size, *source.shape[1:], device=device)
            for source in self._sources
        ]
        self._cursor = torch.zeros(1, dtype=torch.long, device=device)

    def __iter__(self) -> Iterator[int]:
        order = torch.randperm(len(self._sources[0]))[: self.count * self.size].to(self._home)
        held = len(self._buffers[0])
        for first, rows in zip(
            range(0, self.count, held), order.view(self.count, -1).split(held), strict=True
        ):
            for buffer, source in zip(self._buffers, self._sources, strict=True):
                buffer[: len(rows)] = source[rows]
            self._cursor.zero_()
            yield from range(first, first + len(rows))

    def take(self) -> tuple[Tensor, Tensor]:
        values, targets = (buffer.index_select(0, self._cursor)[0] for buffer in self._buffers)
        self._cursor += 1
        return values, targets
