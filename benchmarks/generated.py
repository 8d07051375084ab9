"""Generated inputs of any size: real sample rows, drawn again with noise so that few repeat.

They serve to measure time and memory. Rows that come from one real row are near twins, so scores
on them mean nothing.
"""

import numpy as np
import polars as pl

from benchmarks.common import DATA, FILES
from floodwatch.tables.layouts.ciciot2023 import FIRST_EDITION

CICIOT_ROWS, CICIOT_FILES = 46_686_579, 169
# About each family's share of the published dataset, in percent.
_FAMILY_SHARES = {
    "DDoS": 72.8,
    "DoS": 17.3,
    "Mirai": 5.6,
    "Benign": 2.35,
    "Spoofing": 1.05,
    "Recon": 0.76,
    "Web": 0.05,
    "BruteForce": 0.03,
}
_NOISE = 0.02


def write_ciciot(folder, rows, files):
    """Files in the 46-column layout of CICIoT2023's first edition, with all 34 labels."""
    real = _with_all_columns(pl.read_csv(DATA / FILES["CICIoT2023"], infer_schema_length=None))
    family_of = {label.name: label.category for label in FIRST_EDITION.labels.values()}
    family = real["label"].replace(family_of)
    weights = family.replace_strict(_FAMILY_SHARES) / family.to_frame().select(
        pl.len().over("label")
    ).to_series().cast(pl.Float64)
    folder.mkdir(parents=True, exist_ok=True)
    for index, part in enumerate(np.array_split(np.empty((rows, 0)), files)):
        random = np.random.default_rng(index)
        drawn = real[random.choice(len(real), len(part), p=(weights / weights.sum()).to_numpy())]
        noisy = _with_noise(drawn, ["Rate", "flow_duration", "Std", "Radius", "Covariance"], random)
        noisy.with_columns(Srate="Rate").write_csv(folder / f"part-{index:05}.csv")
    return folder


def write_multiple(folder, dataset, times):
    """One file with `times` as many rows as a dataset's sample, in the same layout."""
    real = pl.read_csv(DATA / FILES[dataset], infer_schema_length=None, encoding="utf8-lossy")
    measured = [name for name, kind in real.schema.items() if kind == pl.Float64]
    noisy = _with_noise(pl.concat([real] * times), measured, np.random.default_rng(0))
    folder.mkdir(parents=True, exist_ok=True)
    noisy.write_csv(path := folder / f"{dataset}_x{times}.csv")
    return path


def _with_noise(rows, names, random):
    return rows.with_columns(rows[name] * random.lognormal(0, _NOISE, len(rows)) for name in names)


def _with_all_columns(sample):
    """The sample has 28 of the columns. The others are derived from them, or are zero."""
    mean, deviation = pl.col("Tot sum") / (pl.col("Number") + 1), pl.col("Std")
    derived = {
        "Srate": pl.col("Rate"),
        "IPv": 1 - pl.col("ARP"),
        "LLC": 1 - pl.col("ARP"),
        "Max": (mean + 2 * deviation).round(2),
        "AVG": mean,
        "Tot size": mean.round(2),
        "Magnitue": (2 * mean).sqrt(),
        "Radius": 2**0.5 * deviation,
        "Covariance": deviation**2,
        "Variance": (deviation / (deviation + 50)).round(2),
        "Weight": pl.col("Number").replace_strict({5.5: 38.5, 9.5: 141.55, 13.5: 244.6}),
    }
    names = FIRST_EDITION.forms[0]
    zeros = {name: pl.lit(0.0) for name in names if name not in sample.columns}
    return sample.with_columns(**zeros | derived).select(names)
