"""Put a table's columns through every test for a leak."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from floodwatch.ml.leaks import counters
from floodwatch.ml.leaks.second_labels import MARKS_ONE_CLASS, second_label

_MOST_ORDERS = 4  # Each costs a sort and a pass over every column.


@dataclass(frozen=True)
class Sample:
    """Rows in the order of their files. Numbers are float64, and text is its category codes."""

    columns: Mapping[str, np.ndarray]  # Those to test.
    lines: np.ndarray
    labelings: Sequence[np.ndarray]  # The label at each level of detail, the finest first.
    text: Collection[str] = ()
    # Known clocks and row numbers. They give back the order of a table that was shuffled.
    positions: Mapping[str, np.ndarray] = field(default_factory=dict)
    # Columns by which repeated rows were removed. Too few repeats in them are no evidence.
    deduplicated: Collection[str] = ()


def find_leaks(sample: Sample) -> dict[str, str]:
    """The columns that give the label away, each with the reason."""
    found = {}
    for name, values in sample.columns.items():
        reasons = (second_label(values, labels, name in sample.text) for labels in sample.labelings)
        if given := [reason for reason in reasons if reason]:
            found[name] = min(given, key=lambda reason: reason == MARKS_ONE_CLASS)
    # One such flag may be an attack's signature, as FIN is of one flood. Many are a label.
    flags = [name for name, reason in found.items() if reason == MARKS_ONE_CLASS]
    if 2 * len(flags) < len(np.unique(sample.labelings[0])):
        found = {name: reason for name, reason in found.items() if name not in flags}
    numeric = {
        name: values
        for name, values in sample.columns.items()
        if name not in found and name not in sample.text and _is_mostly_known(values)
    }
    found |= _counters_and_clocks(numeric, sample)
    return {name: found[name] for name in sample.columns if name in found}


def _counters_and_clocks(numeric: Mapping[str, np.ndarray], sample: Sample) -> dict[str, str]:
    labels, found = sample.labelings[0], {}
    for name, values in numeric.items():
        known = np.isfinite(values)
        values, lines, classes = values[known], sample.lines[known], labels[known]
        if counters.counts_lines(values, lines):
            found[name] = "is a counter: it counts the lines of the file"
        elif name not in sample.deduplicated and counters.is_evenly_spread(values, classes):
            found[name] = "is a counter: its values are spread more evenly than chance allows"
        elif counters.lies_in_narrow_bands(values, classes):
            found[name] = "is a clock: its values lie in narrow bands far from zero"
    positions = dict(sample.positions) | {name: numeric[name] for name in found}
    for source, order in _orders(positions, labels):
        rest = {}
        for name in (name for name in numeric if name not in found):
            known = order[np.isfinite(numeric[name][order])]
            rest[name] = numeric[name][known], labels[known]
        climbing = [name for name, (values, _) in rest.items() if counters.climbs(values)]
        # In a table that was sorted by a measurement, that one climbs, and so do its relatives.
        if not any(counters.is_sorted_measurement(*rest[name]) for name in climbing):
            found |= dict.fromkeys(climbing, f"is a counter or a clock: it follows {source}")
    return found


def _orders(
    positions: Mapping[str, np.ndarray], labels: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each order in which the rows may have been recorded, with its name."""
    yield "the order of the file", np.arange(len(labels))
    usable = [name for name, values in positions.items() if _is_mostly_known(values)]
    for name in usable[:_MOST_ORDERS]:
        # Class by class, as a counter may start again with each class's capture.
        yield f"the column {name}", np.lexsort((positions[name], labels))


def _is_mostly_known(values: np.ndarray) -> bool:
    return bool(np.isfinite(values).sum() >= max(counters.LEAST_ROWS, len(values) / 2))
