"""Find the captures that a path names."""

import re

from floodwatch.errors import UserError
from floodwatch.files.filesystems import Credentials
from floodwatch.tables.files import SourceFile, list_files
from floodwatch.traffic.capture.magic import HEAD_BYTES, is_capture

_TABLE = re.compile(r"\.(csv|parquet)\b", re.IGNORECASE)


def find_captures(path: str, credentials: Credentials | None = None) -> list[SourceFile]:
    """The captures in a file, a folder or a glob.

    There are none where there are tables too, as a dataset's download often holds both.
    """
    files, _ = list_files(path, credentials)
    if any(_TABLE.search(file.location.name) for file in files):
        return []
    try:
        return [file for file in files if is_capture(file.head(HEAD_BYTES))]
    except OSError as error:
        raise UserError(f"data.path: {error}") from error
