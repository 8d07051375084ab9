"""Find the table files that a path names, and stream their bytes."""

import codecs
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any
from uuid import uuid4

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

from floodwatch.errors import UserError, without_secrets
from floodwatch.sources.limits import UNPACK_ADVICE, unpacks_too_far
from floodwatch.storage.files import CREDENTIALS_ADVICE, Credentials, open_url
from floodwatch.traffic.capture.magic import HEAD_BYTES, is_capture

_TABLE_SUFFIX = re.compile(r"(\.(csv|tsv|txt|parquet|pq|zip|gz|bz2|xz))+$", re.IGNORECASE)
# What the filesystems call a file's time of change, or its version. Locally `created` is the ctime.
_CHANGE_MARKS = ("mtime", "created", "etag", "lastmodified", "last_modified", "updated", "modify")
_FETCHED_BYTES = 8 << 20
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class SourceFile:
    """One table file, or one member of a zip. It is known by its place and its stamp."""

    filesystem: AbstractFileSystem = field(compare=False, repr=False)
    path: str = field(repr=False)
    name: str = field(compare=False)  # As messages and reports show it.
    size: int = field(compare=False)
    stamp: str  # It changes whenever the file does.
    member: str | None = None

    @property
    def location(self) -> PurePosixPath:
        return PurePosixPath(_plain(self.path), self.member or "")

    @property
    def is_parquet(self) -> bool:
        return self.location.suffix.lower() in (".parquet", ".pq")

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    def head(self, size: int) -> bytes:
        return self.filesystem.cat_file(self.path, start=0, end=size) if self.size else b""

    @contextmanager
    def open_stored(self) -> Iterator[IO[bytes]]:
        try:
            with self.filesystem.open(self.path, "rb", block_size=_FETCHED_BYTES) as stored:
                yield stored
        except FileNotFoundError:
            raise UserError(
                f"{self.name} is not there. It was moved, or a worker does not see data.path."
            ) from None
        except _DAMAGE as error:
            raise UserError(
                f"{self.name} cannot be read: {error}. If it is damaged or cut short, "
                "download or save it again."
            ) from error

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The unpacked stream, and the stored one beneath it."""
        with self.open_stored() as stored, ExitStack() as stack:
            stream = stored
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(stored))
                stream = stack.enter_context(archive.open(self.member))
            if codec := infer_compression(self.location.name):
                stream = stack.enter_context(compr[codec](stream, mode="rb"))
            yield stream, stored

    def chunks(
        self, size: int, encoding: str, advance: Callable[[int], object] = int
    ) -> Iterator[bytes]:
        """The text as UTF-8. A byte that `encoding` lacks becomes an escape, such as `\\x96`."""
        decoder = codecs.getincrementaldecoder(encoding)("backslashreplace")
        passes_ascii = codecs.lookup(encoding).name == "utf-8"
        with self.open() as (stream, stored):
            start = position = stored.tell()
            unpacked = 0
            while chunk := stream.read(size):
                unpacked += len(chunk)
                advance(stored.tell() - position)
                position = stored.tell()
                if unpacks_too_far(unpacked, position - start):
                    raise UserError(f"{self.name} {UNPACK_ADVICE}")
                plain = passes_ascii and chunk.isascii() and not decoder.getstate()[0]
                try:
                    yield chunk if plain else decoder.decode(chunk).encode()
                except UnicodeError as error:
                    raise UserError(f"{self.name}: {error}. Check data.encoding.") from error


def _listed(path: str, credentials: Credentials | None) -> tuple[list[SourceFile], bool]:
    """The files at a path that are not hidden, and whether the path names just one."""
    filesystem, root = open_url(path, credentials)
    filesystem.invalidate_cache()
    try:
        if is_one := filesystem.isfile(root):
            found = {root: filesystem.info(root)}
        else:
            matches = [root] if filesystem.isdir(root) else sorted(filesystem.glob(root))
            if not matches:
                filesystem.info(root)  # The tests above hide why a path cannot be seen.
            found = {
                # A listing describes a link, and not the file that it leads to.
                each: filesystem.info(each) if info.get("islink") or not info else info
                for match in matches
                for each, info in sorted(filesystem.find(match, detail=True).items())
                if not _is_hidden(each.removeprefix(match))
            }
    except FileNotFoundError:
        raise UserError(
            f"data.path: {path} does not exist. Name a file, a folder or a glob."
        ) from None
    except Exception as error:  # Each store's library has errors of its own.
        advice = CREDENTIALS_ADVICE if "://" in path else ""
        raise UserError(f"data.path: {path} cannot be read: {error}. {advice}") from None
    if any(info["size"] is None for info in found.values()):
        raise UserError(f"data.path: the server of {path} gives no size. Download the file first.")
    base = _plain(root).rpartition("/")[0] if is_one else _fixed_part(root)
    return [
        SourceFile(
            filesystem,
            each,
            _plain(each).removeprefix(base).lstrip("/"),
            info["size"],
            _stamp(info),
        )
        for each, info in found.items()
    ], is_one


def _stamp(info: dict[str, Any]) -> str:
    marks = [str(value) for key, value in sorted(info.items()) if key.lower() in _CHANGE_MARKS]
    return " ".join([str(info["size"]), *marks]) if marks else uuid4().hex


def _captures_among(files: list[SourceFile]) -> list[SourceFile]:
    """None where there are tables too: a dataset's download often holds both."""
    if any(re.search(r"\.(csv|parquet)\b", file.location.name, re.IGNORECASE) for file in files):
        return []
    try:
        return [each for each in files if is_capture(each.head(HEAD_BYTES))]
    except OSError as error:
        raise UserError(f"data.path: {error}") from error


def find_captures(path: str, credentials: Credentials | None = None) -> list[SourceFile]:
    """The captures in a file, a folder or a glob, unless the path is of tables."""
    return _captures_among(_listed(path, credentials)[0])


def find_files(path: str, credentials: Credentials | None = None) -> list[SourceFile]:
    """The tables in a file, a folder or a glob, in the order of their names."""
    found, is_one = _listed(path, credentials)
    stored = [file for file in found if is_one or _TABLE_SUFFIX.search(file.name)]
    files = [table for file in stored for table in _tables_in(file)]
    if not files:
        raise UserError(f"data.path: {path} holds no CSV, Parquet or capture file.")
    return files


def dataset_name(path: str) -> str:
    """What results call the data at this path."""
    root = _plain(path) if "://" in path else Path(path).expanduser().absolute().as_posix()
    name = PurePosixPath(root if Path(root).exists() else _fixed_part(root)).name
    return _TABLE_SUFFIX.sub("", name) or "data"


def _plain(path: str) -> str:
    """Without a web address's password and query, which are no part of a file's name."""
    return without_secrets(path) if "://" in path else path


def _fixed_part(pattern: str) -> str:
    return re.sub(r"/[^/]*[*?].*", "", pattern)


def _is_hidden(path: str) -> bool:
    return bool(re.search(r"/(\.[^./]|__MACOSX)", path))


def _tables_in(file: SourceFile) -> list[SourceFile]:
    if file.size == 0:
        raise UserError(f"{file.name} is empty. Download or save it again.")
    if file.location.suffix.lower() != ".zip":
        return [file]
    with file.open_stored() as stored:
        members = zipfile.ZipFile(stored).infolist()
    if unpacks_too_far(sum(member.file_size for member in members), file.size):
        raise UserError(f"{file.name} {UNPACK_ADVICE}")
    if any(member.flag_bits & 1 for member in members):
        raise UserError(f"{file.name} needs a password. Unpack it first.")
    return [
        replace(
            file, name=f"{file.name}/{each.filename}", member=each.filename, size=each.compress_size
        )
        for each in sorted(members, key=lambda member: member.filename)
        if _TABLE_SUFFIX.search(each.filename)
        and not (_is_hidden(f"/{each.filename}") or each.filename.lower().endswith(".zip"))
    ]
