"""Join windows' verdicts into one alert per attack. One flagged window is never an alert."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np

from floodwatch.inference.detector_folder import SavedDetector
from floodwatch.traffic.packets import address_of
from floodwatch.traffic.windows import Windows, by_target

# An alert opens when FLAGGED of AMONG consecutive windows of one target are flagged.
FLAGGED, AMONG = 4, 5
PAUSE_SECONDS = 30
_TOP_SOURCES, _MOST_SOURCES, _MOST_SUSPECTS = 5, 2_000, 50_000
_LATEST_TIME = 253_402_300_799  # The end of the year 9999.
_SHORTEST_SECONDS = 1e-6


@dataclass
class Incident:
    target: str
    start: float = np.inf
    end: float = -np.inf
    packets: int = 0
    _confidence: float = 0
    _attacks: Counter[str] = field(default_factory=Counter)
    _sources: Counter[tuple[int, int, int]] = field(default_factory=Counter)

    def add(self, flagged: Sequence[np.ndarray], classes: Sequence[str]) -> None:
        facts, attacks, confidences = flagged
        self.start, self.end = (
            min(self.start, facts["start"].min()),
            max(self.end, facts["end"].max()),
        )
        self.packets += int(facts["packets"].sum())
        self._confidence += float(confidences @ facts["packets"])
        self._attacks.update(dict(zip(classes, np.bincount(attacks).tolist(), strict=False)))
        busiest = facts[np.argsort(-facts["source_packets"].astype(int), kind="stable")[:200]]
        for high, low, network, count in busiest[
            ["source_high", "source", "network", "source_packets"]
        ].tolist():
            self._sources[high, low, network] += count
        if len(self._sources) > _MOST_SOURCES:
            self._sources = Counter(dict(self._sources.most_common(_MOST_SOURCES // 4)))

    def to_json(self) -> dict[str, Any]:
        return {
            "start": iso_time(self.start),
            "end": iso_time(self.end),
            "target": self.target,
            "attack": self._attacks.most_common(1)[0][0],
            "packets": self.packets,
            "packets_per_second": round(
                self.packets / float(max(self.end - self.start, _SHORTEST_SECONDS)), 1
            ),
            "sources": [
                str(address_of(*source)) for source, _ in self._sources.most_common(_TOP_SOURCES)
            ],
            "confidence": round(float(self._confidence / self.packets), 3),
        }


Event = tuple[Literal["open", "close"], Incident]


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(float(np.clip(seconds, 0, _LATEST_TIME)), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def rates_of(facts: np.ndarray) -> np.ndarray:
    return (facts["packets"] - 1.0) / np.maximum(facts["end"] - facts["start"], _SHORTEST_SECONDS)


class IncidentTracker:
    def __init__(self, detector: SavedDetector) -> None:
        self._detector, self._columns = detector, detector.window_columns
        self._open: dict[str, Incident] = {}
        # For each target and protocol with no alert, its latest flagged windows.
        self._suspects: dict[tuple[str, int], deque[tuple[np.ndarray, ...]]] = {}
        self.windows = self.flagged = 0

    def probabilities(self, windows: Windows) -> np.ndarray:
        return self._detector.model.probabilities(windows.features[:, self._columns])

    def add(self, windows: Windows) -> Iterator[Event]:
        return self.add_judged(windows, self.probabilities(windows))

    def add_judged(self, windows: Windows, probabilities: np.ndarray) -> Iterator[Event]:
        detector = self._detector
        attacks, confidences = detector.verdicts(probabilities)
        flagged = np.flatnonzero(
            (attacks != detector.benign) & (rates_of(windows.facts) >= detector.least_rate)
        )
        self.windows += len(attacks)
        for address, among in by_target(windows.facts[flagged]):
            # Every host hears its network's multicast, so that has no one victim.
            if address.is_multicast or address.is_unspecified:
                continue
            of_target = flagged[among]
            of_target = of_target[
                rates_of(windows.facts[of_target]) >= detector.least_rate_to.get(str(address), 0)
            ]
            self.flagged += len(of_target)
            yield from self._follow(
                str(address), windows.facts[of_target], attacks[of_target], confidences[of_target]
            )

    def _follow(self, target: str, *flagged: np.ndarray) -> Iterator[Event]:
        facts, at = flagged[0], 0
        while at < len(facts):
            alert = self._open.get(target)
            if (
                alert
                and not alert.start - PAUSE_SECONDS
                <= facts["start"][at]
                <= alert.end + PAUSE_SECONDS
            ):
                yield "close", self._open.pop(target)
            elif alert:
                gaps = np.abs(facts["start"][at + 1 :] - facts["end"][at:-1]) > PAUSE_SECONDS
                end = at + 1 + (int(gaps.argmax()) if gaps.any() else len(gaps))
                alert.add([column[at:end] for column in flagged], self._detector.model.classes)
                at = end
            else:
                yield from self._suspect(
                    target, tuple(column[at : at + 1].copy() for column in flagged)
                )
                at += 1

    def _suspect(self, target: str, window: tuple[np.ndarray, ...]) -> Iterator[Event]:
        key = target, int(window[0]["protocol"][0])
        recent = self._suspects[key] = self._suspects.pop(key, deque(maxlen=FLAGGED))
        if recent and abs(window[0]["start"][0] - recent[-1][0]["end"][0]) > PAUSE_SECONDS:
            recent.clear()
        recent.append(window)
        if (
            len(recent) == FLAGGED
            and 0 < window[0]["number"][0] - recent[0][0]["number"][0] < AMONG
        ):
            self._open[target] = alert = Incident(target)
            alert.add(
                list(map(np.concatenate, zip(*self._suspects.pop(key), strict=True))),
                self._detector.model.classes,
            )
            yield "open", alert
        elif len(self._suspects) > _MOST_SUSPECTS:
            del self._suspects[next(iter(self._suspects))]

    def close_until(self, now: float = np.inf) -> Iterator[Event]:
        """Close the alerts that have been silent for long enough by this time; by default, all."""
        # A window that is still filling may carry an attack on, so it gets a few seconds more.
        for target, alert in sorted(self._open.items(), key=lambda item: item[1].start):
            if now - alert.end > PAUSE_SECONDS + 5:
                yield "close", self._open.pop(target)
