"""Build an artifact once, and find it again by what it was made from."""

import getpass
import io
import json
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any, ClassVar, Self, TypeVar
from uuid import uuid4

import numpy as np
import safetensors.numpy
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from floodwatch import __version__
from floodwatch.engine.fingerprint import checksum, checksums_in, code_fingerprint, fingerprint
from floodwatch.engine.migrations import migrated
from floodwatch.errors import UserError, check_format
from floodwatch.files.filesystems import (
    Credentials,
    is_there,
    make_folder,
    open_url,
    to_json,
    write_whole,
)
from floodwatch.files.local import flush_to_disk

Record = dict[str, Any]
RECORD = "record.json"
_CHECKSUM_ENTRY = b',\n "checksum": '
DRAFTS, CHECKPOINTS = "drafts", "checkpoints"
# The version of each kind's stored format, where it is not 1.
FORMATS: dict[str, int] = {}
# Whatever else lies in the store's folder is not ours.
_OURS = re.compile(rf"({DRAFTS}/[0-9a-f]{{32}}|[a-z_]+(/[\w-]+)?/[0-9a-f]{{24}})/")


class DamageError(UserError):
    """A stored file is not as it was written."""


class Step(ABC):
    """Work whose result is stored. A subclass is a dataclass whose fields are its inputs.

    A field named `threads`, `memory` or `advance` is filled in by whatever runs the step. None of
    them may change the result.
    """

    kind: ClassVar[str]
    # A step whose key holds a file's stamp, and not its content, files its result by content on
    # this collection. Its own record links to it as `result`, so a file that was only moved or touched
    # leads to the same result, and nothing is trained again.
    result_collection: ClassVar[str | None] = None

    @abstractmethod
    def build(self, folder: Path) -> Record:
        """Write the result's files into a local folder, and return its record."""

    def options(self) -> Record:
        """The settings that shape the result, as JSON. They are stored with it.

        A key also covers code and libraries, so only these can show that a result of another
        version answers the same question.
        """
        return {}

    def attempt(self, store: "Store") -> None:
        """Build the step as a job. A subclass may record a failure here in place of raising it."""
        store.ensure(self)

    def collection(self) -> str:
        """The folder of the store that holds results like this one."""
        return self.kind

    def plugins(self) -> tuple[str, ...]:
        """Modules that the step loads by name, and that its imports therefore do not show."""
        return ()

    def is_slow(self) -> bool:
        """Whether it is sure to take longer than starting a worker does."""
        return False

    def is_threaded(self) -> bool:
        """Whether it keeps several cores busy."""
        return hasattr(self, "threads")

    def memory_bytes(self) -> float:
        """Roughly what it needs at its peak, beyond the process's own."""
        return 0

    def gpus(self) -> tuple[str, ...]:
        return ()

    def given(self, **means: Any) -> Self:
        """The step with those of `threads`, `memory` and `advance` that it has a field for."""
        wanted = {name: value for name, value in means.items() if hasattr(self, name)}
        return replace(self, **wanted)  # type: ignore[type-var]

    def key(self) -> str:
        code = code_fingerprint(type(self).__module__, *self.plugins())
        return fingerprint([self.kind, _format_of(self.kind), self, code])


AnyStep = TypeVar("AnyStep", bound=Step)


@dataclass(frozen=True)
class Store:
    url: str
    credentials: Credentials = field(default_factory=dict, compare=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.url, self.credentials)  # A worker is sent none of the cached records.

    @cached_property
    def filesystem(self) -> AbstractFileSystem:
        return open_url(self.url, self.credentials)[0]

    @cached_property
    def root(self) -> str:
        return open_url(self.url, self.credentials)[1]

    @cached_property
    def records(self) -> dict[str, Record]:
        """A cache of the records read so far, which is safe as artifacts never change."""
        return {}

    def locate(self, step: Step) -> "Artifact":
        """Where the step's result is, or will be."""
        return Artifact(self, f"{step.collection()}/{step.key()}")

    def jobs(self, steps: Iterable[AnyStep]) -> dict["Artifact", AnyStep]:
        return {self.locate(step): step for step in steps}

    def ensure(self, step: Step) -> "Artifact":
        """The step's result, built now unless it is already stored."""
        artifact = self.locate(step)
        if artifact.exists():
            return artifact
        with self.draft() as draft:
            record = step.build(draft)
            if step.result_collection:
                checksums = checksums_in(draft)
                result = Artifact(
                    self, f"{step.result_collection}/{fingerprint([checksums, record])}"
                )
                result.commit(draft, record, checksums)
                artifact.create(lambda _: {"result": result.name})
            else:
                artifact.commit(draft, record | {"options": step.options()})
        return artifact

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A local folder to build in, so that a killed run leaves nothing that looks finished."""
        folder = self.local_folder / DRAFTS / uuid4().hex
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def checkpoint(self, step: Step) -> Path:
        """A local file in which an unfinished step may keep its state between runs."""
        return self.local_folder / CHECKPOINTS / step.key()

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    @property
    def local_folder(self) -> Path:
        """The local folder that holds this store's drafts and checkpoints."""
        if self.is_local:
            return Path(self.root)
        return Path(tempfile.gettempdir(), f"floodwatch-{getpass.getuser()}", fingerprint(self.url))

    def listed(self, folder: str) -> list[str]:
        """The names of what a folder of the store holds now."""
        path = f"{self.root}/{folder}"
        self.filesystem.invalidate_cache(path)
        with suppress(FileNotFoundError):
            found = self.filesystem.ls(path, detail=False)
            return sorted(f"{folder}/{path.rstrip('/').rpartition('/')[2]}" for path in found)
        return []

    def artifacts_in(self, collection: str) -> list["Artifact"]:
        """Every finished artifact in a collection."""
        found = (Artifact(self, name) for name in self.listed(collection))
        return [artifact for artifact in found if artifact.exists()]

    def files(self) -> dict[str, dict[str, Any]]:
        """What fsspec says of each file of an artifact or a draft, by its path within the store."""
        self.filesystem.invalidate_cache()
        # A folder that cannot be listed must not pass for an empty one. Object stores raise anyway.
        strictly = {} if self.filesystem.async_impl else {"on_error": _unless_gone}
        found = self.filesystem.find(self.root, detail=True, **strictly)
        named = ((path.removeprefix(f"{self.root}/"), info) for path, info in found.items())
        return {name: info for name, info in named if _OURS.match(name)}

    def discard_drafts(self) -> None:
        """Remove the drafts that killed runs left. Call it only while no other run is at work."""
        for draft in (self.local_folder / DRAFTS).glob("*"):
            # Moved first, so that a worker that outlived its run cannot commit half a folder.
            with suppress(OSError):
                shutil.rmtree(draft.rename(draft.with_name(uuid4().hex)))


@dataclass(frozen=True, eq=False)
class Artifact:
    """A lazy handle on one folder of the store. It is cheap to send to a worker."""

    store: Store = field(compare=False, repr=False)  # So that a study can be moved or copied.
    name: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Artifact) and other.name == self.name  # Of any subclass.

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def path(self) -> str:
        return f"{self.store.root}/{self.name}"

    def exists(self) -> bool:
        self.store.filesystem.invalidate_cache(self.path)  # Another process may have made it.
        return is_there(self.store.filesystem, f"{self.path}/{RECORD}")

    @property
    def record(self) -> Record:
        if self.name not in self.store.records:
            try:
                content = self.store.filesystem.cat_file(f"{self.path}/{RECORD}")
                record = json.loads(content)
                check_format(self.path, record["format"], _format_of(self.name))
            except (ValueError, LookupError, TypeError):
                raise self.damaged(RECORD) from None
            if not _has_its_checksum(content, record):
                raise self.damaged(RECORD)
            self.store.records[self.name] = migrated(record)
        return self.store.records[self.name]

    def linked(self, role: str) -> "Artifact":
        """The artifact that the record names under this key."""
        return Artifact(self.store, self.record[role])

    def path_of(self, file: str) -> str:
        return "/".join(filter(None, [self.path, self.record.get("upload"), file]))

    def open(self, file: str) -> IO[bytes]:
        # Its readers ask for whole ranges, so reading ahead would only fetch what they skip.
        return self.store.filesystem.open(self.path_of(file), "rb", cache_type="none")

    def read(self, file: str) -> bytes:
        try:
            content = self.store.filesystem.cat_file(self.path_of(file))
        except FileNotFoundError:
            raise self.damaged(file) from None
        expected = self.record.get("checksums", {}).get(file)
        if expected and checksum(io.BytesIO(content)) != expected:
            raise self.damaged(file)
        return content

    def damaged(self, file: str) -> DamageError:
        """Remove the artifact so that it is built again, and return the error to raise."""
        self.remove()
        return DamageError(
            f"{self.path}/{file} was damaged, so that step was removed. Run again to build it."
        )

    def arrays(self, file: str) -> dict[str, np.ndarray]:
        return safetensors.numpy.load(self.read(file))

    def remove(self) -> None:
        """Remove the artifact, record first, so that an interrupted removal leaves nothing reusable."""
        self.store.records.pop(self.name, None)
        with suppress(FileNotFoundError):
            self.store.filesystem.rm_file(f"{self.path}/{RECORD}")
        with suppress(FileNotFoundError):
            self.store.filesystem.rm(self.path, recursive=True)

    def create(self, build: Callable[[Path], Record]) -> None:
        with self.store.draft() as draft:
            self.commit(draft, build(draft))

    def commit(self, draft: Path, record: Record, checksums: dict[str, str] | None = None) -> None:
        """Make a draft this artifact, unless another run has done so first."""
        stamp = {
            "format": _format_of(self.name),
            "floodwatch": __version__,
            "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "checksums": checksums or checksums_in(draft),
        }
        if not self.exists():
            (self._rename if self.store.is_local else self._upload)(draft, stamp | record)

    def _rename(self, draft: Path, record: Record) -> None:
        (draft / RECORD).write_bytes(record_bytes(record))
        for file in draft.iterdir():
            flush_to_disk(file)
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not self.exists():
            shutil.rmtree(target, ignore_errors=True)  # What an interrupted removal left.
        try:
            draft.rename(target)
        except OSError:
            if not self.exists():  # Otherwise another run finished the same work first.
                raise

    def _upload(self, draft: Path, record: Record) -> None:
        """Upload a draft to an object store, which has no atomic rename, with the record last.

        Each upload has a folder of its own, so that two runs' files cannot mix in one artifact.
        """
        filesystem, folder = self.store.filesystem, f"{self.path}/{draft.name}"
        for file in draft.iterdir():
            make_folder(filesystem, folder)
            filesystem.put_file(str(file), f"{folder}/{file.name}")
        if not self.exists():
            content = record_bytes(record | {"upload": draft.name})
            write_whole(filesystem, {f"{self.path}/{RECORD}": content})


Jobs = Mapping[Artifact, Step]  # Steps, by where their results go.


def save_arrays(path: Path, **arrays: np.ndarray) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    path.write_bytes(safetensors.numpy.save(contiguous))


def record_bytes(record: Record) -> bytes:
    """JSON whose last entry is a checksum of the text before it."""
    body = to_json(record).removesuffix(b"\n}")
    return b'%b%b"%b"\n}' % (body, _CHECKSUM_ENTRY, checksum(io.BytesIO(body)).encode())


def _has_its_checksum(content: bytes, record: Record) -> bool:
    if not record.keys() & {"checksum", "checksums"}:
        return True  # Version 0.1 stored none.
    body = content.rpartition(_CHECKSUM_ENTRY)[0]
    return checksum(io.BytesIO(body)) == record.get("checksum")


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):  # Another run's draft may go at any moment.
        raise error


def _format_of(name: str) -> int:
    return FORMATS.get(name.partition("/")[0], 1)
