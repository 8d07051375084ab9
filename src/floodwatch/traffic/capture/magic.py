"""Captures are known by their first bytes, as their names are often wrong."""

import zlib
from contextlib import suppress

GZIP, PCAPNG = b"\x1f\x8b", b"\x0a\x0d\x0d\x0a"
# Whether it is big-endian, and its clock's ticks in a second.
PCAP = {
    b"\xa1\xb2\xc3\xd4": (True, 1e6),
    b"\xd4\xc3\xb2\xa1": (False, 1e6),
    b"\xa1\xb2\x3c\x4d": (True, 1e9),
    b"\x4d\x3c\xb2\xa1": (False, 1e9),
}
HEAD_BYTES = 4_096


def is_capture(head: bytes) -> bool:
    if head.startswith(GZIP):
        with suppress(zlib.error):
            head = zlib.decompressobj(31).decompress(head, 4)
    return head[:4] in (PCAPNG, *PCAP)
