"""With the paper's settings, our trainer ends where the usual loop does. Slow without a GPU."""

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import verdict
from benchmarks.network_steps import KINDS, encoded
from benchmarks.stock_networks import UsualLoop
from floodwatch.config.defaults import default_section
from floodwatch.ml.models.networks.device import choose_device
from floodwatch.ml.models.networks.learners import learn_network


def final_scores(name, seed):
    """Validation macro-F1 at the epoch of least loss: ours, then the usual loop's."""
    settings = default_section(f"model.{name}", "paper_deep")
    training = encoded("ddos12", settings, seed)
    ours = learn_network(training, settings, KINDS[name]).details
    usual = min(
        UsualLoop(name, training, settings, choose_device()).train(), key=lambda epoch: epoch[1]
    )
    return ours["history"]["validation_macro_f1"][ours["best_epoch"] - 1], usual[2]


def main():
    # Nothing is timed, and one usual loop leaves a GPU almost idle.
    jobs = (delayed(final_scores)(name, seed) for name in KINDS for seed in range(3))
    scores = np.reshape(
        Parallel(9 if choose_device().type == "cuda" else 1)(jobs), (len(KINDS), 3, 2)
    )
    for name, (ours, usual) in zip(KINDS, scores.transpose(0, 2, 1), strict=True):
        print(f"{name}: ours {ours.round(4)}, usual {usual.round(4)}")
        spread = round(max(np.ptp(ours), np.ptp(usual)), 4)
        verdict(
            "gap between the means, against the seeds' range",
            abs(ours.mean() - usual.mean()),
            at_most=spread,
        )
