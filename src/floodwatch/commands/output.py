"""Where a command's output goes."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from floodwatch.errors import UserError
from floodwatch.files.local import flush_to_disk, replacing


def refuse_to_overwrite(output: str | Path, inputs: Iterable[str | Path]) -> None:
    """Refuse an output that is one of the inputs, under any link or spelling of its path."""
    if str(output) == "-" or not Path(output).is_file():
        return
    written = Path(output).stat()
    for name in inputs:
        with suppress(OSError, ValueError):  # Standard input may be closed, or no file.
            read = os.fstat(sys.stdin.fileno()) if name == "-" else Path(name).stat()
            if os.path.samestat(read, written):
                raise UserError(f"{output} is an input of this command. Name another output.")


@contextmanager
def binary_output(name: str) -> Iterator[BinaryIO]:
    """Open a file, or standard output for `-`. An existing file is replaced only on success."""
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
