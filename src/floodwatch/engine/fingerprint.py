"""Fingerprints of settings and of the code that acts on them."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import xxhash

_SOURCE_ROOT = Path(__file__).resolve().parents[2]
_IMPORT = re.compile(r"^ *(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)
# These move and meter results but cannot change one, so editing them redoes nothing.
_PLUMBING = re.compile(
    r"floodwatch\.(config|engine|files|energy|errors|plugins|progress|streams)\b"
    r"|.*\.(registry|estimates)$"
)
# The libraries whose arithmetic reaches a result, by import name.
_LIBRARIES = {
    "imblearn": "imbalanced-learn",
    "numba": "numba",
    "numpy": "numpy",
    "onnx": "onnx",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    "pyswarms": "pyswarms",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "skops": "skops",
    "torch": "torch",
}


def fingerprint(value: Any) -> str:
    """A hash of nested dataclasses and JSON values. Fields with compare=False do not count."""
    text = json.dumps(value, sort_keys=True, default=_compared_fields)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def checksum(file: IO[bytes]) -> str:
    return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[call-overload]


def checksums_in(folder: Path) -> dict[str, str]:
    checksums = {}
    for path in folder.iterdir():
        with path.open("rb") as file:
            checksums[path.name] = checksum(file)
    return checksums


def _compared_fields(value: Any) -> dict[str, Any]:
    if not is_dataclass(value):
        raise TypeError(f"A {type(value).__name__} has no fingerprint")
    return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}


@cache
def code_fingerprint(*modules: str) -> str:
    """A hash of these modules' source, the floodwatch modules that they import, and library versions."""
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if package in _LIBRARIES:
            found[package] = _library_version(_LIBRARIES[package])
        elif package == "floodwatch" and name not in found and not _PLUMBING.match(name):
            found[name] = _source_of(name)
            waiting += _imports_in(found[name])
    return fingerprint(found)


@cache
def _library_version(distribution: str) -> str:
    # A CPU and a CUDA build of one release count as the same code.
    return version(distribution).partition("+")[0]


def _imports_in(source: str) -> Iterator[str]:
    for module, names in _IMPORT.findall(source):
        yield module
        if module.startswith("floodwatch") and _file_of(module).name == "__init__.py":
            # In `from package import name`, the name may be a module.
            members = (f"{module}.{name}" for name in re.findall(r"\w+", names))
            yield from (member for member in members if _file_of(member).exists())


def _file_of(module: str) -> Path:
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _source_of(module: str) -> str:
    file = _file_of(module)
    return "".join(
        part.read_text("utf-8") for part in (file, *sorted(file.parent.glob("templates/*")))
    )
