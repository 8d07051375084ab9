"""Record what a stretch of work uses. The record is raw, so it can be priced again later."""

import os
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import psutil

from floodwatch.energy.compilation import CompilationTimer
from floodwatch.energy.counters import GpuCounter, ProcessorCounter
from floodwatch.energy.machine import machine_name

_INTERVAL = 0.1
_MOST_SAMPLES = 64


class Sample(NamedTuple):
    """Totals since the start. The two shares are integrals, in percent × seconds."""

    seconds: float
    own_cpu_seconds: float
    busy_cpu_seconds: float  # Of every process on the machine.
    gpu_share: float
    memory_share: float
    processor_joules: float | None
    gpu_joules: float | None

    def since(self, earlier: "Sample") -> "Sample":
        pairs = zip(self, earlier, strict=True)
        steps: list[Any] = [
            None if now is None or then is None else now - then for now, then in pairs
        ]
        return Sample(*steps)


@dataclass(frozen=True)
class Reading:
    total: Sample
    machine: str
    cores: int
    gpus: int
    compile_seconds: float = 0  # Within `total.seconds`; no part of the work.
    trace: list[Sample] = field(default_factory=list)

    share: float = 1  # Of work that several steps did together.

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Reading":
        trace = [Sample(*sample) for sample in stored["trace"]]
        return cls(
            Sample(*stored["total"]),
            stored["machine"],
            stored["cores"],
            stored["gpus"],
            stored["compile_seconds"],
            trace,
            stored["share"],
        )


class Recorder:
    """A context manager that leaves a `reading`. `gpus` are the UUIDs in use; None means all."""

    reading: Reading

    def __init__(self, gpus: Collection[str] | None = (), children: bool = False) -> None:
        # Finding child processes takes milliseconds, so it is left to work that may start some.
        self._uuids, self._children = gpus, _children_cpu_seconds if children else float

    def __enter__(self) -> Self:
        self._wait_for_gpu()
        self._children_before = self._children()
        self._processor, self._gpu = ProcessorCounter(), GpuCounter(self._uuids)
        self._own_cost, self._compiling = 0.0, CompilationTimer()
        self._origin = time.perf_counter(), time.process_time(), _busy_cpu_seconds()
        self._last = Sample(0, 0, 0, 0, 0, 0, 0)
        self._trace = [self._last]
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_sampling, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._wait_for_gpu()
        finally:
            self._stop.set()
            self._thread.join()
            self._compiling.stop()
        total = self._sample()
        children = max(0.0, self._children() - self._children_before)
        trace = [Sample(*(value and round(value, 4) for value in sample)) for sample in self._trace]  # type: ignore[arg-type]
        self.reading = Reading(
            total._replace(own_cpu_seconds=total.own_cpu_seconds + children),
            machine_name(),
            psutil.cpu_count() or 1,
            self._gpu.count,
            self._compiling.seconds,
            [*trace, total],
        )

    def _keep_sampling(self) -> None:
        tick, stride = 0, 1
        while not self._stop.wait(_INTERVAL):
            tick += 1
            # Reading a GPU takes milliseconds, and its counter never wraps.
            if self._gpu.count and tick % 5:
                continue
            sample = self._sample()
            self._own_cost = time.thread_time()
            if sample.seconds - self._trace[-1].seconds >= (stride - 0.5) * _INTERVAL:
                self._trace.append(sample)
            if len(self._trace) > _MOST_SAMPLES:
                self._trace, stride = self._trace[::2], stride * 2

    def _sample(self) -> Sample:
        started, process_time, busy = self._origin
        seconds = time.perf_counter() - started
        step = seconds - self._last.seconds
        self._last = Sample(
            seconds,
            max(
                0.0,
                time.process_time() - process_time - self._own_cost - self._compiling.cpu_seconds,
            ),
            _busy_cpu_seconds() - busy,
            self._last.gpu_share + step * self._gpu.busy_percent(),
            self._last.memory_share + step * psutil.virtual_memory().percent,
            self._processor.read(),
            self._gpu.read(),
        )
        return self._last

    def _wait_for_gpu(self) -> None:
        """Wait for queued GPU work, so that its energy is in the reading."""
        torch = sys.modules.get("torch")
        if self._uuids != () and torch and torch.cuda.is_initialized():
            torch.cuda.synchronize()


def _busy_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return sum(getattr(times, kind, 0) for kind in ("user", "nice", "system", "irq", "softirq"))


def _children_cpu_seconds() -> float:
    """The CPU time of child processes, finished or running."""
    finished = os.times()
    total = finished.children_user + finished.children_system
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(child.cpu_times()[:4])
    return total
