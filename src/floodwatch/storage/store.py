"""Build an artifact once, and find it again by what it was made from."""

import getpass
import json
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any, ClassVar
from uuid import uuid4

import fsspec
import numpy as np
import safetensors.numpy
from fsspec.implementations.local import LocalFileSystem

from floodwatch import __version__
from floodwatch.errors import check_format
from floodwatch.storage.files import to_json
from floodwatch.storage.fingerprint import code_fingerprint, fingerprint

Record = dict[str, Any]
RECORD = "record.json"
# The version of each kind's stored format, where it is not 1.
FORMATS: dict[str, int] = {}


class Step(ABC):
    """Work whose result is stored. A subclass is a dataclass whose fields are its inputs."""

    kind: ClassVar[str]

    @abstractmethod
    def build(self, folder: Path) -> Record:
        """Write the result's files into a local folder, and return its record."""

    def shelf(self) -> str:
        """The folder of the store that holds results like this one."""
        return self.kind

    def plugins(self) -> tuple[str, ...]:
        """Modules that the step loads by name, and that its imports therefore do not show."""
        return ()

    def is_slow(self) -> bool:
        """Whether it is sure to take longer than starting a worker does."""
        return False

    def gpus(self) -> tuple[str, ...]:
        return ()

    def key(self) -> str:
        code = code_fingerprint(type(self).__module__, *self.plugins())
        return fingerprint([self.kind, _format_of(self.kind), self, code])


@dataclass(frozen=True)
class Store:
    url: str
    options: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def filesystem(self) -> fsspec.AbstractFileSystem:
        return fsspec.url_to_fs(self.url, **self.options)[0]

    @cached_property
    def root(self) -> str:
        return fsspec.url_to_fs(self.url, **self.options)[1]

    def locate(self, step: Step) -> "Artifact":
        """Where the step's result is, or will be."""
        return Artifact(self, f"{step.shelf()}/{step.key()}")

    def ensure(self, step: Step) -> "Artifact":
        """The step's result, built now unless it is already stored."""
        artifact = self.locate(step)
        if not artifact.exists():
            artifact.create(step.build)
        return artifact

    def scratch(self, step: Step) -> Path:
        """A local folder, not yet made, where an unfinished step may keep state between runs."""
        return self.drafts / step.key()

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    @property
    def drafts(self) -> Path:
        if self.is_local:
            return Path(self.root, "drafts")
        return Path(tempfile.gettempdir(), f"floodwatch-{getpass.getuser()}")

    def shelved(self, shelf: str) -> list["Artifact"]:
        """Every finished artifact on a shelf."""
        folder = f"{self.root}/{shelf}"
        self.filesystem.invalidate_cache(folder)
        paths = self.filesystem.ls(folder, detail=False) if self.filesystem.exists(folder) else []
        found = [Artifact(self, f"{shelf}/{path.rsplit('/', 1)[1]}") for path in sorted(paths)]
        return [artifact for artifact in found if artifact.exists()]


@dataclass(frozen=True)
class Artifact:
    """A lazy handle on one folder of the store. It is cheap to send to a worker."""

    store: Store = field(compare=False)  # So that a study can be moved or copied.
    name: str

    @property
    def path(self) -> str:
        return f"{self.store.root}/{self.name}"

    def exists(self) -> bool:
        return self.store.filesystem.exists(f"{self.path}/{RECORD}")

    @cached_property
    def record(self) -> Record:
        record = json.loads(self.read(RECORD))
        check_format(self.path, record["format"], _format_of(self.name))
        return record

    def linked(self, role: str) -> "Artifact":
        """The artifact that the record names under this key."""
        return Artifact(self.store, self.record[role])

    def open(self, file: str) -> IO[bytes]:
        return self.store.filesystem.open(f"{self.path}/{file}", "rb")

    def read(self, file: str) -> bytes:
        return self.store.filesystem.cat_file(f"{self.path}/{file}")

    def arrays(self, file: str) -> dict[str, np.ndarray]:
        return safetensors.numpy.load(self.read(file))

    def remove(self) -> None:
        if self.exists():
            self.store.filesystem.rm(f"{self.path}/{RECORD}")
            self.store.filesystem.rm(self.path, recursive=True)

    def create(self, build: Callable[[Path], Record]) -> None:
        """Build in a draft folder, so that a killed run leaves nothing that looks finished."""
        draft = self.store.drafts / uuid4().hex
        draft.mkdir(parents=True)
        try:
            record = build(draft)
            stamp = {
                "format": _format_of(self.name),
                "floodwatch": __version__,
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
            }
            (draft / RECORD).write_bytes(to_json(stamp | record))
            (self._rename if self.store.is_local else self._upload)(draft)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _rename(self, draft: Path) -> None:
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not self.exists():
            shutil.rmtree(target, ignore_errors=True)  # What an interrupted removal left.
        try:
            draft.rename(target)
        except OSError:
            if not self.exists():  # Otherwise another run finished the same work first.
                raise

    def _upload(self, draft: Path) -> None:
        # There is no atomic rename here; the record goes last, and marks the folder as whole.
        for file in sorted(draft.iterdir(), key=lambda each: each.name == RECORD):
            self.store.filesystem.put_file(str(file), f"{self.path}/{file.name}")


def save_arrays(path: Path, **arrays: np.ndarray) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    path.write_bytes(safetensors.numpy.save(contiguous))


def _format_of(name: str) -> int:
    return FORMATS.get(name.partition("/")[0], 1)
