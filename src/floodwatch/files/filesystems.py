"""Reach any fsspec filesystem, and write whole files to it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import fsspec
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from floodwatch.errors import UserError
from floodwatch.files.local import draft_name, replace_files

# fsspec's options, by the start of the URLs that they serve.
Credentials = Mapping[str, Mapping[str, Any]]
CREDENTIALS_ADVICE = "Check the address, and its entry in conf/local/credentials.yml."
# What the filesystems call a file's time of change, or its version. Locally `created` is the ctime.
_CHANGE_MARKS = ("mtime", "created", "etag", "lastmodified", "last_modified", "updated", "modify")
_STORE_LIBRARIES = ("botocore", "aiobotocore", "aiohttp", "gcsfs", "azure", "paramiko")

# With no keys, AWS's library would ask a cloud's metadata address, which the user never named.
os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")


def options_for(url: str, credentials: Credentials | None) -> dict[str, Any]:
    """The credentials of the longest matching URL prefix. `s3://a` does not match `s3://ab`."""
    given = credentials or {}
    starts = [start for start in given if f"{url}/".startswith(f"{start.removesuffix('/')}/")]
    return dict(given[max(starts, key=len)]) if starts else {}


def open_url(url: str, credentials: Credentials | None = None) -> tuple[AbstractFileSystem, str]:
    """The filesystem, and the path within it."""
    try:
        return fsspec.url_to_fs(url, **options_for(url, credentials))
    except ImportError as error:
        raise UserError(f"{url} needs a package that is not installed: {error}") from None
    except Exception as error:  # Each store's library has errors of its own.
        raise UserError(f"{url} cannot be opened: {error}. {CREDENTIALS_ADVICE}") from None


def write_whole(
    filesystem: AbstractFileSystem, files: Mapping[str, bytes], marker: str | None = None
) -> None:
    """Readers see each old file or the new one, never a part. `marker` is as in `replace_files`."""
    if isinstance(filesystem, LocalFileSystem):
        local = {Path(path): content for path, content in files.items()}
        return replace_files(local, Path(marker) if marker else None)
    if marker and is_there(filesystem, marker):
        filesystem.rm_file(marker)
    for path in sorted(files, key=lambda path: path == marker):
        folder = path.rpartition("/")[0]
        if filesystem.async_impl:  # These are object stores, which show only complete objects.
            filesystem.pipe_file(path, files[path])
        else:
            make_folder(filesystem, folder)
            filesystem.pipe_file(draft := f"{folder}/{draft_name()}", files[path])
            filesystem.mv(draft, path)
    return None


def make_folder(filesystem: AbstractFileSystem, path: str) -> None:
    # An object store has no folders, and would make a misspelt bucket instead.
    if not filesystem.async_impl:
        filesystem.makedirs(path, exist_ok=True)


def is_there(filesystem: AbstractFileSystem, path: str) -> bool:
    """Whether the file exists. Unlike fsspec's `exists`, it raises on errors such as a refusal."""
    try:
        filesystem.info(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def stamp_of(info: Mapping[str, Any]) -> str:
    """A text that changes whenever the file that fsspec describes does."""
    marks = [str(value) for key, value in sorted(info.items()) if key.lower() in _CHANGE_MARKS]
    return " ".join([str(info["size"]), *marks]) if marks else uuid4().hex


def is_storage_error(error: BaseException | None) -> bool:
    return isinstance(error, OSError) or type(error).__module__.startswith(_STORE_LIBRARIES)


def storage_error(error: BaseException | None) -> UserError:
    """A short `UserError` for a full disk or an unreachable store."""
    return UserError(f"{error}. Finished work is kept; run again once that is mended.")


@contextmanager
def short_storage_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_storage_error(error):
            raise storage_error(error) from None
        raise


def to_json(value: Any) -> bytes:
    """Strict JSON: an unavailable figure must be None, as NaN is refused."""
    return json.dumps(
        value, indent=1, allow_nan=False, default=lambda array: array.tolist()
    ).encode()
