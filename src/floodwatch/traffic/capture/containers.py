"""Walk the records of a pcap or pcapng stream, a buffer at a time.

Each function decodes the whole records at the start of `data`, until `packets` is full. It returns
the bytes used, the packets written, and whether what follows cannot be a record.
"""

from typing import Any

import numpy as np

from floodwatch.traffic.capture.frames import (
    DECODED,
    MALFORMED,
    big16,
    big32,
    compiled,
    decode_frame,
    inlined,
)

MAX_RECORD_BYTES = 16 << 20
MAX_INTERFACES = 4_096
INTERFACE = np.dtype([("link", "i8"), ("ticks", "f8"), ("offset", "f8"), ("snap", "i8")])
SECTION = np.dtype([("big_endian", "i8"), ("interfaces", "i8"), ("time", "f8")])
_SECTION_BLOCK, _INTERFACE_BLOCK, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14


@inlined
def _word16(data: np.ndarray, at: int, big_endian: int) -> Any:
    word = big16(data, at)
    return word if big_endian else word >> 8 | (word & 255) << 8


@inlined
def _word32(data: np.ndarray, at: int, big_endian: int) -> Any:
    if big_endian:
        return big32(data, at)
    return _word16(data, at, 0) | _word16(data, at + 2, 0) << 16


@compiled
def walk_pcap(
    data: np.ndarray,
    section: Any,
    interfaces: np.ndarray,
    packets: np.ndarray,
    outcomes: np.ndarray,
) -> tuple[int, int, bool]:
    order, interface = section[0].big_endian, interfaces[0]
    at = count = 0
    while at + 16 <= len(data) and count < len(packets):
        captured, size = _word32(data, at + 8, order), _word32(data, at + 12, order)
        # Zeros, which a crash leaves behind, would read as a run of empty records.
        if captured > MAX_RECORD_BYTES or (captured == 0 and size == 0):
            return at, count, True
        end, packet = at + 16 + captured, packets[count]
        if end > len(data):
            break
        outcome = decode_frame(data, at + 16, end, max(size, captured), interface.link, packet)
        packet.time = _word32(data, at, order) + _word32(data, at + 4, order) / interface.ticks
        outcomes[outcome] += 1
        count += outcome == DECODED
        at = end
    return at, count, False


@compiled
def walk_pcapng(
    data: np.ndarray,
    section: Any,
    interfaces: np.ndarray,
    packets: np.ndarray,
    outcomes: np.ndarray,
) -> tuple[int, int, bool]:
    state = section[0]
    at = count = 0
    while at + 12 <= len(data) and count < len(packets):
        if big32(data, at) == _SECTION_BLOCK:
            state.big_endian, state.interfaces = big32(data, at + 8) == 0x1A2B3C4D, 0
        order = state.big_endian
        kind, length = _word32(data, at, order), _word32(data, at + 4, order)
        if length < 12 or length % 4 or length > MAX_RECORD_BYTES:
            return at, count, True
        if at + length > len(data):
            break
        end = at + length - 4
        if _word32(data, end, order) != length:
            return at, count, True
        if kind == _INTERFACE_BLOCK:
            if length < 20 or state.interfaces == MAX_INTERFACES:
                return at, count, True
            _read_interface(data, at + 8, end, order, interfaces[state.interfaces])
            state.interfaces += 1
        elif kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET):
            outcome = _read_packet(data, kind, at + 8, end, state, interfaces, packets[count])
            outcomes[outcome] += 1
            count += outcome == DECODED
        at += length
    return at, count, False


@inlined
def _read_interface(data: np.ndarray, at: int, end: int, order: int, interface: Any) -> None:
    interface.link, interface.snap = _word16(data, at, order), _word32(data, at + 4, order)
    interface.ticks, interface.offset = 1e6, 0
    at += 8
    while at + 4 <= end:
        code, length = _word16(data, at, order), _word16(data, at + 2, order)
        if code == 0 or at + 4 + length > end:
            break
        if code == _RESOLUTION_OPTION and length == 1:
            interface.ticks = (2.0 if data[at + 4] & 128 else 10.0) ** (data[at + 4] & 127)
        elif code == _OFFSET_OPTION and length == 8:
            first, second = _word32(data, at + 4, order), _word32(data, at + 8, order)
            interface.offset = first << 32 | second if order else second << 32 | first
        at += 4 + (length + 3) // 4 * 4


@inlined
def _read_packet(
    data: np.ndarray, kind: int, at: int, end: int, state: Any, interfaces: np.ndarray, packet: Any
) -> int:
    order = state.big_endian
    start = at + (4 if kind == _SIMPLE_PACKET else 20)
    if start > end:
        return MALFORMED
    if kind == _SIMPLE_PACKET:
        number = 0
    else:
        number = _word32(data, at, order) if kind == _PACKET else _word16(data, at, order)
    if number >= state.interfaces:
        return MALFORMED
    interface, size = interfaces[number], _word32(data, start - 4, order)
    if kind == _SIMPLE_PACKET:  # It has no time, so it keeps the last one's.
        captured = min(size, end - start, interface.snap or size)
    else:
        captured = _word32(data, at + 12, order)
        high, low = _word32(data, at + 4, order), _word32(data, at + 8, order)
        state.time = interface.offset + high * (2.0**32 / interface.ticks) + low / interface.ticks
    if start + captured > end:
        return MALFORMED
    packet.time = state.time
    return decode_frame(data, start, start + captured, max(size, captured), interface.link, packet)
