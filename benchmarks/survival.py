"""A study that is killed at 20 random moments, against one that is never stopped."""

import random
import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.common import verdict
from benchmarks.processes import differing_scores, kedro_command, kedro_run, new_study
from floodwatch.config.model_registry import MODELS

KILLS, START_SECONDS = 20, 4
PARAMS = "data.simulated_rows=3000,balancers=none+smote+wgan_gp+cgan,models=bagdt+adaboost+mlp+cnn"


def finished_trials(study):
    return len(list(study.glob("data/store/trials/*/*/record.json")))


def trained_in(output):
    """The trials that a run says it trained. It says so for a model once they have all ended."""
    said = re.findall(r"^(\w+)(?: \+ \w+)?: (\d+) new", output, re.MULTILINE)
    return sum(int(count) for name, count in said if name in MODELS)


def run_until(study, seconds):
    """Whether it had to be killed, and what it printed."""
    command = kedro_command(params=PARAMS, env="demo")
    try:
        done = subprocess.run(command, cwd=study, capture_output=True, timeout=seconds, check=True)
    except subprocess.TimeoutExpired as killed:
        return True, (killed.stderr or b"").decode()
    return False, done.stderr.decode()


def main():
    with tempfile.TemporaryDirectory() as name:
        unbroken, killed = (new_study(Path(name, run)) for run in ("unbroken", "killed"))
        whole = kedro_run(unbroken, params=PARAMS, env="demo")
        print(f"Never stopped: {whole}, {finished_trials(unbroken)} trials")
        moments, kills, repeated, progress = random.Random(0), 0, 0, []
        while True:
            before = finished_trials(killed)
            moment = moments.uniform(1, START_SECONDS + 1.6 * whole.seconds / KILLS)
            was_killed, output = run_until(killed, moment if kills < KILLS else None)
            progress.append(finished_trials(killed))
            repeated += max(0, trained_in(output) - (progress[-1] - before))
            kills += was_killed
            if not was_killed:
                break
        print(f"Finished trials after each run: {progress}")
        verdict("kills before the study ended", kills, at_least=KILLS)
        verdict("trials whose scores differ", differing_scores(unbroken, killed), at_most=0)
        verdict("finished trials that were trained again", repeated, at_most=0)
