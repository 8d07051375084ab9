"""Adapt a detector to a network's own benign captures."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from floodwatch.detection.incidents import Event, Incident, rates_of
from floodwatch.detection.watch import Source, watch
from floodwatch.detection.window_detector import WindowDetector
from floodwatch.inference.detector_folder import SavedDetector, threshold_for
from floodwatch.traffic.windows import Windows, by_target

_HEADROOM = 2
# Past this a baseline would blind the detector to every target, to quiet a few.
_HIGHEST_THRESHOLD = 0.9
_STEPS, _MOST_SAMPLED = 100, 1e6


def adapt(
    saved: SavedDetector, source: Source, false_alarm_rate: float
) -> tuple[SavedDetector, list[Incident], int]:
    """The adapted detector, the incidents in the captures, and the number of windows seen.

    A target that set off an alert needs twice its peak rate to set off another. The other targets'
    windows set the threshold.
    """
    survey = _Survey(saved)
    watch(source, survey, sinks=[])
    flooded = (incident.target for incident in survey.incidents)
    least_rates = {target: round(_HEADROOM * survey.peaks[target], 1) for target in flooded}
    calm = np.zeros(_STEPS + 1, int)
    for target in survey.histograms.keys() - least_rates.keys():
        calm += survey.histograms[target]
    sampled = np.ceil(calm * min(1, _MOST_SAMPLED / max(calm.sum(), 1))).astype(int)
    needed = threshold_for(np.repeat(np.arange(_STEPS + 1) / _STEPS, sampled), false_alarm_rate)
    threshold = max(saved.threshold, min(needed, _HIGHEST_THRESHOLD))
    adapted = replace(saved, threshold=threshold, least_rate_to=saved.least_rate_to | least_rates)
    return adapted, survey.incidents, survey.tracker.windows


class _Survey(WindowDetector):
    """A detector that also notes how suspicious each target's windows are."""

    def __init__(self, saved: SavedDetector) -> None:
        super().__init__(saved)
        self._saved = saved
        self.incidents: list[Incident] = []
        self.peaks: dict[str, float] = {}  # The highest rate of a target's flagged windows.
        self.histograms: dict[str, np.ndarray] = {}  # Its windows, by hundredths of suspicion.

    def _judge(self, windows: Windows) -> Iterator[Event]:
        probabilities = self.tracker.probabilities(windows)
        suspicion = 1 - probabilities[:, self._saved.benign]
        steps = np.ceil(suspicion.clip(0, 1) * _STEPS).astype(int)
        flagged_rates = np.where(suspicion > self._saved.threshold, rates_of(windows.facts), 0)
        for address, rows in by_target(windows.facts):
            target, counts = str(address), np.bincount(steps[rows], minlength=_STEPS + 1)
            self.histograms[target] = self.histograms.get(target, 0) + counts
            self.peaks[target] = flagged_rates[rows].max(initial=self.peaks.get(target, 0))
        for event, incident in self.tracker.add_judged(windows, probabilities):
            if event == "open":
                self.incidents.append(incident)
            yield event, incident
