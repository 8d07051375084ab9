"""What is known of a packet's flow, from a table of fixed size that forgets when it must."""

from typing import Any

import numpy as np
from numba import njit, uint64

from floodwatch.traffic.packets import ACK, RST, SYN, TCP

FLOW = np.dtype([("tag", "u4"), ("seen", "u2"), ("state", "u1"), ("opener", "u1")])
# A packet's marks.
FIRST, SOLICITED, ANSWERED, COMPLETES, REPEATS = 1, 2, 4, 8, 16
# A flow's state, in the low four bits for one side and the high four for the other.
_COUNT, _SENT_SYN = 3, 4
_FORGOTTEN_AFTER = 120


@njit(cache=True, inline="always")
def mix(first: Any, second: Any) -> Any:
    mixed = (uint64(first) ^ uint64(0x9E3779B97F4A7C15)) * uint64(0xD6E8FEB86659FD93)
    mixed = (mixed ^ (mixed >> uint64(32)) ^ uint64(second)) * uint64(0xD6E8FEB86659FD93)
    return mixed ^ (mixed >> uint64(32))


@njit(cache=True, inline="always")
def mark(packet: Any, source: Any, target: Any, flows: np.ndarray) -> int:
    """Note the packet in its flow. `source` and `target` are hashes of its addresses.

    A handshake counts as complete when a side that sent a SYN carries on, which shows even in a
    capture of one direction.
    """
    here, there = mix(source, packet.source_port), mix(target, packet.target_port)
    key, side = mix(here + there, packet.protocol), 4 * (here < there)
    flow, tag = flows[key & uint64(len(flows) - 1)], np.uint32(key >> uint64(32))
    now = np.int64(packet.time % 65_536)
    # Packets may be a little out of order, so a flow from the near future is not an old one.
    if flow.tag != tag or _FORGOTTEN_AFTER < (now - flow.seen) % 65_536 < 65_536 - _FORGOTTEN_AFTER:
        flow.tag, flow.state, flow.opener = tag, 0, side
    this_side, other = flow.state >> side & 15, flow.state >> (4 - side) & 15
    marks = FIRST * (this_side & _COUNT == 0) | REPEATS * (this_side & _COUNT == _COUNT)
    marks |= SOLICITED * (flow.opener != side) | ANSWERED * (other & _COUNT > 0)
    this_side += this_side & _COUNT < _COUNT
    if packet.protocol == TCP and packet.flags & SYN:
        this_side |= _SENT_SYN
    elif packet.protocol == TCP and this_side & _SENT_SYN and packet.flags & (ACK | RST) == ACK:
        this_side, marks = this_side & _COUNT, marks | COMPLETES
    flow.state, flow.seen = this_side << side | other << (4 - side), now
    return marks
