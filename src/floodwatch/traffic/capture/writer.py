"""Write simulated IPv4 and ARP packets as a pcap file. Only headers are kept, as by `tcpdump -s`."""

import struct
from collections.abc import Iterable
from typing import IO

import numpy as np

from floodwatch.traffic.packets import ARP, FIRST_FRAGMENT, ICMP, LATER_FRAGMENT, TCP, UDP

_KEPT_BYTES = 96
_RECORD = np.dtype(
    [
        *[("seconds", "<u4"), ("microseconds", "<u4"), ("captured", "<u4"), ("size", "<u4")],
        *[("stations", "V12"), ("kind", ">u2")],
        *[
            ("version", "u1"),
            ("service", "u1"),
            ("length", ">u2"),
            ("id", ">u2"),
            ("pieces", ">u2"),
        ],
        *[
            ("ttl", "u1"),
            ("protocol", "u1"),
            ("checksum", ">u2"),
            ("source", ">u4"),
            ("target", ">u4"),
        ],
        *[("source_port", ">u2"), ("target_port", ">u2"), ("udp_length", ">u2"), ("numbers", "V6")],
        *[("offset", "u1"), ("flags", "u1"), ("rest", f"V{_KEPT_BYTES - 48}")],
    ]
)
_IP_HEADER = slice(30, 50)


def write_pcap(file: IO[bytes], batches: Iterable[np.ndarray]) -> int:
    """Returns the number of packets."""
    file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _KEPT_BYTES, 1))
    total = 0
    for packets in batches:
        records = _records(packets)
        octets = records.view(np.uint8).reshape(len(records), _RECORD.itemsize)
        file.write(
            octets[np.arange(_RECORD.itemsize) < 16 + records["captured"][:, None]].tobytes()
        )
        total += len(packets)
    return total


def _records(packets: np.ndarray) -> np.ndarray:
    records = np.zeros(len(packets), _RECORD)
    for name in ("size", "ttl", "protocol", "source", "target", "source_port", "target_port"):
        records[name] = packets[name]
    records["seconds"], records["microseconds"] = np.divmod(
        np.rint(packets["time"] * 1e6).astype(np.int64), 10**6
    )
    records["captured"] = np.minimum(packets["size"], _KEPT_BYTES)
    records["kind"], records["version"] = np.where(packets["network"] == ARP, 0x0806, 0x0800), 0x45
    is_tcp, is_udp, is_icmp = (
        (packets["protocol"] == protocol) & (packets["fragment"] != LATER_FRAGMENT)
        for protocol in (TCP, UDP, ICMP)
    )
    records["length"] = np.minimum(
        20 + packets["payload"] + packets["header"] + 8 * is_icmp, 65_535
    )
    records["pieces"] = np.select(
        [packets["fragment"] == FIRST_FRAGMENT, packets["fragment"] == LATER_FRAGMENT],
        [0x2000, 185],
    )
    records["offset"], records["flags"] = is_tcp * packets["header"] * 4, is_tcp * packets["flags"]
    records["udp_length"] = is_udp * (records["length"] - 20)
    records["source_port"][is_icmp] = packets["flags"][is_icmp].astype(int) << 8
    words = (
        records.view(np.uint8)
        .reshape(len(records), _RECORD.itemsize)[:, _IP_HEADER]
        .copy()
        .view(">u2")
    )
    records["checksum"] = -words.sum(axis=1, dtype=np.int64) % 0xFFFF
    return records
