"""The peer of `scale`: typed Parquet, no repeats, a balanced subset and folds, by pandas in chunks.

`python -m benchmarks.pandas_subset FOLDER OUTPUT ROWS`. It has no leak audit, which ours includes.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from floodwatch.ml.sampling import class_quotas
from floodwatch.tables.layouts.ciciot2023 import FIRST_EDITION, TEN_DDOS_TYPES

FEATURES = list(FIRST_EDITION.forms[0][:-1])
HONEST = [name for name in FEATURES if name not in FIRST_EDITION.leaks]
TARGETS = {name: index for index, name in enumerate(["BenignTraffic", *TEN_DDOS_TYPES], 1)}


def main(folder, output, rows):
    output.mkdir(parents=True)
    parts, keys = [], []
    for path in sorted(folder.iterdir()):
        types = dict.fromkeys(FEATURES, "float32") | {"label": "category"}
        for chunk in pd.read_csv(path, chunksize=100_000, dtype=types):
            chunk["target"] = chunk["label"].map(TARGETS).astype(float).fillna(0).astype("int16")
            parts.append((output / f"{len(parts)}.parquet", len(chunk)))
            chunk.to_parquet(parts[-1][0], index=False)
            hashes = pd.util.hash_pandas_object(chunk[[*HONEST, "target"]], index=False)
            keys.append(pd.DataFrame({"hash": hashes, "target": chunk["target"]}))
    distinct = pd.concat(keys, ignore_index=True).drop_duplicates("hash")
    quotas = class_quotas(np.bincount(distinct["target"]), rows, balanced=True)
    chosen = np.zeros(sum(size for _, size in parts), bool)
    for target, of_class in distinct.groupby("target"):
        chosen[of_class.sample(quotas[target], random_state=0).index] = True
    masks = np.split(chosen, np.cumsum([size for _, size in parts]))
    subset = pd.concat(
        pd.read_parquet(path)[mask] for (path, _), mask in zip(parts, masks, strict=False)
    )
    subset.to_parquet(output / "subset.parquet", index=False)
    folds = StratifiedKFold(3, shuffle=True, random_state=0).split(subset, subset["target"])
    np.savez(output / "folds.npz", *(test for _, test in folds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
