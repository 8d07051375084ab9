"""What a window is, beside its features: when it was, whose it was, and who sent most of it."""

from typing import Any

import numpy as np
from numba import njit, uint64

WINDOW = np.dtype(
    [
        *[("start", "f8"), ("end", "f8"), ("target", "u8"), ("target_high", "u8")],
        *[("source", "u8"), ("source_high", "u8")],  # The busiest one.
        ("number", "i8"),  # Among the windows of its target and protocol.
        *[("packets", "u2"), ("source_packets", "u2"), ("attack", "u2")],
        *[("network", "u1"), ("protocol", "u1")],
    ],
    align=True,
)
TALLY_SLOTS = 512  # A power of two, and more than any window's packets.


@njit(cache=True, inline="always")
def tally(keys: np.ndarray, slots: np.ndarray, counts: np.ndarray) -> tuple[int, int, int]:
    """Of some hashes: how many are distinct, how often the commonest occurs, and where it first does."""
    slots[:] = -1
    distinct = most = commonest = 0
    for position, key in enumerate(keys):
        slot = key & uint64(TALLY_SLOTS - 1)
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + uint64(1)) & uint64(TALLY_SLOTS - 1)
        if slots[slot] < 0:
            slots[slot], counts[position] = position, 0
            distinct += 1
        first = slots[slot]
        counts[first] += 1
        if counts[first] > most:
            most, commonest = counts[first], first
    return distinct, most, commonest


@njit(cache=True, inline="always")
def describe(window: Any, packets: np.ndarray, aimed: Any, sent: Any, source_packets: int) -> None:
    """`aimed` is a packet to the window's target, and `sent` one from its busiest source."""
    window.start = window.end = packets[0].time
    window.attack = 0
    for packet in packets:
        window.start, window.end = min(window.start, packet.time), max(window.end, packet.time)
        window.attack += packet.attack
    window.target, window.target_high, window.network = (
        aimed.target,
        aimed.target_high,
        aimed.network,
    )
    window.source, window.source_high = sent.source, sent.source_high
    window.packets, window.source_packets = len(packets), source_packets
