"""How soon `base` reaches the best validation macro-F1 of the usual loop with the paper's settings."""

from dataclasses import replace

import numpy as np
import torch

from benchmarks.common import verdict
from benchmarks.network_steps import KINDS, encoded
from benchmarks.stock_networks import UsualLoop
from floodwatch.config.defaults import default_section
from floodwatch.ml.models.networks.learners import learn_network


def race(name):
    paper, base = (
        default_section(f"model.{name}", environment) for environment in ("paper_deep", "base")
    )
    history = np.array(
        UsualLoop(name, encoded("ddos12", paper), paper, torch.device("cpu")).train()
    )
    best = history[:, 2].argmax()
    goal, usual = history[best, 2], history[: best + 1, 0].sum()
    ours = learn_network(replace(encoded("ddos12", base), device="cpu"), base, KINDS[name]).details[
        "history"
    ]
    reached = np.flatnonzero(np.array(ours["validation_macro_f1"]) >= goal)
    taken = np.cumsum(ours["seconds"])[reached[0]] if len(reached) else np.inf
    print(
        f"{name}: {goal:.4f} after {usual:.1f} s; "
        f"base passes it after {taken:.1f} s, and ends after {sum(ours['seconds']):.1f} s"
    )
    verdict("share of the usual loop's time", taken / usual, at_most=0.2)


def main():
    for name in KINDS:
        race(name)
