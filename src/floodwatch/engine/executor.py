"""Run independent steps: in this process, in local workers or on Dask, within the cores and memory."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from functools import cached_property

from floodwatch.engine.cluster import Cluster
from floodwatch.engine.local_workers import LocalWorkers
from floodwatch.engine.store import Artifact, Jobs, Step
from floodwatch.progress import progress_bar

log = logging.getLogger(__name__)

Pending = dict[Artifact, Step]
PROCESS_BYTES = 400e6
WORKER_START_SECONDS = 3
_CORES_PER_THREADED_JOB = 8  # More threads than this gain little on one job.
_MOST_READING_THREADS, _BYTES_PER_READING_THREAD = 16, 150e6


class Executor:
    """Builds the jobs whose artifacts are missing, and returns every job's artifact."""

    def __init__(
        self, cores: int, memory: float = float("inf"), address: str | None = None
    ) -> None:
        """`memory` is in bytes, and `address` is a Dask scheduler's."""
        self.cores, self.memory, self._address = cores, memory, address
        # The jobs that later calls will ask for. Workers that would fall idle start on them.
        self.upcoming: Callable[[], Jobs] = dict
        self._started: dict[Artifact, Future] = {}
        self._local: LocalWorkers | None = None
        self._most_workers = cores

    @cached_property
    def cluster(self) -> Cluster | None:
        return Cluster(self._address) if self._address else None

    def run(self, description: str, jobs: Jobs) -> list[Artifact]:
        with self._progress(description, jobs) as (pending, advance):
            while pending:
                try:
                    self._build(pending, advance)
                except BrokenExecutor:
                    log.warning("A worker died, perhaps for lack of memory. Going on with fewer.")
                    self._most_workers //= 2
                    self.stop()
        return list(jobs)

    def run_here(self, description: str, jobs: Jobs) -> list[Artifact]:
        """Run the jobs one at a time in this process, as timed steps need."""
        with self._progress(description, jobs) as (pending, advance):
            for artifact, step in pending.items():
                step.attempt(artifact.store)
                advance()
        return list(jobs)

    def read_files(
        self, description: str, jobs: Jobs, sizes: Sequence[int], are_local: bool
    ) -> list[Artifact]:
        """Run jobs that each read one file on threads. They must release the GIL."""
        size_of = {
            artifact: size
            for artifact, size in zip(jobs, sizes, strict=True)
            if not artifact.exists()
        }
        pending = {artifact: jobs[artifact] for artifact in size_of}
        # Workers that share only an object store with this machine cannot see its disk.
        within_reach = not are_local or all(artifact.store.is_local for artifact in jobs)
        with progress_bar(description, sum(size_of.values()), "B", unit_scale=True) as bar:
            if pending and self.cluster and within_reach:
                self._started |= self.cluster.start(pending)
                self._await(pending, lambda artifact: bar.update(size_of[artifact]))
            elif pending:
                self._read_in_threads(pending, bar.update)
        return list(jobs)

    def room_for(self, job_bytes: float) -> int:
        """How many workers, each with such a job, fit beside this process."""
        return int(min(self.cores, (self.memory - PROCESS_BYTES) / (PROCESS_BYTES + job_bytes)))

    def stop(self) -> None:
        """Stop the workers, and drop the jobs that nobody waits for any more."""
        for future in self._started.values():
            future.cancel()
        if self._local:
            self._local.stop(at_once=bool(self._started))
        self._local, self._started = None, {}
        if cluster := vars(self).pop("cluster", None):
            cluster.close()

    @contextmanager
    def _progress(
        self, description: str, jobs: Jobs
    ) -> Iterator[tuple[Pending, Callable[..., object]]]:
        pending = {
            artifact: step
            for artifact, step in jobs.items()
            if artifact in self._started or not artifact.exists()
        }
        new, started = len(pending), time.perf_counter()
        with progress_bar(description, new, "job") as bar:
            yield pending, lambda *_: bar.update()
        if new:
            seconds = time.perf_counter() - started
            log.info("%s: %d new in %.1f s, %d reused", description, new, seconds, len(jobs) - new)

    def _build(self, pending: Pending, advance: Callable[..., object]) -> None:
        """Build the pending jobs, and remove each from `pending`."""
        if not pending.keys() <= self._started.keys():
            later = {
                artifact: step
                for artifact, step in self.upcoming().items()
                if not artifact.exists()
            }
            waiting = {
                artifact: step
                for artifact, step in (pending | later).items()
                if artifact not in self._started
            }
            if self.cluster:
                self._started |= self.cluster.start(waiting)
            else:
                self._build_locally(pending, waiting, advance)
        self._await(pending, advance)

    def _build_locally(
        self, pending: Pending, waiting: Jobs, advance: Callable[..., object]
    ) -> None:
        """Jobs run in this process until they prove slow enough to repay starting workers."""
        wait(self._started.values())  # What is still running was given all the cores and memory.
        # Jobs on a GPU take turns here, so that each has its memory and energy counter to itself.
        shared = {artifact: step for artifact, step in waiting.items() if not step.gpus()}
        at_once = self._jobs_at_once(list(shared.values()))
        is_slow = any(step.is_slow() for step in shared.values())
        for artifact in [artifact for artifact in pending if artifact in waiting]:
            if is_slow and at_once > 1 and artifact in shared and len(shared) > 1:
                self._local = self._local or LocalWorkers(self._jobs_at_most(list(shared.values())))
                self._started |= self._local.start(
                    shared, at_once, self.cores // at_once, self.memory / at_once
                )
                return
            started = time.perf_counter()
            self._build_here(artifact, pending[artifact])
            shared.pop(artifact, None)
            is_slow |= (time.perf_counter() - started) * len(shared) > 2 * WORKER_START_SECONDS
            del pending[artifact]
            advance()

    def _jobs_at_most(self, steps: list[Step]) -> int:
        return min(
            self._most_workers,
            self.room_for(max((step.memory_bytes() for step in steps), default=0)),
        )

    def _jobs_at_once(self, steps: list[Step]) -> int:
        all_threaded = all(step.is_threaded() for step in steps)
        by_cores = self.cores // _CORES_PER_THREADED_JOB if all_threaded else self.cores
        return min(len(steps), by_cores, self._jobs_at_most(steps))

    def _build_here(self, artifact: Artifact, step: Step) -> None:
        if step.memory_bytes() > self.memory:
            log.warning(
                "One job may need %.1f GB, which is over memory_gb. To need less, lower data.max_rows.",
                step.memory_bytes() / 1e9,
            )
        step.given(threads=self.cores, memory=self.memory).attempt(artifact.store)

    def _await(self, pending: Pending, finish: Callable[[Artifact], object]) -> None:
        workers = self.cluster or self._local
        artifact_of = {
            self._started[artifact]: artifact for artifact in pending if artifact in self._started
        }
        for future in as_completed(artifact_of):
            assert workers
            workers.check(future)
            del self._started[artifact_of[future]], pending[artifact_of[future]]
            finish(artifact_of[future])

    def _read_in_threads(self, jobs: Jobs, show: Callable[[int], object]) -> None:
        fit = (self.memory - PROCESS_BYTES) / _BYTES_PER_READING_THREAD
        # One more than the cores, as a thread also waits for the disk.
        threads = int(max(1, min(self.cores + (self.cores > 1), _MOST_READING_THREADS, fit)))
        at_once, stopped = min(len(jobs), threads), False

        def advance(size: int) -> None:
            if stopped:  # Or Ctrl-C would wait for the end of a huge file.
                raise InterruptedError
            show(size)

        def read(artifact: Artifact) -> None:
            jobs[artifact].given(threads=threads // at_once, advance=advance).attempt(
                artifact.store
            )

        with ThreadPoolExecutor(at_once) as pool:
            try:
                list(pool.map(read, jobs))
            finally:
                stopped = True
