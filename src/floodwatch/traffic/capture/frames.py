"""Decode one frame's link, IP and transport headers. Every read is checked against its end."""

from typing import Any

import numpy as np
from numba import njit

from floodwatch.traffic.packets import (
    ARP,
    ECHO_REPLY,
    ECHO_REQUEST,
    FIRST_FRAGMENT,
    ICMP,
    ICMPV6,
    IPV4,
    IPV6,
    LATER_FRAGMENT,
    TCP,
    UDP,
    UNREACHABLE,
    WHOLE,
)

# What became of a frame: its index in a list of counts.
DECODED, OTHER_LINK, NOT_IP, TOO_SHORT, MALFORMED = range(5)
SKIP_REASONS = {
    OTHER_LINK: "unsupported link type",
    NOT_IP: "neither IP nor ARP",
    TOO_SHORT: "cut off inside its IP header",
    MALFORMED: "malformed",
}
_IPV4_TYPE, _ARP_TYPE, _IPV6_TYPE, _PPPOE_TYPE = 0x0800, 0x0806, 0x86DD, 0x8864
_VLAN_TYPES, _MPLS_TYPES = (0x8100, 0x88A8, 0x9100), (0x8847, 0x8848)
_ETHERNET, _SLL, _SLL2 = 1, 113, 276
_LOOPBACK_LINKS, _RAW_LINKS = (0, 108), (12, 14, 101, 228, 229)
_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _OPTIONS = 0, 43, 44, 51, 60

compiled = njit(cache=True, nogil=True, boundscheck=True)
inlined = njit(cache=True, nogil=True, boundscheck=True, inline="always")


@inlined
def big16(data: np.ndarray, at: int) -> Any:
    return np.int64(data[np.uint64(at)]) << 8 | np.int64(data[np.uint64(at + 1)])


@inlined
def big32(data: np.ndarray, at: int) -> Any:
    return big16(data, at) << 16 | big16(data, at + 2)


@inlined
def _big64(data: np.ndarray, at: int) -> Any:
    return np.uint64(big32(data, at)) << np.uint64(32) | np.uint64(big32(data, at + 4))


@inlined
def _ip_type(first_byte: int) -> int:
    version = first_byte >> 4
    return _IPV4_TYPE if version == 4 else _IPV6_TYPE if version == 6 else 0


@compiled
def decode_frame(data: np.ndarray, start: int, end: int, size: int, link: int, packet: Any) -> int:
    """Fill `packet` but for its time, from `data[start:end]` of a frame of `size` bytes."""
    if link == _ETHERNET or link == _SLL or link == _SLL2:  # noqa: SIM109
        at = start + (14 if link == _ETHERNET else 16 if link == _SLL else 20)
        if at > end:
            return TOO_SHORT
        kind = big16(data, start if link == _SLL2 else at - 2)
        while kind in _VLAN_TYPES and at + 4 <= end:
            kind, at = big16(data, at + 2), at + 4
        while kind in _MPLS_TYPES and at + 4 < end:
            is_last_label, at = data[at + 2] & 1, at + 4
            if is_last_label:
                kind = _ip_type(data[at])
        if kind == _PPPOE_TYPE and at + 8 <= end:
            carried, at = big16(data, at + 6), at + 8
            kind = _IPV4_TYPE if carried == 0x21 else _IPV6_TYPE if carried == 0x57 else 0
    elif link in _LOOPBACK_LINKS or link in _RAW_LINKS:
        # Systems number the loopback header's families differently, so IP's own version decides.
        at = start + 4 * (link in _LOOPBACK_LINKS)
        if at >= end:
            return TOO_SHORT
        kind = _ip_type(data[at])
    else:
        return OTHER_LINK
    packet.size = size
    packet.source = packet.target = packet.source_high = packet.target_high = packet.payload = 0
    packet.source_port = packet.target_port = packet.protocol = packet.ttl = 0
    packet.flags = packet.header = packet.fragment = packet.attack = 0
    if kind == _IPV4_TYPE:
        return _decode_ipv4(data, at, end, size - (at - start), packet)
    if kind == _IPV6_TYPE:
        return _decode_ipv6(data, at, end, size - (at - start), packet)
    packet.network = ARP
    return DECODED if kind == _ARP_TYPE else NOT_IP


@inlined
def _decode_ipv4(data: np.ndarray, at: int, end: int, on_wire: int, packet: Any) -> int:
    if at + 20 > end:
        return TOO_SHORT
    header = (np.int64(data[at]) & 15) * 4
    length = big16(data, at + 2) or on_wire  # A network card that splits segments leaves it 0.
    if data[at] >> 4 != 4 or header < 20 or length < header:
        return MALFORMED
    pieces = big16(data, at + 6)
    packet.fragment = (
        LATER_FRAGMENT if pieces & 0x1FFF else FIRST_FRAGMENT if pieces & 0x2000 else WHOLE
    )
    packet.network, packet.ttl, packet.protocol = IPV4, data[at + 8], data[at + 9]
    packet.source, packet.target = big32(data, at + 12), big32(data, at + 16)
    _decode_transport(data, at + header, min(end, at + length), length - header, packet)
    return DECODED


@inlined
def _decode_ipv6(data: np.ndarray, at: int, end: int, on_wire: int, packet: Any) -> int:
    if at + 40 > end:
        return TOO_SHORT
    if data[at] >> 4 != 6:
        return MALFORMED
    packet.network, packet.ttl = IPV6, data[at + 7]
    packet.source_high, packet.source = _big64(data, at + 8), _big64(data, at + 16)
    packet.target_high, packet.target = _big64(data, at + 24), _big64(data, at + 32)
    stop = at + (40 + big16(data, at + 4) if big16(data, at + 4) else on_wire)
    protocol, at, end = data[at + 6], at + 40, min(end, stop)
    while (
        protocol in (_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _OPTIONS) and at + 8 <= end
    ):
        if protocol == _FRAGMENT:
            pieces, length = big16(data, at + 2), 8
            packet.fragment = (
                LATER_FRAGMENT if pieces >> 3 else FIRST_FRAGMENT if pieces & 1 else WHOLE
            )
        else:
            units = int(data[at + 1])
            length = (units + 2) * 4 if protocol == _AUTHENTICATION else (units + 1) * 8
        protocol, at = data[at], at + length
        if packet.fragment == LATER_FRAGMENT:
            break
    packet.protocol = protocol
    _decode_transport(data, at, end, stop - at, packet)
    return DECODED


@inlined
def _decode_transport(data: np.ndarray, at: int, end: int, length: int, packet: Any) -> None:
    if packet.fragment != LATER_FRAGMENT:
        is_tcp = packet.protocol == TCP and at + 14 <= end and data[at + 12] >> 4 >= 5
        if is_tcp or (packet.protocol == UDP and at + 4 <= end):
            packet.source_port, packet.target_port = big16(data, at), big16(data, at + 2)
            packet.header = (data[at + 12] >> 4) * 4 if is_tcp else 8
            packet.flags = data[at + 13] if is_tcp else 0
            length -= packet.header
        elif packet.protocol == ICMP and at < end:
            packet.flags, length = data[at], length - 8
        elif packet.protocol == ICMPV6 and at < end:
            kind, length = data[at], length - 8
            packet.flags = (
                ECHO_REQUEST
                if kind == 128
                else ECHO_REPLY
                if kind == 129
                else UNREACHABLE
                if kind == 1
                else kind
            )
    packet.payload = max(length, 0)
