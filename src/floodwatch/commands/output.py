"""Where a command's output goes."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from floodwatch.errors import UserError
from floodwatch.storage.local import flush_to_disk, replacing


@contextmanager
def binary_output(name: str) -> Iterator[BinaryIO]:
    """`-` is standard output. An earlier file stays as it was unless the new one is complete."""
    if name == "-":
        yield sys.stdout.buffer
        return
    path = Path(name)
    try:
        if path.exists() and not path.is_file():  # A pipe or a device is written to, not replaced.
            with path.open("wb") as file:
                yield file
        else:
            with replacing(path.resolve()) as draft:
                with draft.open("wb") as file:
                    yield file
                flush_to_disk(draft)
    except OSError as error:
        raise UserError(f"{name} cannot be written: {error.strerror}.") from None


@contextmanager
def text_output(name: str) -> Iterator[IO[str]]:
    """UTF-8 with plain line ends, on every platform."""
    with binary_output(name) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        try:
            yield text
        finally:
            text.detach()
