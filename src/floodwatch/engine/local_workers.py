"""Worker processes on this machine."""

import os
import signal
import threading
import time
import warnings
from concurrent.futures import Future, ThreadPoolExecutor

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from floodwatch.engine.store import Artifact, Jobs

# A step that can use more threads asks for them.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class LocalWorkers:
    def __init__(self, count: int) -> None:
        # Importing PyTorch looks like a memory leak to loky, which then just replaces the worker.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        # Not joblib's shared pool, which a model of the user's own may want for itself.
        self._pool = ProcessPoolExecutor(
            count, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        self.count = count

    def start(
        self, jobs: Jobs, at_once: int, threads: int, memory: float
    ) -> dict[Artifact, Future]:
        """Submit the jobs to the workers, with at most `at_once` running."""

        def run(artifact: Artifact) -> None:
            step = jobs[artifact].given(threads=threads, memory=memory)
            self._pool.submit(step.attempt, artifact.store).result()

        dispatchers = ThreadPoolExecutor(min(at_once, self.count))
        futures = {artifact: dispatchers.submit(run, artifact) for artifact in jobs}
        dispatchers.shutdown(wait=False)
        return futures

    def check(self, job: Future) -> None:
        job.result()

    def stop(self, at_once: bool) -> None:
        self._pool.shutdown(kill_workers=at_once)


def _serve(parent: int) -> None:
    """Set a worker up to ignore Ctrl-C, which its parent handles, and to exit if the parent dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    try:
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    finally:
        os._exit(1)
