"""A model that a study names by import path."""

import hashlib
import inspect
import sys
from functools import cache
from pathlib import Path

from floodwatch.config.model_registry import OWN, ModelEntry
from floodwatch.errors import UserError
from floodwatch.plugins import load

_SETTINGS = "floodwatch.config.methods.OwnModel"


@cache
def own_entry(name: str, path: str) -> ModelEntry:
    try:
        kind = load(path)
    except Exception as error:  # It is the user's code, and may raise anything.
        raise UserError(
            f"model.{name}.path: {path} cannot be imported ({type(error).__name__}: {error}). "
            "Give `module.Class`, for a module that is installed or lies in the study's folder."
        ) from None
    torch = sys.modules.get("torch")
    if torch and isinstance(kind, type) and issubclass(kind, torch.nn.Module):
        learner = "floodwatch.ml.models.own_module.learn_own_module"
        return ModelEntry(
            learner, _SETTINGS, OWN, is_tuned=True, on_gpu=True, code=_code_of(path, kind)
        )
    if isinstance(kind, type) and not (hasattr(kind, "fit") and hasattr(kind, "predict")):
        raise UserError(
            f"model.{name}.path: {path} is no scikit-learn estimator and no PyTorch module."
        )
    return ModelEntry(
        "floodwatch.ml.models.own_estimator.learn_own_estimator",
        _SETTINGS,
        OWN,
        code=_code_of(path, kind),
    )


def study_file_of(path: str) -> Path | None:
    """The file of a model that is one loose module, and that other machines therefore lack."""
    module = inspect.getmodule(load(path))
    return Path(module.__file__) if module and module.__file__ and not module.__package__ else None


def _code_of(path: str, kind: object) -> str:
    """A fingerprint of the model's file or library, so that a change to it trains the model again."""
    module, package = inspect.getmodule(kind), sys.modules[path.partition(".")[0]]
    file = getattr(module, "__file__", None)
    source = Path(file).read_bytes() if file else b""
    return f"{hashlib.sha256(source).hexdigest()} {getattr(package, '__version__', '')}"
