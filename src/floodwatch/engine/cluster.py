"""A Dask cluster as a run's workers. A job is a step of handles, so no rows travel with it."""

import logging
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from functools import partial
from pathlib import Path
from typing import Any

from floodwatch.engine.leases import is_visible
from floodwatch.engine.store import Artifact, Jobs, Step, Store
from floodwatch.errors import UserError, name_some

log = logging.getLogger(__name__)
_CONNECT_SECONDS = 10
_SAME_INSTALL = "Install the same floodwatch and libraries on every machine, the scheduler too."
# Energy is metered by process, and PyTorch's random state is the process's.
_ONE_JOB_AT_A_TIME = threading.Lock()


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UserError(
                "The setting `cluster` needs Dask. In floodwatch's folder, run: "
                'pip install ".[cluster]"'
            ) from None
        self._address = address
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(
                f"cluster: no Dask scheduler answers at {address} ({error}). Start one with "
                "`dask scheduler`, or leave the setting out."
            ) from None
        self._executor = self._client.get_executor(pure=False)

    def prepare(self, store: Store, lease: str, modules: Iterable[Path]) -> None:
        """Check that every worker sees this run's lease in the store, and send them the user's code."""
        if not self._client.nthreads():
            log.info("Waiting for a worker to join %s.", self._address)
            self._client.wait_for_workers(1)
        try:
            sees = self._client.run(is_visible, store, lease)
        except ImportError as error:
            raise UserError(
                f"cluster: a worker cannot run jobs: {error}. {_SAME_INSTALL}"
            ) from None
        if blind := [worker for worker, seen in sees.items() if not seen]:
            raise UserError(
                f"cluster: {name_some(blind, 3)} cannot see {store.url}. Set `root` in "
                "conf/local/globals.yml to an object store, or to a folder that every machine "
                "mounts at the same path."
            )
        for module in modules:
            self._client.upload_file(str(module))
        log.info("Running on %d workers of %s.", len(sees), self._address)

    def on_each_worker(self, work: Callable[..., object], *arguments: Any) -> list[Any]:
        return list(self._client.run(work, *arguments).values())

    def start(self, jobs: Jobs) -> dict[Artifact, Future]:
        return {
            artifact: self._executor.submit(partial(_job, artifact, step))
            for artifact, step in jobs.items()
        }

    def check(self, job: Future) -> None:
        """Raise a short error if the job failed. Dask itself retries the jobs of a lost worker."""
        from distributed import KilledWorker

        try:
            job.result()
        except KilledWorker:
            raise UserError(
                "cluster: one job killed each worker that took it, most likely for lack of memory. "
                "Raise their --memory-limit, or lower data.max_rows. Finished work is kept."
            ) from None
        except CancelledError:
            raise UserError(
                f"cluster: the scheduler at {self._address} was lost. Finished work is kept."
            ) from None

    def close(self) -> None:
        self._client.close()


def _job(artifact: Artifact, step: Step) -> None:
    from distributed import get_worker

    worker = get_worker()
    if artifact.store.locate(step) != artifact:
        raise UserError(
            f"cluster: {worker.address} runs other code than this machine. {_SAME_INSTALL}"
        )
    memory = worker.memory_manager.memory_limit or float("inf")
    with _ONE_JOB_AT_A_TIME:
        step.given(threads=worker.state.nthreads, memory=memory).attempt(artifact.store)
