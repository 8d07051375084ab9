"""Windows of consecutive packets on a link, as the 39 columns of CICIoT2023's later edition."""

from typing import Any

import numpy as np
from numba import njit

from floodwatch.traffic.columns import LINK_COLUMNS
from floodwatch.traffic.flows import mix
from floodwatch.traffic.packets import (
    ACK,
    ARP,
    CWR,
    ECE,
    FIN,
    ICMP,
    IGMP,
    IPV6,
    PSH,
    RST,
    SYN,
    TCP,
    UDP,
)
from floodwatch.traffic.window_facts import TALLY_SLOTS, describe, tally

_WIDTH = len(LINK_COLUMNS)
_at = LINK_COLUMNS.index
_HEADER, _PROTOCOL, _TTL, _RATE = range(4)
_FLAG_SHARES, _FLAG_COUNTS = _at("fin_flag_number"), _at("ack_count")
_FLAG_BITS = (FIN, SYN, RST, PSH, ACK, ECE, CWR)
_COUNTED_FLAGS = tuple(_at(f"{flag}_flag_number") for flag in ("ack", "syn", "fin", "rst"))
# Port 21 is FTP's, but the dataset's extractor marks it as IRC.
_TCP_SERVICES = tuple(
    (_at(name), port)
    for name, port in {
        "HTTP": 80,
        "HTTPS": 443,
        "Telnet": 23,
        "SMTP": 25,
        "SSH": 22,
        "IRC": 21,
    }.items()
)
_DNS, _TCP, _UDP, _DHCP, _ARP, _ICMP, _IGMP, _IPV, _LLC = map(
    _at, ("DNS", "TCP", "UDP", "DHCP", "ARP", "ICMP", "IGMP", "IPv", "LLC")
)
_TOTAL, _MIN, _MAX, _AVG, _STD, _SIZE, _IAT, _NUMBER, _VARIANCE = range(_at("Tot sum"), _WIDTH)


def link_windows(packets: np.ndarray, size: int, before: float | None = None) -> np.ndarray:
    """One row per `size` IPv4 or ARP packets; a last, shorter window is kept.

    A value that the dataset gives as infinite or empty is NaN. `before` is the time of the
    packet before these.
    """
    counted = packets["network"] != IPV6
    return _link_windows(
        packets if counted.all() else packets[counted], size, np.nan if before is None else before
    )


@njit(cache=True, nogil=True)
def _link_windows(packets: np.ndarray, size: int, before: float) -> np.ndarray:
    rows = np.zeros(((len(packets) + size - 1) // size, _WIDTH))
    protocols = np.zeros(256, np.int64)
    for index, row in enumerate(rows):
        start = index * size
        window = packets[start : start + size]
        count = len(window)
        protocols[:] = 0
        for packet in window:
            _add_packet(packet, row)
            protocols[packet.protocol] += 1
        row[:_TOTAL] /= count
        for offset, share in enumerate(_COUNTED_FLAGS):
            row[_FLAG_COUNTS + offset] = np.rint(row[share] * count)
        row[_PROTOCOL] = protocols.argmax()
        row[_NUMBER] = count
        span = window["time"].max() - window["time"].min()
        row[_RATE] = count / span if span > 0 else np.nan
        row[_IAT] = (window[-1].time - (window[0].time if np.isnan(before) else before)) / count
        before = window[-1].time
        _describe_sizes(window["size"], row)
    return rows


@njit(cache=True, inline="always")
def _add_packet(packet: Any, row: np.ndarray) -> None:
    if packet.network == ARP:
        row[_ARP] += 1
        return
    row[_IPV] += 1
    row[_LLC] += 1  # The dataset's LLC test is true of every IPv4 frame.
    row[_TTL] += packet.ttl
    row[_HEADER] += packet.header
    row[_ICMP] += packet.protocol == ICMP
    row[_IGMP] += packet.protocol == IGMP
    if packet.header == 0:
        return
    low = min(packet.source_port, packet.target_port)
    high = max(packet.source_port, packet.target_port)
    if packet.protocol == TCP:
        row[_TCP] += 1
        for offset, bit in enumerate(_FLAG_BITS):
            row[_FLAG_SHARES + offset] += (packet.flags & bit) != 0
        for column, port in _TCP_SERVICES:
            row[column] += (low == port) | (high == port)
    elif packet.protocol == UDP:
        row[_UDP] += 1
        row[_DNS] += (low == 53) | (high == 53)
        row[_DHCP] += (low == 67) & (high == 68)


@njit(cache=True, inline="always")
def _describe_sizes(sizes: np.ndarray, row: np.ndarray) -> None:
    count = len(sizes)
    row[_TOTAL], row[_MIN], row[_MAX] = sizes.sum(), sizes.min(), sizes.max()
    row[_AVG] = row[_SIZE] = row[_TOTAL] / count
    row[_VARIANCE] = sizes.var() * count / (count - 1) if count > 1 else np.nan
    row[_STD] = np.sqrt(row[_VARIANCE])


@njit(cache=True, nogil=True)
def describe_link_windows(packets: np.ndarray, size: int, windows: np.ndarray) -> None:
    """A window of the link is taken to be aimed at the address that gets most of it."""
    keys, slots, counts = (
        np.empty(size, np.uint64),
        np.empty(TALLY_SLOTS, np.int16),
        np.empty(size, np.int64),
    )
    for index, window in enumerate(windows):
        of_window = packets[index * size : (index + 1) * size]
        for at, packet in enumerate(of_window):
            keys[at] = mix(packet.target, 0)
        aimed = of_window[tally(keys[: len(of_window)], slots, counts)[2]]
        for at, packet in enumerate(of_window):  # Any other target's packets count for no source.
            keys[at] = mix(packet.source, 0 if packet.target == aimed.target else at + 1)
        _, most, commonest = tally(keys[: len(of_window)], slots, counts)
        describe(window, of_window, aimed, of_window[commonest], most)
