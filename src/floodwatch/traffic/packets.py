"""The record of one packet: what the simulator makes and the window code reads."""

import numpy as np

PACKET = np.dtype(
    [
        ("time", "f8"),  # Seconds.
        ("source", "u8"),
        ("target", "u8"),
        ("size", "u4"),  # Bytes on the wire, with the link header.
        ("source_port", "u2"),
        ("target_port", "u2"),
        ("network", "u1"),
        ("protocol", "u1"),  # The IP protocol number; 0 for ARP.
        ("ttl", "u1"),
        ("flags", "u1"),  # TCP's.
        ("header", "u1"),  # Bytes of TCP or UDP header; 0 where none is decoded.
        ("fragment", "u1"),
    ],
    align=True,
)

# Values of `network`.
IPV4, ARP, IPV6 = 0, 1, 2
# Values of `protocol`.
ICMP, IGMP, TCP, UDP = 1, 2, 6, 17
# Bits of `flags`.
FIN, SYN, RST, PSH, ACK, ECE, CWR = 0x01, 0x02, 0x04, 0x08, 0x10, 0x40, 0x80
# Values of `fragment`.
WHOLE, FIRST_FRAGMENT, LATER_FRAGMENT = 0, 1, 2
