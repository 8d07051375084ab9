"""Whole-or-nothing writes on a local disk."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write and flush, which takes the file's place only if the block ends well."""
    draft = path.with_name(draft_name())
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def draft_name() -> str:
    return f".{uuid4().hex}.draft"


def replace_files(files: Mapping[Path, bytes], marker: Path | None = None) -> None:
    """Nothing is replaced until all is written, so a full disk leaves the old files whole.

    `marker` is one of the files, without which readers ignore the others. It is absent while they
    change, so that a killed run leaves no mix of old and new that passes for whole.
    """
    with ExitStack() as stack:  # It ends the marker's draft last.
        for path in sorted(files, key=lambda name: name != marker):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = stack.enter_context(replacing(path))
            draft.write_bytes(files[path])
            flush_to_disk(draft)
        if marker:
            marker.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    """Sync a file. Without that, one that was renamed into place may be empty after a power cut."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
