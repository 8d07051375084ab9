"""Whole-or-nothing writes on a local disk."""

import os
from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

DRAFT_SUFFIX = ".draft"


def replace_files(files: Mapping[Path, bytes], marker: Path | None = None) -> None:
    """Nothing is replaced until all is written, so a full disk leaves the old files whole.

    `marker` is one of the files, without which readers ignore the others. It is absent while they
    change, so that a killed run leaves no mix of old and new that passes for whole.
    """
    drafts = {path: path.with_name(f".{uuid4().hex}{DRAFT_SUFFIX}") for path in files}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(files[path])
            flush_to_disk(draft)
        if marker:
            marker.unlink(missing_ok=True)
        for path in sorted(drafts, key=lambda each: each == marker):
            drafts[path].replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    """Or after a power cut, a file that was renamed into place may be empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
