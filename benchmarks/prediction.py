"""BagDT's compiled vote against scikit-learn, ONNX Runtime and tl2cgen, on the same forest."""

import os
from functools import partial
from statistics import geometric_mean

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import tl2cgen
import treelite
from joblib import cpu_count
from skl2onnx import to_onnx

from benchmarks.common import fold, scratch, seconds, verdict
from floodwatch.config.defaults import default_section
from floodwatch.inference.model import Model
from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.models.interface import Training
from floodwatch.ml.models.trees.bagging import grow_bagged
from floodwatch.ml.models.trees.conversion import from_bagged

ROWS, SINGLE_ROWS = 200_000, 3_000


def peers_of(forest, onnx_model, library, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # A spinning pool would take a core from whatever is timed next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(onnx_model, options)
    return {
        "scikit-learn": forest.set_params(n_jobs=threads).predict,
        "ONNX Runtime": lambda rows: session.run(["label"], {"X": rows}),
        "tl2cgen": lambda rows: tl2cgen.Predictor(library, nthread=threads).predict(
            tl2cgen.DMatrix(rows)
        ),
    }


def one_by_one(predict, rows):
    for index in range(SINGLE_ROWS):
        predict(rows[index : index + 1])


def measure(task):
    """For each number of threads, our speed over the fastest peer's."""
    training, _, test, classes = fold(task)
    seen = Training(
        training.values, training.targets, None, None, None, len(classes), 0, cpu_count()
    )
    forest = grow_bagged(seen, default_section("model.bagdt"))
    trees = from_bagged(forest.estimators_, forest.classes_, len(classes))
    model = Model(training.columns, classes, fit_encoder(training, "none", 16, impute=False), trees)
    rows = test.values[np.random.default_rng(0).integers(len(test), size=ROWS)]
    onnx_model = to_onnx(forest, rows[:1], options={"zipmap": False}).SerializeToString()
    library = f"{scratch().name}/{task}.so"
    tl2cgen.export_lib(treelite.sklearn.import_model(forest), "gcc", library, {"parallel_comp": 50})

    top = np.sort(forest.predict_proba(test.values), axis=1)
    differ = (model.labels(test.values) != forest.predict(test.values)) & (
        top[:, -1] > top[:, -2] + 1e-12
    )
    print(f"\n{task}: {trees.sizes.sum():,} nodes, {len(classes)} classes")
    verdict("labels that differ from scikit-learn's, but for ties", differ.sum(), at_most=0)
    ratios = {}
    for threads in sorted({1, cpu_count()}):
        peers = peers_of(forest, onnx_model, library, threads)
        ours = {
            "floodwatch": partial(model.labels, threads=threads),
            "its probabilities": partial(model.probabilities, threads=threads),
        }
        speeds = {name: ROWS / seconds(partial(run, rows)) for name, run in (ours | peers).items()}
        print(
            f"{threads} threads, million rows/s:",
            *(f"{k} {v / 1e6:.2f}," for k, v in speeds.items()),
        )
        ratios[threads] = speeds["floodwatch"] / max(speeds[name] for name in peers)
        verdict("speed over the fastest peer", ratios[threads], at_least=2)
        if threads == 1:
            single, peer = (
                seconds(partial(one_by_one, run, rows)) / SINGLE_ROWS * 1e6
                for run in (model.labels, peers["ONNX Runtime"])
            )
            verdict(
                "microseconds for one row, against ONNX Runtime's", single, at_most=round(peer, 1)
            )
    return ratios


def main():
    ratios = [measure(task) for task in ("binary", "ddos_types", "all")]
    for threads in ratios[0]:
        mean = geometric_mean(ratio[threads] for ratio in ratios)
        verdict(f"geometric mean on {threads} threads", mean, at_least=3)
