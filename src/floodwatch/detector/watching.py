"""From captures to alerts, as a service does it: promptly, and closing its alerts when told to stop."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Network, IPv6Network

import numpy as np

from floodwatch.detector.alerts import Alerter, Event
from floodwatch.detector.bundle import Detector
from floodwatch.detector.inputs import read_ahead
from floodwatch.errors import UserError
from floodwatch.traffic.packets import IPV6
from floodwatch.traffic.windows import extractor

_TICK_SECONDS = 0.2


class Watch:
    """Iterate over it for each alert as it opens and as it closes. Set `stop` to end early."""

    def __init__(
        self,
        detector: Detector,
        batches: Iterable[np.ndarray],
        ignored: Sequence[IPv4Network | IPv6Network] = (),
    ) -> None:
        self.alerter, self.stop = Alerter(detector), threading.Event()
        self._extractor, self._batches, self._ignored = (
            extractor(str(detector.window)),
            batches,
            ignored,
        )

    def __iter__(self) -> Iterator[Event]:
        now = -np.inf
        try:
            for packets in read_ahead(self._batches, self.stop, _TICK_SECONDS):
                if packets is None:  # The link is quiet, and time passes all the same.
                    now += _TICK_SECONDS
                else:
                    now = float(packets["time"][-1])
                    yield from self.alerter.add(self._extractor.add(self._heeded(packets)))
                yield from self.alerter.close_until(now)
        except UserError:
            yield from self.alerter.close_until()  # What was found before the damage still counts.
            raise
        yield from self.alerter.close_until()

    def _heeded(self, packets: np.ndarray) -> np.ndarray:
        """Without the packets from or to an ignored host."""
        for network in self._ignored:
            address, mask = (
                divmod(int(each), 1 << 64) for each in (network.network_address, network.netmask)
            )
            inside = [
                (packets[f"{end}_high"] & np.uint64(mask[0]) == address[0])
                & (packets[end] & np.uint64(mask[1]) == address[1])
                for end in ("source", "target")
            ]
            packets = packets[
                ~(
                    (inside[0] | inside[1])
                    & ((packets["network"] == IPV6) == (network.version == 6))
                )
            ]
        return packets
