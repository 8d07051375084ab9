"""Adapt a detector to a network's own benign captures."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from floodwatch.detector.alerts import Alert, Alerter, rates_of
from floodwatch.detector.bundle import Detector, threshold_for
from floodwatch.traffic.windows import by_target, extractor, windows_of

_HEADROOM = 2
# Past this a baseline would blind the detector to every target, to quiet a few.
_HIGHEST_THRESHOLD = 0.9


def adapt(
    detector: Detector, batches: Iterable[np.ndarray], false_alarm_rate: float
) -> tuple[Detector, list[Alert], int]:
    """The adapted detector, what looked like floods, and the number of windows seen.

    A target that set off an alert must from now on get twice as much as it then did. The other
    targets' windows set the threshold.
    """
    alerter, alerts = Alerter(detector), []
    peaks: dict[str, float] = {}
    scores: dict[str, np.ndarray] = {}  # For each target, its windows by hundredths of hostility.
    for windows in windows_of(batches, extractor(str(detector.window))):
        probabilities = alerter.probabilities(windows)
        hostile = 1 - probabilities[:, detector.benign]
        alerts += [
            alert for event, alert in alerter.add_judged(windows, probabilities) if event == "open"
        ]
        steps = np.ceil(hostile.clip(0, 1) * 100).astype(int)
        flagged_rates = np.where(hostile > detector.threshold, rates_of(windows.facts), 0)
        for address, own in by_target(windows.facts):
            target = str(address)
            scores[target] = scores.get(target, 0) + np.bincount(steps[own], minlength=101)
            peaks[target] = flagged_rates[own].max(initial=peaks.get(target, 0))
    floors = {alert.target: round(_HEADROOM * peaks[alert.target], 1) for alert in alerts}
    calm = sum(
        (counts for target, counts in scores.items() if target not in floors), np.zeros(101, int)
    )
    sample = np.repeat(
        np.arange(101) / 100, np.ceil(calm * min(1, 1e6 / max(calm.sum(), 1))).astype(int)
    )
    threshold = max(
        detector.threshold, min(threshold_for(sample, false_alarm_rate), _HIGHEST_THRESHOLD)
    )
    return (
        replace(detector, threshold=threshold, least_rate_to=detector.least_rate_to | floors),
        alerts,
        alerter.windows,
    )
