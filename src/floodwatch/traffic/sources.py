"""What `detect`, `baseline` and `features` read: files, folders of rotated files, or standard input."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np

from floodwatch.errors import UserError
from floodwatch.traffic.capture.magic import HEAD_BYTES, is_capture
from floodwatch.traffic.capture.reader import Capture

STANDARD_INPUT = "-"


def holds_packets(path: str) -> bool:
    """Whether it is a capture, a folder with one, or standard input."""
    return path == STANDARD_INPUT or bool(_captures_at(Path(path)))


def _captures_at(path: Path) -> list[Path]:
    try:
        files = (
            sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
        )
        # A named pipe cannot be looked at without using up its first bytes.
        return [
            file
            for file in files
            if (file.exists() and not file.is_file()) or is_capture(_head(file))
        ]
    except OSError as error:
        raise UserError(f"{error.filename} cannot be read: {error.strerror}.") from None


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _first_time(path: Path) -> float:
    with path.open("rb") as file, closing(iter(Capture(file, str(path), quiet=True))) as batches:  # type: ignore[type-var]
        try:
            return float(next(batches)["time"][0])
        except (StopIteration, UserError):
            return np.inf  # Reading it in earnest will say what is wrong.


class Captures:
    """Several inputs as one stream of packets. A folder's files come in the order of their times."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self._inputs, self._read = inputs, list[Capture]()
        for name in inputs:
            if not holds_packets(name):
                lack = "holds no" if Path(name).is_dir() else "is not a"
                raise UserError(
                    f"{name} {lack} pcap or pcapng capture. For a flow table, name a "
                    "detector that was trained on such tables, with --model."
                )

    def __iter__(self) -> Iterator[np.ndarray]:
        for name in self._inputs:
            paths = [None] if name == STANDARD_INPUT else _captures_at(Path(name))
            captures = []
            for path in sorted(paths, key=_first_time) if len(paths) > 1 else paths:  # type: ignore[arg-type]
                with path.open("rb") if path else nullcontext(_standard_input()) as stream:
                    captures.append(Capture(stream, str(path or "Standard input")))
                    self._read.append(captures[-1])
                    yield from captures[-1]
            # Among rotated files, one from a quiet hour may well be empty.
            max(captures, key=lambda capture: capture.packets).require_packets()

    def summary(self) -> str:
        skipped = sum((Counter(capture.skipped) for capture in self._read), Counter[str]())
        reasons = ", ".join(f"{count:,} {why}" for why, count in skipped.items())
        return f"{sum(capture.packets for capture in self._read):,} packets" + (
            reasons and f" (skipped: {reasons})"
        )


def _standard_input() -> BinaryIO:
    # A reader of our own: Python aborts at exit if another thread is blocked inside sys.stdin's.
    return open(sys.stdin.fileno(), "rb", closefd=False)
