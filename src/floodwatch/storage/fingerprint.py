"""Fingerprints of settings and of the code that acts on them."""

import hashlib
import json
import re
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xxhash

_SOURCE_ROOT = Path(__file__).resolve().parents[2]
_IMPORT = re.compile(r"^\s*(?:from|import) ([\w.]+)", re.MULTILINE)
# These move and meter results but cannot change one, so editing them redoes nothing.
_PLUMBING = re.compile(
    r"floodwatch\.(compute|config|storage|energy|errors|progress|streams)\b|.*\.registry$"
)
# The libraries whose arithmetic reaches a result, by import name.
_LIBRARIES = {
    "imblearn": "imbalanced-learn",
    "numba": "numba",
    "numpy": "numpy",
    "onnx": "onnx",
    "pyarrow": "pyarrow",
    "pyswarms": "pyswarms",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "torch": "torch",
}


def fingerprint(value: Any) -> str:
    """A name for nested dataclasses and JSON values. Fields with compare=False do not count."""
    text = json.dumps(value, sort_keys=True, default=_compared_fields)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def content_fingerprint(folder: Path, record: dict[str, Any]) -> str:
    digests = {}
    for path in folder.iterdir():
        with path.open("rb") as file:
            digests[path.name] = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    return fingerprint([digests, record])


def _compared_fields(value: Any) -> dict[str, Any]:
    if not is_dataclass(value):
        raise TypeError(f"A {type(value).__name__} has no fingerprint")
    return {each.name: getattr(value, each.name) for each in fields(value) if each.compare}


@cache
def code_fingerprint(*modules: str) -> str:
    """Covers these modules, all of floodwatch that they import, and their libraries' versions."""
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if package in _LIBRARIES:
            found[package] = _library_version(_LIBRARIES[package])
        elif package == "floodwatch" and name not in found and not _PLUMBING.match(name):
            found[name] = _source_of(name)
            waiting += _IMPORT.findall(found[name])
    return fingerprint(found)


@cache
def _library_version(distribution: str) -> str:
    # A CPU and a CUDA build of one release count as the same code.
    return version(distribution).partition("+")[0]


def _source_of(module: str) -> str:
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return "".join(
        each.read_text("utf-8") for each in (file, *sorted(file.parent.glob("templates/*")))
    )
