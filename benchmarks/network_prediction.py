"""The networks' batch prediction against eager PyTorch and ONNX Runtime, on encoded rows."""

import io
import os
import warnings
from functools import partial

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import torch
from joblib import cpu_count

from benchmarks.common import seconds, verdict
from benchmarks.network_steps import KINDS, encoded
from floodwatch.config.defaults import default_section
from floodwatch.ml.models.networks.learners import new_network


def onnx_session(module, rows):
    content, options = io.BytesIO(), onnxruntime.SessionOptions()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, (rows,), content, input_names=["x"], dynamic_axes={"x": [0]}, dynamo=False
        )
    options.intra_op_num_threads = cpu_count()
    # A spinning pool would take a core from whatever is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(content.getvalue(), options)


def in_batches(predict, rows, size):
    with torch.inference_mode():
        return [
            np.argmax(np.asarray(predict(batch)), axis=1)
            for batch in torch.as_tensor(rows).split(size)
        ]


def measure(name, environment):
    settings = default_section(f"model.{name}", environment)
    training = encoded("ddos12", settings)
    network = new_network(training, settings, KINDS[name])
    module = network.module.eval()
    rows = np.resize(
        training.values, (60_000 if name == "dnn" else 8_192, training.values.shape[1])
    )
    session = onnx_session(module, torch.as_tensor(rows[:2]))
    with torch.no_grad():
        expected = module(torch.as_tensor(rows[:300]))
    np.testing.assert_allclose(session.run(None, {"x": rows[:300]})[0], expected, atol=1e-3)
    np.testing.assert_allclose(
        network.probabilities(rows[:300]), expected.softmax(dim=1), atol=1e-4
    )
    peers = {
        "PyTorch": module,
        "ONNX Runtime": lambda batch: session.run(None, {"x": batch.numpy()})[0],
    }
    # Each peer gets the better of two usual batch sizes.
    speeds = {
        peer: len(rows)
        / min(seconds(partial(in_batches, run, rows, size), 2) for size in (256, 4_096))
        for peer, run in peers.items()
    }
    ours = len(rows) / seconds(partial(network.labels, rows, cpu_count()), 4)
    print(
        f"{name} in {environment}: {ours:,.0f} rows/s;",
        *(f"{k} {v:,.0f}," for k, v in speeds.items()),
    )
    verdict("speed over the faster peer", ours / max(speeds.values()), at_least=1)


def main():
    for environment in ("base", "paper_deep"):
        for name in KINDS:
            measure(name, environment)
