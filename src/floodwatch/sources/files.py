"""Find the table files that a path names, and stream their bytes."""

import codecs
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import IO, Any

import fsspec
import pyarrow as pa
import xxhash
from fsspec.compression import compr
from fsspec.utils import infer_compression

from floodwatch.errors import UserError
from floodwatch.sources.limits import UNPACK_ADVICE, unpacks_too_far
from floodwatch.traffic.capture.magic import HEAD_BYTES, is_capture

_TABLE_SUFFIX = re.compile(r"(\.(csv|tsv|txt|parquet|pq|zip|gz|bz2|xz))+$", re.IGNORECASE)
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class SourceFile:
    """One table file, or one member of a zip. Only its content counts in a fingerprint."""

    url: str = field(compare=False)
    name: str = field(compare=False)  # As messages and reports show it.
    size: int = field(compare=False)
    digest: str = ""
    member: str | None = None

    @property
    def location(self) -> PurePosixPath:
        return PurePosixPath(self.url, self.member or "")

    @property
    def is_parquet(self) -> bool:
        return self.location.suffix.lower() in (".parquet", ".pq")

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The unpacked stream, and the stored one beneath it."""
        try:
            with ExitStack() as stack:
                stream = stored = stack.enter_context(_open_stored(self.url))
                if self.member:
                    archive = stack.enter_context(zipfile.ZipFile(stored))
                    stream = stack.enter_context(archive.open(self.member))
                if codec := infer_compression(self.location.name):
                    stream = stack.enter_context(compr[codec](stream, mode="rb"))
                yield stream, stored
        except _DAMAGE as error:
            raise UserError(
                f"{self.name} cannot be read: {error}. If it is damaged or cut short, "
                "download or save it again."
            ) from error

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


def _listed(path: str) -> tuple[Any, str, list[str]]:
    """The filesystem, the path within it, and the files there that are not hidden."""
    try:
        filesystem, root = fsspec.url_to_fs(path)
    except (ImportError, ValueError) as error:
        raise UserError(f"data.path: {path} cannot be opened: {error}") from error
    if filesystem.isfile(root):
        return filesystem, root, [root]
    matches = [root] if filesystem.isdir(root) else filesystem.glob(root)
    if not matches:
        raise UserError(f"data.path: {path} does not exist. Name a file, a folder or a glob.")
    found = ((each, match) for match in sorted(matches) for each in sorted(filesystem.find(match)))
    return (
        filesystem,
        root,
        [each for each, match in found if not _is_hidden(each.removeprefix(match))],
    )


def _captures_among(filesystem: Any, paths: list[str]) -> list[str]:
    """None where there are tables too: a dataset's download often holds both."""
    if any(
        re.search(r"\.(csv|parquet)\b", path.rpartition("/")[2], re.IGNORECASE) for path in paths
    ):
        return []
    try:
        return [path for path in paths if is_capture(filesystem.cat_file(path, 0, HEAD_BYTES))]
    except OSError as error:
        raise UserError(f"data.path: {error}") from error


def capture_folders(path: str) -> set[str]:
    """The names of the folders that hold the captures at this path, if it is of captures."""
    filesystem, _, paths = _listed(path)
    return {PurePosixPath(each).parent.name for each in _captures_among(filesystem, paths)}


def find_files(path: str, captures: bool = False) -> list[SourceFile]:
    """The tables, or the captures, in a file, a folder or a glob, in the order of their names."""
    filesystem, root, paths = _listed(path)
    base = root.rpartition("/")[0] if paths == [root] else _fixed_part(root)
    if captures:
        paths = _captures_among(filesystem, paths)
    elif paths != [root]:
        paths = [each for each in paths if _TABLE_SUFFIX.search(each)]
    stored = [
        SourceFile(
            filesystem.unstrip_protocol(found),
            found.removeprefix(base).lstrip("/"),
            filesystem.size(found),
        )
        for found in dict.fromkeys(paths)
    ]
    with ThreadPoolExecutor(4) as pool:  # Each file is read whole, for its digest.
        files = [file for tables in pool.map(_tables_in, stored) for file in tables]
    if not files:
        raise UserError(f"data.path: {path} holds no CSV, Parquet or capture file.")
    return files


def dataset_name(path: str) -> str:
    """What results call the data at this path."""
    filesystem, root = fsspec.url_to_fs(path)
    name = PurePosixPath(root if filesystem.exists(root) else _fixed_part(root)).name
    return _TABLE_SUFFIX.sub("", name) or "data"


def _fixed_part(pattern: str) -> str:
    return re.sub(r"/[^/]*[*?].*", "", pattern)


def _is_hidden(path: str) -> bool:
    return bool(re.search(r"/(\.[^./]|__MACOSX)", path))


def _open_stored(url: str) -> IO[bytes]:
    # fsspec.open would take brackets in a folder's name for a glob.
    filesystem, path = fsspec.url_to_fs(url)
    return filesystem.open(path, "rb")


def _tables_in(file: SourceFile) -> list[SourceFile]:
    if file.size == 0:
        raise UserError(f"{file.name} is empty. Download or save it again.")
    try:
        with _open_stored(file.url) as stored:
            digest = xxhash.xxh3_128()
            while chunk := stored.read(1 << 20):
                digest.update(chunk)
            file = replace(file, digest=digest.hexdigest())
            if file.location.suffix.lower() != ".zip":
                return [file]
            members = zipfile.ZipFile(stored).infolist()
    except _DAMAGE as error:
        raise UserError(f"{file.name} cannot be read: {error}.") from error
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
