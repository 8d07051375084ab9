"""Read a capture as batches of packet records, in bounded memory, from a file or a pipe."""

import gzip
import logging
import zlib
from collections.abc import Iterator
from io import BufferedReader
from typing import IO, Any

import numpy as np

from floodwatch.errors import UserError
from floodwatch.traffic.capture.containers import (
    INTERFACE,
    MAX_INTERFACES,
    SECTION,
    walk_pcap,
    walk_pcapng,
)
from floodwatch.traffic.capture.frames import DECODED, SKIP_REASONS
from floodwatch.traffic.capture.magic import GZIP, PCAP, PCAPNG
from floodwatch.traffic.packets import PACKET

log = logging.getLogger(__name__)
_READ_BYTES, _BATCH_PACKETS = 2 << 20, 32_768


class Capture:
    """Iterate over it once. From a pipe, a batch is whatever has arrived."""

    def __init__(self, stream: IO[bytes], name: str, quiet: bool = False) -> None:
        self.name, self._stream, self._quiet = name, stream, quiet
        self._outcomes = np.zeros(1 + len(SKIP_REASONS), np.int64)
        self.is_cut_off = False

    @property
    def packets(self) -> int:
        return int(self._outcomes[DECODED])

    @property
    def skipped(self) -> dict[str, int]:
        return {
            why: int(self._outcomes[at]) for at, why in SKIP_REASONS.items() if self._outcomes[at]
        }

    def __iter__(self) -> Iterator[np.ndarray]:
        try:
            yield from self._batches(_unpacked(self._stream))
        except EOFError:
            self.is_cut_off = True
        except (OSError, zlib.error) as error:
            raise UserError(
                f"{self.name} cannot be read after {self.packets:,} packets: {error}"
            ) from None
        if self.is_cut_off and not self._quiet:
            log.warning(
                "%s is cut off; its %s whole packets were read.", self.name, f"{self.packets:,}"
            )

    def _batches(self, stream: Any) -> Iterator[np.ndarray]:
        section, interfaces = np.zeros(1, SECTION), np.zeros(MAX_INTERFACES, INTERFACE)
        start = stream.read(4)
        if start in PCAP:
            big_endian, ticks = PCAP[start]
            if len(header := stream.read(20)) < 20:
                raise EOFError
            link = int.from_bytes(header[16:], "big" if big_endian else "little") & 0xFFFF
            section["big_endian"], interfaces[0] = big_endian, (link, ticks, 0, 0)
        elif start != PCAPNG:
            raise UserError(
                f"{self.name} is {'not a pcap or pcapng capture' if start else 'empty'}."
            )
        walk, pending = (walk_pcap, b"") if start in PCAP else (walk_pcapng, start)
        while chunk := stream.read1(_READ_BYTES):
            data = np.frombuffer(pending + chunk, np.uint8)
            count = _BATCH_PACKETS
            while count == _BATCH_PACKETS:
                packets = np.empty(min(_BATCH_PACKETS, len(data) // 16 + 1), PACKET)
                used, count, damaged = walk(data, section, interfaces, packets, self._outcomes)
                data = data[used:]
                if count:
                    yield packets[:count]
                if damaged:
                    raise UserError(
                        f"{self.name} is damaged after {self.packets:,} packets; the rest was not read."
                    )
            pending = data.tobytes()
        self.is_cut_off = bool(pending)

    def require_packets(self) -> None:
        """Silence about a capture that could not be read must not pass for an all-clear."""
        if not self.packets:
            reasons = ", ".join(f"{count:,} {why}" for why, count in self.skipped.items())
            raise UserError(
                f"{self.name} has no packet that can be decoded ({reasons or 'it has no frame'})."
            )


def _unpacked(stream: Any) -> Any:
    buffered = stream if hasattr(stream, "peek") else BufferedReader(stream)
    return gzip.GzipFile(fileobj=buffered) if buffered.peek(1)[:1] == GZIP[:1] else buffered
