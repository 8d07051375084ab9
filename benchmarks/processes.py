"""Run a command as a user would, and measure its time and its memory."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

from floodwatch.kedro_ext.new_study import create_study


class Run(NamedTuple):
    seconds: float
    megabytes: float  # The peak of the process and its workers together.
    output: str

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def program(name):
    return str(Path(sys.executable).with_name(name))


def measured(*command, folder=None, status=0):
    peak, ended = 0, threading.Event()

    def watch(process):
        nonlocal peak
        family, turn = [process], 0
        while not ended.wait(0.02):
            with suppress(psutil.Error):
                if (turn := turn + 1) % 25 == 0:  # Finding children is the slow part.
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=log, stderr=log)
        threading.Thread(target=watch, args=(psutil.Process(process.pid),), daemon=True).start()
        process.wait()
        seconds = time.perf_counter() - started
        ended.set()
        log.seek(0)
        output = log.read()
    if process.returncode != status:
        raise RuntimeError(f"{command} ended with status {process.returncode}:\n{output[-3000:]}")
    return Run(seconds, peak / 1e6, output)


def new_study(folder):
    create_study(folder)
    return folder


def kedro_command(pipeline=None, params="", env=None):
    options = {"--pipeline": pipeline, "--params": params, "--env": env}
    return [program("kedro"), "run", *(f"{key}={value}" for key, value in options.items() if value)]


def kedro_run(study, pipeline=None, params="", env=None):
    return measured(*kedro_command(pipeline, params, env), folder=study)


def results_of(study):
    return pd.read_csv(study / "data/08_reporting/results.csv", index_col="trial")


def differing_scores(study, other):
    """How many trials are in only one of two studies, or differ in a score or in their size."""
    first, second = (
        results_of(folder)[["accuracy", "macro_f1", "roc_auc", "model_bytes"]]
        for folder in (study, other)
    )
    first, second = first.align(second)
    return int((first != second).any(axis=1).sum())
