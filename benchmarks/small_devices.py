"""The exported C on a Cortex-M4 and against emlearn's. It needs gcc-arm-none-eabi."""

import subprocess
from pathlib import Path

import emlearn
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import fold, scratch, seconds, trained, verdict
from floodwatch.export.c_model import CModel, find_compiler
from floodwatch.export.c_source import to_c
from floodwatch.inference.model import Model
from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.models.trees.conversion import from_bagged
from floodwatch.ml.scores import macro_f1

CORTEX_M4 = ("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Os")
WRAPPER = """#include <stdint.h>
#include "trees.h"
#include "model.h"
int floodwatch_predict(const float row[FLOODWATCH_COLUMNS]) { return trees_predict(row, FLOODWATCH_COLUMNS); }
"""


def flash_bytes(files):
    folder = Path(scratch().name)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    subprocess.run(["arm-none-eabi-gcc", *CORTEX_M4, "-c", "model.c"], cwd=folder, check=True)
    sizes = subprocess.check_output(["arm-none-eabi-size", "model.o"], cwd=folder, text=True)
    return int(sizes.splitlines()[1].split()[3])


def emlearn_files(forest, ours):
    """Its inline form, as its table form takes only 16-bit integers; and only what gives labels."""
    text = emlearn.convert(forest, method="inline", dtype="float").save(
        name="trees", include_proba=False
    )
    quiet = '#pragma GCC diagnostic ignored "-Wunused-parameter"\n'
    trees = quiet + "\n".join(line for line in text.splitlines() if "#include" not in line)
    return {"model.h": ours["model.h"], "trees.h": trees.encode(), "model.c": WRAPPER.encode()}


def main():
    parts = training, _, test, classes = fold("ddos_types", seed=3)

    def score(labels):
        return macro_f1(test.targets, labels, len(classes))

    full, compact = trained("bagdt", parts), to_c(trained("compact_bagdt", parts))
    ours, theirs = (
        score(CModel(compact, find_compiler()).labels(test.values)),
        score(full.labels(test.values)),
    )
    print(f"compact_bagdt in C scores {ours:.4f}, and the full BagDT {theirs:.4f}")
    verdict("macro-F1 lost", theirs - ours, at_most=0.01)
    verdict("kB on a Cortex-M4", flash_bytes(compact) / 1e3, at_most=32)
    for name in ("bagdt", "mlp"):
        print(f"{name}: {flash_bytes(to_c(trained(name, parts))) / 1e3:,.0f} kB")

    encoder, rows = fit_encoder(training, "none", 16, impute=False), np.nan_to_num(test.values)
    for trees, leaves in ((9, 100), (9, None), (25, 400), (50, None)):
        forest = RandomForestClassifier(
            trees, max_leaf_nodes=leaves, max_features=0.4, random_state=0
        )
        forest.fit(np.nan_to_num(training.values), training.targets)
        predictor = from_bagged(forest.estimators_, forest.classes_, len(classes))
        files = to_c(Model(training.columns, classes, encoder, predictor))
        figures = []
        for name, sources in (("ours", files), ("emlearn", emlearn_files(forest, files))):
            built = CModel(sources, find_compiler())
            size, taken = flash_bytes(sources), seconds(lambda built=built: built.labels(rows), 9)
            differ = (built.labels(rows) != forest.predict(rows)).sum()
            figures.append((size, taken))
            print(
                f"{trees} trees of {leaves or 'all'} leaves, {name}: {size:,} bytes, "
                f"{len(rows) / taken:,.0f} rows/s here, "
                f"{differ} labels unlike scikit-learn's"
            )
        smaller, faster = np.divide(figures[1], figures[0])
        verdict("the better of size and speed over emlearn", max(smaller, faster), at_least=2)
        verdict("the worse of them", min(smaller, faster), at_least=1)
