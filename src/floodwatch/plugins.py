"""Load what a registry names, only when it is needed: PyTorch alone takes seconds to import."""

from importlib import import_module
from typing import Any


def load(target: str) -> Any:
    """The object at `package.module.name`."""
    module, _, name = target.rpartition(".")
    return getattr(import_module(module), name)


def module_of(target: str) -> str:
    return target.rpartition(".")[0]
