"""Selectors that train no model: mRMR, the correlation filter, and paper 2's published list."""

from typing import Any

import numpy as np

from floodwatch.config.methods import CorrelationPca, MrmrPca
from floodwatch.errors import UserError
from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.rows import Rows
from floodwatch.ml.sampling import stratified_sample
from floodwatch.ml.selection.bins import to_bins
from floodwatch.ml.selection.interface import Selection
from floodwatch.ml.selection.rankings import (
    INFORMATION_BINS,
    mutual_information,
    rank_columns,
)

PAPER_COLUMNS = (
    *("Drate", "syn_flag_number", "rst_flag_number", "ack_count", "syn_count", "fin_count", "HTTP"),
    *("SMTP", "IRC", "UDP", "ICMP", "IPv", "LLC", "AVG", "IAT", "Number", "Magnitue"),
    *("Covariance", "Variance"),
)
_SAMPLE_ROWS = 200_000


def select_published(rows: Rows, settings: None, seed: int, threads: int) -> Selection:
    present = [name for name in rows.columns if name in PAPER_COLUMNS]
    if len(present) < 5:
        raise UserError(
            f"selectors=paper19 is a list of CICIoT2023 columns, and this table has {len(present)} "
            "of them. Choose another selector."
        )
    return Selection(present, details={"absent": [n for n in PAPER_COLUMNS if n not in present]})


def select_by_mrmr(rows: Rows, settings: MrmrPca, seed: int, threads: int) -> Selection:
    """Add columns in order of relevance to the class, less redundancy with those already chosen."""
    sample = rows.take(stratified_sample(rows.targets, _SAMPLE_ROWS, seed))
    columns = to_bins(sample.values, INFORMATION_BINS).T.copy()
    relevance = np.array([mutual_information(column, sample.targets) for column in columns])
    shared, chosen = np.zeros(len(columns)), list[int]()
    for _ in range(max(1, round(settings.column_share * len(columns)))):
        merit = relevance - shared / max(len(chosen), 1)
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
        shared += [mutual_information(column, columns[chosen[-1]]) for column in columns]
    order = [rows.columns[index] for index in chosen]
    return Selection(
        [name for name in rows.columns if name in order], settings.variance, {"order": order}
    )


def select_uncorrelated(rows: Rows, settings: CorrelationPca, seed: int, threads: int) -> Selection:
    """Of two columns that are nearly the same, the one with less variance goes."""
    sample = rows.take(stratified_sample(rows.targets, _SAMPLE_ROWS, seed))
    as_numbers = Rows.of(sample.values, sample.targets)
    scaled = fit_encoder(as_numbers, "minmax", 1).transform(as_numbers.values).astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        alike = np.abs(np.atleast_2d(np.corrcoef(scaled.T))) > settings.max_correlation
    alike &= ~rows.is_category & ~rows.is_category[:, None]  # Codes have no order to correlate.
    kept: list[int] = []
    dropped = {}
    for index in np.argsort(-scaled.var(axis=0), kind="stable"):
        if twins := [other for other in kept if alike[index, other]]:
            dropped[rows.columns[index]] = rows.columns[twins[0]]
        else:
            kept.append(index)

    def explain() -> dict[str, Any]:
        scores = rank_columns(scaled, sample.targets, seed, threads)
        by_column = (
            dict(zip(rows.columns, column_scores.tolist(), strict=True))
            for column_scores in scores.values()
        )
        return {"rankings": dict(zip(scores, by_column, strict=True))}

    columns = [rows.columns[index] for index in sorted(kept)]
    return Selection(columns, settings.variance, {"correlated": dropped}, explain)
