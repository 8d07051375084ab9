"""Training at the paper's batch of 128 against the usual loop, on a GPU if there is one."""

from dataclasses import replace
from functools import partial

import torch
from joblib import cpu_count

from benchmarks.common import fold, seconds, verdict
from benchmarks.stock_networks import UsualLoop
from floodwatch.config.defaults import default_section
from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.models.interface import Training
from floodwatch.ml.models.networks.device import choose_device, computing_on
from floodwatch.ml.models.networks.learners import new_network
from floodwatch.ml.models.networks.trainer import Trainer

KINDS = {"dnn": "Dense", "cnn": "Cnn", "transformer": "Transformer"}
CPU_TARGETS = {"dnn": 2, "cnn": 1.4, "transformer": 2}


def encoded(task, settings, seed=0):
    training, validation, _, classes = fold(task)
    encode = fit_encoder(training, settings.scaler, 16).transform
    seen = (
        encode(training.values),
        training.targets,
        None,
        encode(validation.values),
        validation.targets,
    )
    return Training(*seen, len(classes), seed, cpu_count())


def main():
    device = choose_device()
    print(
        torch.cuda.get_device_name() if device.type == "cuda" else "CPU",
        "with PyTorch",
        torch.__version__,
    )
    for name, kind in KINDS.items():
        settings = default_section(f"model.{name}", "paper_deep")
        training = encoded("ddos12", settings)
        rows = 128 * (140 if device.type == "cuda" or name == "dnn" else 40)
        training = replace(training, values=training.values[:rows], targets=training.targets[:rows])
        # The estimators train on all cores. A study gives each network one, and trains several at once.
        for threads in {training.threads, 1} if device.type == "cpu" else [training.threads]:
            torch.set_num_threads(threads)
            usual = seconds(UsualLoop(name, training, settings, device).epoch, 4)
            with computing_on(device, threads, 0):
                trainer = Trainer(
                    new_network(training, settings, kind).module, training, settings, device
                )
                ours = seconds(partial(trainer.run_epoch, []), 4)
            print(
                f"{name}, {threads} threads: {rows / ours:,.0f} against {rows / usual:,.0f} rows/s"
            )
            verdict(
                "speed over the usual loop",
                usual / ours,
                at_least=15 if device.type == "cuda" else CPU_TARGETS[name],
            )
