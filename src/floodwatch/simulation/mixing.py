"""Simulated floods on the hosts of a real capture, amid their real traffic."""

from collections.abc import Iterator

import numpy as np

from floodwatch.simulation.catalogue import FLOODS
from floodwatch.simulation.target_scenes import flood, flood_rate, is_under_attack
from floodwatch.simulation.wire import Host, Span, join
from floodwatch.traffic.packets import IPV4
from floodwatch.traffic.windows import ByLink, ByTarget, Windows

_FLOOD_PACKETS, _MOST_REAL_PACKETS, _WINDOWS_PER_FLOOD = 500, 5_000, 3
_REAL_PACKETS_PER_ROUND = 8_000  # For so many, each kind of flood is tried once more.
_FIRST_MULTICAST = 0xE0000000


def floods_within(
    packets: np.ndarray, by: str, random: np.random.Generator
) -> Iterator[tuple[str, Windows]]:
    """Each flood's name, and a few windows that it makes up much of."""
    unicast = np.flatnonzero((packets["network"] == IPV4) & (packets["target"] < _FIRST_MULTICAST))
    for name in list(FLOODS) * (2 + len(packets) // _REAL_PACKETS_PER_ROUND):
        first = random.choice(unicast) if len(unicast) else random.integers(len(packets))
        rate, start = flood_rate(Span(random, 0), name), packets["time"][first]
        span = Span(
            random, _FLOOD_PACKETS / rate, Host(int(packets["target"][first]) & 0xFFFFFFFF, 64, 32)
        )
        simulated, real = flood(span, name, rate), packets[first : first + _MOST_REAL_PACKETS]
        simulated["time"] += start
        mixed = join(simulated, real[real["time"] < start + span.seconds])
        features, facts = (ByLink() if by == "link" else ByTarget(lanes=256)).add(mixed)
        kept = random.permutation(np.flatnonzero(is_under_attack(facts)))[:_WINDOWS_PER_FLOOD]
        yield name, Windows(features[kept], facts[kept])
