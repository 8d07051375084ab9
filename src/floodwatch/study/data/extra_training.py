"""Rows that come with a dataset only to be learned from. Like synthetic rows, they are never scored."""

from dataclasses import replace

import numpy as np

from floodwatch.engine.store import Artifact
from floodwatch.ml.rows import Rows

# Its arrays are `values` and `labels`. The record names both, with None for the benign label.
EXTRA_FILE = "rows.safetensors"


def with_extra_training(rows: Rows, table: Artifact) -> Rows:
    """The rows, and after them any extra ones that are of the table's classes."""
    dataset, record = table.linked("dataset"), table.record
    if not dataset.record.get("extra_training") or record["benign"] is None:
        return rows
    extra = dataset.linked("extra_training")
    names = [label["name"] for label in record["labels"]]
    target_of = dict(zip(names, record["label_targets"], strict=True)) | {None: record["benign"]}
    stored = extra.arrays(EXTRA_FILE)
    label_targets = np.array([target_of.get(name, -1) for name in extra.record["labels"]])
    targets = label_targets[stored["labels"]]
    values = stored["values"][:, [extra.record["columns"].index(name) for name in rows.columns]]
    return replace(
        rows,
        values=np.vstack([rows.values, values[targets >= 0]]),
        targets=np.r_[rows.targets, targets[targets >= 0]],
    )
