"""Selectors that train no model: mRMR, the correlation filter, and paper 2's published list."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import chi2

from floodwatch.config.schema import CorrelationPca, MrmrPca
from floodwatch.errors import UserError
from floodwatch.features.encoding import fit_encoder
from floodwatch.features.rows import Rows
from floodwatch.features.sampling import stratified_sample
from floodwatch.features.selection.bins import to_bins
from floodwatch.features.selection.interface import Selection

PAPER_COLUMNS = (
    *("Drate", "syn_flag_number", "rst_flag_number", "ack_count", "syn_count", "fin_count", "HTTP"),
    *("SMTP", "IRC", "UDP", "ICMP", "IPv", "LLC", "AVG", "IAT", "Number", "Magnitue"),
    *("Covariance", "Variance"),
)
_SAMPLE_ROWS, _FOREST_ROWS, _INFORMATION_BINS = 200_000, 20_000, 32


def select_published(rows: Rows, settings: None, seed: int, threads: int) -> Selection:
    present = [name for name in rows.columns if name in PAPER_COLUMNS]
    if len(present) < 5:
        raise UserError(
            f"selectors=paper19 is a list of CICIoT2023 columns, and this table has {len(present)} "
            "of them. Choose another selector."
        )
    return Selection(present, details={"absent": [n for n in PAPER_COLUMNS if n not in present]})


def select_by_mrmr(rows: Rows, settings: MrmrPca, seed: int, threads: int) -> Selection:
    """Each next column tells most about the class, less what it shares with those chosen."""
    sample = rows.take(stratified_sample(rows.targets, _SAMPLE_ROWS, seed))
    columns = to_bins(sample.values, _INFORMATION_BINS).T.copy()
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
    rankings = rank_columns(scaled, sample.targets, seed, threads)
    return Selection(
        [rows.columns[index] for index in sorted(kept)],
        settings.variance,
        {
            "correlated": dropped,
            "rankings": {
                name: dict(zip(rows.columns, scores.tolist(), strict=True))
                for name, scores in rankings.items()
            },
        },
    )


def rank_columns(
    scaled: np.ndarray, targets: np.ndarray, seed: int, threads: int
) -> dict[str, np.ndarray]:
    """Paper 3's four scores, of columns that run from 0 to 1."""
    groups = [scaled[targets == target] for target in np.unique(targets)]
    between = sum(len(own) * (own.mean(axis=0) - scaled.mean(axis=0)) ** 2 for own in groups)
    within = sum(len(own) * own.var(axis=0) for own in groups)
    few = stratified_sample(targets, _FOREST_ROWS, seed)
    forest = RandomForestClassifier(30, n_jobs=threads, random_state=seed).fit(
        scaled[few], targets[few]
    )
    binned = to_bins(scaled, _INFORMATION_BINS).T
    return {
        "Fisher score": between / np.maximum(within, 1e-12),
        "Mutual information": np.array([mutual_information(column, targets) for column in binned]),
        "Chi-square": np.nan_to_num(chi2(np.maximum(scaled, 0), targets)[0]),
        "Forest importance": forest.feature_importances_,
    }


def mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """Of two columns of small integers, in nats."""

    def entropy(codes: np.ndarray) -> float:
        shares = np.bincount(codes) / len(codes)
        return -float(shares[shares > 0] @ np.log(shares[shares > 0]))

    joint = first.astype(np.int64) * (int(second.max()) + 1) + second
    return entropy(first) + entropy(second) - entropy(joint)
