"""Run independent steps, and share the cores and the memory between them."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from floodwatch.compute.cluster import Cluster
from floodwatch.compute.processes import LocalWorkers
from floodwatch.compute.supply import supplied
from floodwatch.progress import progress_bar
from floodwatch.sources.files import SourceFile
from floodwatch.storage.store import Artifact, Step, Store

log = logging.getLogger(__name__)
Jobs = dict[Artifact, Step]
PROCESS_BYTES = 400e6
_CORES_PER_THREADED_JOB = 8  # More threads than this gain little on one job.
# Starting workers takes seconds, so they are used only for work that takes longer.
_WORKER_START_SECONDS = 3
_MOST_READING_THREADS, _BYTES_PER_READING_THREAD = 16, 150e6


@dataclass
class Crew:
    """Each method gives its steps' artifacts, and builds only those that are not stored yet."""

    cores: int
    memory: float = float("inf")  # In bytes.
    address: str | None = None  # Of a Dask scheduler.
    _started: dict[Artifact, Future] = field(default_factory=dict, init=False, repr=False)
    _local: LocalWorkers = field(default_factory=LocalWorkers, init=False, repr=False)
    _crashes: int = field(default=0, init=False, repr=False)

    @cached_property
    def cluster(self) -> Cluster | None:
        return Cluster(self.address) if self.address else None

    def run(
        self, description: str, store: Store, steps: Iterable[Step], ahead: Iterable[Step] = ()
    ) -> list[Artifact]:
        """`ahead` are steps that later calls will ask for. Workers that fall idle start on them."""

        def build(jobs: Jobs, advance: Callable[[int], object]) -> None:
            later = {} if len(jobs) == len(self._started.keys() & jobs) else _unbuilt(store, ahead)
            while jobs:
                try:
                    self._build(jobs, later, advance)
                except BrokenExecutor:
                    log.warning("A worker died, perhaps for lack of memory. Going on with fewer.")
                    self._crashes += 1
                    self.stop()

        return self._run(description, store, steps, build)

    def run_alone(self, description: str, store: Store, steps: Iterable[Step]) -> list[Artifact]:
        """One at a time, in this process: for steps that are timed."""

        def build(jobs: Jobs, advance: Callable[[int], object]) -> None:
            for step in jobs.values():
                step.attempt(store)
                advance(1)

        return self._run(description, store, steps, build)

    def run_on_files(
        self, description: str, store: Store, steps: Sequence[Step], files: Sequence[SourceFile]
    ) -> list[Artifact]:
        """For steps that each read one of these files, and release the GIL. One artifact for each."""
        artifacts = [store.locate(step) for step in steps]
        size_of = {at: file.size for at, file in zip(artifacts, files, strict=True)}
        jobs = {at: step for at, step in zip(artifacts, steps, strict=True) if not at.exists()}
        # Workers that share only an object store with this machine cannot see its disk.
        within_reach = store.is_local or not any(file.is_local for file in files)
        with progress_bar(
            description, sum(size_of[at] for at in jobs), "B", unit_scale=True
        ) as bar:
            if jobs and self.cluster and within_reach:
                self._start(self.cluster, jobs)
                self._await(jobs, lambda artifact: bar.update(size_of[artifact]))
            elif jobs:
                self._read_in_threads(jobs, bar.update)
        return artifacts

    def room_for(self, job_bytes: float) -> int:
        """How many workers, each with such a job, fit beside this process."""
        return int(min(self.cores, (self.memory - PROCESS_BYTES) / (PROCESS_BYTES + job_bytes)))

    def stop(self) -> None:
        """Drop the jobs that nobody waits for any more."""
        self._local.stop(at_once=bool(self._started))
        self._started.clear()
        if cluster := vars(self).pop("cluster", None):
            cluster.close()

    def _run(
        self, description: str, store: Store, steps: Iterable[Step], build: Callable[..., None]
    ) -> list[Artifact]:
        located = {store.locate(step): step for step in steps}
        jobs = {at: step for at, step in located.items() if at in self._started or not at.exists()}
        if total := len(jobs):
            started = time.perf_counter()
            with progress_bar(description, total, "job") as bar:
                build(jobs, bar.update)
            seconds, reused = time.perf_counter() - started, len(located) - total
            log.info("%s: %d new in %.1f s, %d reused", description, total, seconds, reused)
        return list(located)

    def _build(self, jobs: Jobs, later: Jobs, advance: Callable[[int], object]) -> None:
        """Takes from `jobs` those that it builds."""
        if self.cluster:
            self._start(self.cluster, jobs | later)
        elif not (self._started.keys() & jobs):
            self._build_until_workers_pay(jobs, later, advance)
        self._await(jobs, lambda _: advance(1))

    def _build_until_workers_pay(
        self, jobs: Jobs, later: Jobs, advance: Callable[[int], object]
    ) -> None:
        """The first jobs run here, and show whether the rest are worth workers."""
        started = time.perf_counter()
        for done, (artifact, step) in enumerate(list(jobs.items())):
            # Jobs on a GPU take turns, so that each has its memory and its energy counter to itself.
            # The others are weighed after 0, 1, 2, 4... jobs, as there may be thousands.
            if not step.gpus() and (self._started or done.bit_count() <= 1):
                shared = {at: each for at, each in (jobs | later).items() if not each.gpus()}
                seconds_each = (time.perf_counter() - started) / done if done else 0
                if self._started or self._hire(list(shared.values()), seconds_each):
                    return self._start(self._local, shared)
            if step.memory_bytes() > self.memory:
                log.warning(
                    "One job may need %.1f GB, which is over memory_gb. To need less, lower "
                    "data.max_rows.",
                    step.memory_bytes() / 1e9,
                )
            supplied(step, threads=self.cores, memory=self.memory).attempt(artifact.store)
            del jobs[artifact]
            later.pop(artifact, None)
            advance(1)
        return None

    def _hire(self, steps: list[Step], seconds_each: float) -> bool:
        """Start local workers, if several fit and would repay their start."""
        threaded = all(step.is_threaded() for step in steps)
        by_cores = self.cores // (_CORES_PER_THREADED_JOB if threaded else 1) >> self._crashes
        workers = min(
            len(steps), by_cores, self.room_for(max(each.memory_bytes() for each in steps))
        )
        if workers < 2 or not _worth_workers(steps, seconds_each):
            return False
        self._local.hire(workers, self.cores // workers, self.memory / workers)
        return True

    def _start(self, workers: LocalWorkers | Cluster, jobs: Jobs) -> None:
        for artifact, step in jobs.items():
            if artifact not in self._started:
                self._started[artifact] = workers.submit(artifact, step)

    def _await(self, jobs: Jobs, finish: Callable[[Artifact], object]) -> None:
        artifact_of = {self._started[each]: each for each in jobs if each in self._started}
        for future in as_completed(artifact_of):
            (self.cluster or self._local).check(future)
            del self._started[artifact_of[future]], jobs[artifact_of[future]]
            finish(artifact_of[future])

    def _read_in_threads(
        self, jobs: Mapping[Artifact, Step], show: Callable[[int], object]
    ) -> None:
        fit = (self.memory - PROCESS_BYTES) / _BYTES_PER_READING_THREAD
        # One more than the cores, as a thread also waits for the disk.
        threads = int(max(1, min(self.cores + (self.cores > 1), _MOST_READING_THREADS, fit)))
        at_once, stopped = min(len(jobs), threads), False

        def advance(size: int) -> None:
            if stopped:  # Or Ctrl-C would wait for the end of a huge file.
                raise InterruptedError
            show(size)

        def read(artifact: Artifact) -> None:
            step: Any = supplied(jobs[artifact], threads=threads // at_once, advance=advance)
            step.attempt(artifact.store)

        with ThreadPoolExecutor(at_once) as pool:
            try:
                list(pool.map(read, jobs))
            finally:
                stopped = True


def _unbuilt(store: Store, steps: Iterable[Step]) -> Jobs:
    return {at: step for step in steps if not (at := store.locate(step)).exists()}


def _worth_workers(steps: list[Step], seconds_each: float) -> bool:
    slow = any(step.is_slow() for step in steps)
    return slow or seconds_each * len(steps) > 2 * _WORKER_START_SECONDS
