"""Whole-or-nothing writes, on any fsspec filesystem."""

import json
import os
from pathlib import Path
from typing import Any
from uuid import uuid4

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem


def write_whole(filesystem: AbstractFileSystem, path: str, content: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    if not isinstance(filesystem, LocalFileSystem):
        filesystem.pipe_file(path, content)  # An object store shows an object only once complete.
        return
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid4().hex}.draft")
    try:
        draft.write_bytes(content)
        os.replace(draft, target)  # noqa: PTH105
    finally:
        draft.unlink(missing_ok=True)


def to_json(value: Any) -> bytes:
    """Strict JSON: an unavailable figure must be None, as NaN is refused."""
    return json.dumps(value, indent=1, allow_nan=False, default=lambda each: each.tolist()).encode()
