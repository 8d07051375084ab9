"""Give every class of CICIoT2023's per-attack files the same window.

Floods are published in windows of 100 packets and the rest in windows of 10, which shows even in
the columns that are means. Ten consecutive short windows hold what one long window would.
"""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pyarrow as pa

from floodwatch.tables.columns import LINE
from floodwatch.traffic.columns import LINK_COLUMNS

SHORT, LONG = 10, 100
_RUN = LONG // SHORT
_SUMS = ("ack_count", "syn_count", "fin_count", "rst_count", "Tot sum", "Number")
_NEEDS = {"Rate": "IAT", "Std": "AVG", "Variance": "AVG"}


def unmergeable(names: Collection[str]) -> list[str]:
    """Columns whose merged value needs another that this table lacks."""
    return [name for name, needed in _NEEDS.items() if name in names and needed not in names]


def merge_windows(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """One file's rows as 100-packet windows. Rows that make up no whole window are left out."""
    carried: list[pa.Table] = []
    for batch in filter(len, batches):
        merged, unfinished = _merge_batch(pa.concat_tables([*carried, batch]))
        carried = [unfinished]
        yield merged


def _merge_batch(table: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The whole windows, and the last short ones, which the next batch may complete."""
    packets, lines = table["Number"].to_numpy(), table[LINE].to_numpy()
    short = packets == SHORT
    # A shorter window ends a piece of the capture, and a gap in the lines is a dropped row.
    steps = np.diff(lines)
    continues = np.r_[False, short[1:] & short[:-1] & (steps == steps.min(initial=1 << 30))]
    run = np.cumsum(~continues) - 1
    position = np.arange(len(table)) - np.flatnonzero(~continues)[run]
    starts = np.flatnonzero(short & (position % _RUN == _RUN - 1)) - (_RUN - 1)
    members = starts[:, None] + np.arange(_RUN)
    parts = {
        name: table[name].to_numpy().astype(float)[members]
        for name in table.column_names
        if name in LINK_COLUMNS
    }
    merged = table.take(starts)
    for name in parts:
        field = table.schema.field(name)
        values = pa.array(_merge(name, parts).astype(np.float32)).cast(field.type)
        merged = merged.set_column(merged.schema.get_field_index(name), field, values)
    unfinished = table.slice(len(table) - short[-1] * (position[-1] + 1) % _RUN)
    return pa.concat_tables([table.filter(packets == LONG), merged]), unfinished


def _merge(name: str, parts: dict[str, np.ndarray]) -> np.ndarray:
    values = parts[name]
    if name in _SUMS:
        return values.sum(axis=1)
    if name in ("Min", "Max"):
        return values.min(axis=1) if name == "Min" else values.max(axis=1)
    if name == "Protocol Type":  # The mode of the modes, the smallest on a tie.
        ordered = np.sort(values, axis=1)
        votes = (ordered[:, :, None] == ordered[:, None, :]).sum(axis=2)
        return np.take_along_axis(ordered, votes.argmax(axis=1)[:, None], axis=1)[:, 0]
    if name == "Rate":
        # The first window's own span, then every gap after it. No rate means no span.
        span = np.nan_to_num(SHORT / values[:, 0]) + SHORT * parts["IAT"][:, 1:].sum(axis=1)
        return LONG / np.where(span > 0, span, np.nan)
    if name in ("Std", "Variance"):
        within = (SHORT - 1) * (values**2 if name == "Std" else values).sum(axis=1)
        variance = (within + LONG * parts["AVG"].var(axis=1)) / (LONG - 1)
        return np.sqrt(variance) if name == "Std" else variance
    return values.mean(axis=1)
