"""Run independent steps, and share the cores between them and their threads."""

import logging
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from joblib import Parallel, delayed

from floodwatch.progress import progress_bar
from floodwatch.steps.trials import Trial
from floodwatch.storage.store import Artifact, Step, Store

log = logging.getLogger(__name__)
_CORES_PER_THREADED_JOB = 8  # More threads than this gain little on one job.
# Starting workers takes seconds, so they are used only for work that takes longer.
_WORKER_START_SECONDS = 3


def share_cores(jobs: int, cores: int, threaded: bool) -> tuple[int, int]:
    """Workers, and threads in each. Their product never exceeds the cores."""
    workers = max(1, min(jobs, cores // _CORES_PER_THREADED_JOB if threaded else cores))
    return workers, cores // workers


def run_steps(
    description: str,
    store: Store,
    steps: Sequence[Step],
    cores: int,
    threaded: bool = False,
    ensure: Callable[[Store, Any], Artifact] = Store.ensure,
) -> list[Artifact]:
    """Each distinct step's artifact. Only those that are not stored yet are built."""
    by_artifact = {store.locate(step): step for step in steps}
    artifacts = list(by_artifact)
    waiting = [step for artifact, step in by_artifact.items() if not artifact.exists()]
    if not waiting:
        return artifacts
    total, started = len(waiting), time.perf_counter()
    with progress_bar(description, total, "job") as bar:
        # The first jobs run here, and show whether the rest are worth workers.
        while waiting:
            # Jobs on a GPU take turns, so that each has its memory and its energy counter to itself.
            workers, threads = share_cores(
                1 if waiting[0].gpus() else len(waiting), cores, threaded
            )
            if workers > 1 and _worth_workers(waiting, total, time.perf_counter() - started):
                break
            ensure(store, _with_threads(waiting.pop(0), cores))
            bar.update()
        if waiting:
            # Importing PyTorch looks like a memory leak to joblib, which then just replaces the worker.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            jobs = (delayed(ensure)(store, _with_threads(step, threads)) for step in waiting)
            for _ in Parallel(workers, batch_size=1, return_as="generator_unordered")(jobs):
                bar.update()
    seconds = time.perf_counter() - started
    log.info("%s: %d new in %.1f s, %d reused", description, total, seconds, len(artifacts) - total)
    return artifacts


def _worth_workers(waiting: list[Step], total: int, seconds: float) -> bool:
    done = total - len(waiting)
    if done == 0:
        return waiting[0].is_slow()
    return seconds / done * len(waiting) > 2 * _WORKER_START_SECONDS


def _with_threads(step: Any, threads: int) -> Any:
    return replace(step, threads=threads) if hasattr(step, "threads") else step


def failure_of(trial: Artifact) -> Artifact:
    return Artifact(trial.store, trial.name.replace("trials/", "failures/", 1))


def attempt_trial(store: Store, trial: Trial) -> Artifact:
    """A trial that fails leaves a record of why, and is tried again by the next run."""
    artifact = store.locate(trial)
    failure_of(artifact).remove()
    try:
        return store.ensure(trial)
    except OSError:
        raise  # A full disk is no fault of this trial's, and would fail all the others too.
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".strip()[:500]
        record = trial.links() | {"error": reason, "traceback": traceback.format_exc()}
        failure_of(artifact).create(lambda _: record)
        return artifact
