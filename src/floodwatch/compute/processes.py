"""Worker processes on this machine."""

import os
import signal
import threading
import time
import warnings
from concurrent.futures import Future
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from floodwatch.compute.supply import supplied
from floodwatch.storage.store import Artifact, Step

# A step that can use more threads asks for them.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class LocalWorkers:
    _pool: Any = None
    _count = 0

    def hire(self, count: int, threads: int, memory: float) -> None:
        # Importing PyTorch looks like a memory leak to loky, which then just replaces the worker.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        if self._pool is None or count != self._count:
            self.stop(at_once=False)
            # Not joblib's shared pool, which a model of the user's own may want for itself.
            self._pool = ProcessPoolExecutor(
                count, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            self._count = count
        self._means = {"threads": threads, "memory": memory}

    def submit(self, artifact: Artifact, step: Step) -> Future:
        return self._pool.submit(supplied(step, **self._means).attempt, artifact.store)

    def check(self, job: Future) -> None:
        job.result()

    def stop(self, at_once: bool) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=at_once)
            self._pool = None


def _serve(parent: int) -> None:
    """Ctrl-C is the parent's to handle, and a worker does not outlive a parent that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    try:
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    finally:
        os._exit(1)
