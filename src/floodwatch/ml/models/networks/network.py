"""A trained network as a predictor: its weights, and the facts that rebuild its module."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from floodwatch.inference.threads import over_rows
from floodwatch.ml.models.networks.architectures import ARCHITECTURES
from floodwatch.ml.models.networks.streamlining import streamlined

# Rows go through in chunks whose widest layer stays in the cache, which also bounds memory.
_CHUNK_VALUES = 1 << 19


@dataclass(frozen=True)
class Network:
    module: nn.Module
    facts: dict[str, Any]  # `kind`, `columns`, `classes` and the module's `options`.

    @classmethod
    def untrained(cls, facts: dict[str, Any]) -> Self:
        kind = cls._module_class(facts["kind"])
        return cls(kind(facts["columns"], facts["classes"], **facts["options"]), facts)

    @staticmethod
    def _module_class(kind: str) -> Any:
        return ARCHITECTURES[kind]

    def probabilities(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        return torch.as_tensor(self._logits(values, threads)).double().softmax(dim=1).numpy()

    def labels(self, values: np.ndarray, threads: int = 1) -> np.ndarray:
        return self._logits(values, threads).argmax(axis=1)

    def _logits(self, values: np.ndarray, threads: int) -> np.ndarray:
        # A chunk each suits threads better than sharing every small product does.
        before, chunk_rows, _ = torch.get_num_threads(), self._chunk_rows, self._streamlined
        try:
            return over_rows(self._on_one_thread, values, threads, chunk_rows)
        finally:
            torch.set_num_threads(before)

    @torch.inference_mode()
    def _on_one_thread(self, values: np.ndarray) -> np.ndarray:
        torch.set_num_threads(1)
        logits = np.empty((len(values), self.facts["classes"]), np.float32)
        for start in range(0, len(values), self._chunk_rows):
            chunk = slice(start, start + self._chunk_rows)
            logits[chunk] = self._streamlined(torch.tensor(values[chunk])).numpy()
        return logits

    @cached_property
    def _streamlined(self) -> nn.Module:
        return streamlined(self.module)

    @cached_property
    def _chunk_rows(self) -> int:
        sizes = [self.facts["columns"]]

        def note(_: nn.Module, __: Any, output: Any) -> None:
            sizes.append(output.numel() // 2 if isinstance(output, torch.Tensor) else 0)

        hooks = [layer.register_forward_hook(note) for layer in self.module.modules()]
        with torch.no_grad():
            self.module(torch.zeros(2, self.facts["columns"]))
        for hook in hooks:
            hook.remove()
        return max(8, _CHUNK_VALUES // max(sizes))

    def size(self) -> dict[str, int]:
        """The network's size. Operations count the matrix products only, two per multiply-add."""
        with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
            self.module(torch.zeros(2, self.facts["columns"]))
        return {
            "parameter_count": sum(parameter.numel() for parameter in self.module.parameters()),
            "operation_count": counter.get_total_flops() // 2,
        }

    def to_stored(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        return {
            name: tensor.numpy() for name, tensor in self.module.state_dict().items()
        }, self.facts

    @classmethod
    def from_stored(cls, arrays: dict[str, np.ndarray], facts: dict[str, Any]) -> Self:
        with torch.random.fork_rng([]):
            network = cls.untrained(facts)
        network.module.load_state_dict(
            {name: torch.as_tensor(array) for name, array in arrays.items()}
        )
        network.module.eval()
        return network
