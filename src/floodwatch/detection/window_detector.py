"""The detector that judges windows of packets with a saved model."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network, IPv6Network

import numpy as np

from floodwatch.detection.incidents import Event, IncidentTracker
from floodwatch.inference.detector_folder import SavedDetector
from floodwatch.traffic.packets import IPV6
from floodwatch.traffic.windows import Windows, extractor

Network = IPv4Network | IPv6Network


class WindowDetector:
    def __init__(self, saved: SavedDetector, ignored: Sequence[Network] = ()) -> None:
        self.tracker, self._extractor = IncidentTracker(saved), extractor(str(saved.window))
        self._ignored, self._now = ignored, -np.inf

    def update(self, packets: np.ndarray) -> Iterator[Event]:
        self._now = float(packets["time"][-1])
        for network in self._ignored:
            packets = packets[
                ~(_is_in(packets, "source", network) | _is_in(packets, "target", network))
            ]
        yield from self._judge(self._extractor.add(packets))
        yield from self.tracker.close_until(self._now)

    def wait(self, seconds: float) -> Iterator[Event]:
        self._now += seconds
        return self.tracker.close_until(self._now)

    def finish(self) -> Iterator[Event]:
        return self.tracker.close_until()

    def _judge(self, windows: Windows) -> Iterator[Event]:
        """A baseline overrides this, to see the windows too."""
        return self.tracker.add(windows)


def _is_in(packets: np.ndarray, end: str, network: Network) -> np.ndarray:
    """Whether each packet's source, or its target, is in the network."""
    high, low = divmod(int(network.network_address), 1 << 64)
    high_mask, low_mask = divmod(int(network.netmask), 1 << 64)
    return (
        ((packets["network"] == IPV6) == (network.version == 6))
        & (packets[f"{end}_high"] & np.uint64(high_mask) == high)
        & (packets[end] & np.uint64(low_mask) == low)
    )
