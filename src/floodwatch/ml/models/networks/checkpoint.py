"""A training's state on disk, so that a killed one goes on from where it was."""

import json
import time
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from floodwatch.files.local import replace_files

_SECONDS_BETWEEN = 20


class Checkpoint:
    """`groups` are live tensors by name; they are saved from and restored into in place."""

    def __init__(self, path: Path | None, **groups: dict[str, Tensor]) -> None:
        self._path = path
        self._tensors = {
            f"{group}.{name}": tensor
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }
        self._saved = time.monotonic()

    def restore(self) -> Any:
        """The notes that were saved with the tensors, or None if there is no checkpoint."""
        if not (self._path and self._path.exists()):
            return None
        try:
            stored = safetensors.torch.load(self._path.read_bytes())
        except safetensors.SafetensorError:
            return None  # A damaged checkpoint costs only the epochs that it held.
        with torch.no_grad():
            for name, tensor in self._tensors.items():
                tensor.copy_(stored[name])
        return json.loads(stored["notes"].numpy().tobytes())

    def save_if_due(self, notes: Any) -> None:
        if self._path and time.monotonic() - self._saved >= _SECONDS_BETWEEN:
            tensors = {
                name: tensor.detach().cpu().contiguous().clone()
                for name, tensor in self._tensors.items()
            }
            tensors["notes"] = torch.frombuffer(
                bytearray(json.dumps(notes).encode()), dtype=torch.uint8
            )
            replace_files({self._path: safetensors.torch.save(tensors)})
            self._saved = time.monotonic()
