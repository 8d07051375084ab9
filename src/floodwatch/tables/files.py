"""Find the table files that a path names, and stream their bytes."""

import codecs
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

from floodwatch.errors import UserError, name_some, without_secrets
from floodwatch.files.filesystems import CREDENTIALS_ADVICE, Credentials, open_url, stamp_of
from floodwatch.tables.limits import UNPACK_ADVICE, unpacks_too_far
from floodwatch.tables.workbooks import CalamineError, sheet_as_csv, sheet_names

_WORKBOOKS = "xlsx|xlsm|xlsb|xls|ods"
_WORKBOOK_SUFFIX = re.compile(rf"\.({_WORKBOOKS})$", re.IGNORECASE)
_TABLE_SUFFIX = re.compile(
    rf"(\.(csv|tsv|txt|parquet|pq|zip|gz|bz2|xz|zst|lz4|{_WORKBOOKS}))+$", re.IGNORECASE
)
_UNREADABLE_SUFFIX = re.compile(
    r"\.(7z|rar|tgz|tar(\.\w+)?|feather|arrow|orc|avro|arff|jsonl|ndjson|h5|hdf5|numbers)$",
    re.IGNORECASE,
)
_ARROW_CODECS = {".zst": "zstd", ".lz4": "lz4"}  # fsspec has these only with further packages.
_FETCHED_BYTES = 8 << 20
_DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
)


@dataclass(frozen=True)
class SourceFile:
    """A table file, a member of a zip or a sheet. It is known by its place and its stamp."""

    filesystem: AbstractFileSystem = field(compare=False, repr=False)
    path: str = field(repr=False)
    name: str = field(compare=False)  # As messages and reports show it.
    size: int = field(compare=False)
    stamp: str  # It changes whenever the file does.
    member: str | None = None
    sheet: str | None = None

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
            if self.sheet is not None:
                stream = sheet_as_csv(stream, self.sheet)
            elif codec := _ARROW_CODECS.get(self.location.suffix.lower()):
                stream = stack.enter_context(pa.CompressedInputStream(stream, codec))
            elif codec := infer_compression(self.location.name):
                stream = stack.enter_context(compr[codec](stream, mode="rb"))
            yield stream, stored

    def chunks(
        self, size: int, encoding: str, advance: Callable[[int], object] = int
    ) -> Iterator[bytes]:
        """The text as UTF-8. A byte that `encoding` lacks becomes an escape, such as `\\x96`."""
        encoding = encoding if self.sheet is None else "utf-8"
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


def list_files(path: str, credentials: Credentials | None) -> tuple[list[SourceFile], bool]:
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
                entry: filesystem.info(entry) if info.get("islink") or not info else info
                for match in matches
                for entry, info in sorted(filesystem.find(match, detail=True).items())
                if not _is_hidden(entry.removeprefix(match))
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
            entry,
            _plain(entry).removeprefix(base).lstrip("/"),
            info["size"],
            stamp_of(info),
        )
        for entry, info in found.items()
    ], is_one


def find_files(path: str, credentials: Credentials | None = None) -> list[SourceFile]:
    """The tables in a file, a folder or a glob, in the order of their names."""
    found, is_one = list_files(path, credentials)
    _refuse_unreadable(file.name for file in found)
    stored = [file for file in found if is_one or _TABLE_SUFFIX.search(file.name)]
    files = [table for file in stored for table in _tables_in(file)]
    if not files:
        raise UserError(f"data.path: {path} holds no CSV, Parquet or capture file.")
    return files


def _refuse_unreadable(names: Iterable[str]) -> None:
    """Stop at a file that may hold rows but cannot be read, and never skip it silently."""
    if unreadable := [name for name in names if _UNREADABLE_SUFFIX.search(name)]:
        raise UserError(
            f"data.path: floodwatch cannot read {name_some(unreadable)}. Unpack each, or save it "
            "as CSV or Parquet. To leave it out, name the other files with a glob, as in "
            "./flows/*.csv."
        )


def dataset_name(path: str) -> str:
    """What results call the data at this path."""
    root = _plain(path) if "://" in path else Path(path).expanduser().absolute().as_posix()
    name = PurePosixPath(root if Path(root).exists() else _fixed_part(root)).name
    return _TABLE_SUFFIX.sub("", name) or "data"


def _plain(path: str) -> str:
    """The path without a web address's password and query."""
    return without_secrets(path) if "://" in path else path


def _fixed_part(pattern: str) -> str:
    return re.sub(r"/[^/]*[*?].*", "", pattern)


def _is_hidden(path: str) -> bool:
    return bool(re.search(r"/(\.[^./]|__MACOSX|~\$)", path))  # Excel's lock files start with ~$.


def _tables_in(file: SourceFile) -> list[SourceFile]:
    """The file itself, the members of a zip, or the sheets of a workbook."""
    if file.size == 0:
        raise UserError(f"{file.name} is empty. Download or save it again.")
    if _WORKBOOK_SUFFIX.search(file.location.name):
        return _sheets_in(file)
    if file.location.suffix.lower() != ".zip":
        return [file]
    with file.open_stored() as stored:
        members = _checked_members(stored, file)
    members = [member for member in members if not _is_hidden(f"/{member.filename}")]
    names = [f"{file.name}/{member.filename}" for member in members]
    _refuse_unreadable(names)
    if nested := [name for name in names if name.lower().endswith(".zip")]:
        raise UserError(
            f"{name_some(nested)}: a zip inside a zip is not read. Unpack the outer one."
        )
    inside = [
        replace(file, name=name, member=member.filename, size=member.compress_size)
        for name, member in zip(names, members, strict=True)
        if _TABLE_SUFFIX.search(name)
    ]
    tables = []
    for packed in inside:
        tables += _sheets_in(packed) if _WORKBOOK_SUFFIX.search(packed.name) else [packed]
    return tables


def _checked_members(archive: IO[bytes], file: SourceFile) -> list[zipfile.ZipInfo]:
    members = zipfile.ZipFile(archive).infolist()
    if unpacks_too_far(sum(member.file_size for member in members), file.size):
        raise UserError(f"{file.name} {UNPACK_ADVICE}")
    if any(member.flag_bits & 1 for member in members):
        raise UserError(f"{file.name} needs a password. Unpack it first.")
    return sorted(members, key=lambda member: member.filename)


def _sheets_in(workbook: SourceFile) -> list[SourceFile]:
    with workbook.open() as (stream, _):
        if zipfile.is_zipfile(stream):  # As all but the old .xls are.
            _checked_members(stream, workbook)
        names = sheet_names(stream)
    if len(names) == 1:
        return [replace(workbook, sheet=names[0])]
    return [replace(workbook, sheet=name, name=f"{workbook.name}/{name}") for name in names]
