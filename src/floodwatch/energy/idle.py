"""Measure what the counters show when nothing runs."""

import time

from floodwatch.energy.counters import GpuCounter, ProcessorCounter
from floodwatch.energy.pricing import Idle
from floodwatch.energy.recorder import Recorder

_QUIET_CPU_SHARE, QUIET_GPU_PERCENT = 0.1, 2


def has_counters() -> bool:
    return ProcessorCounter().read() is not None or GpuCounter().read() is not None


def measure_idle(seconds: float = 1.5) -> Idle | None:
    """The idle power, or None if there are no counters or the machine is busy."""
    if not has_counters():
        return None
    with Recorder(gpus=None) as recorder:
        time.sleep(seconds)
    reading, used = recorder.reading, recorder.reading.total
    if (
        used.busy_cpu_seconds > _QUIET_CPU_SHARE * reading.cores * used.seconds
        or used.gpu_share > QUIET_GPU_PERCENT * used.seconds
    ):
        return None
    return Idle(
        reading.machine,
        used.processor_joules / used.seconds if used.processor_joules else None,
        used.gpu_joules / used.seconds / reading.gpus if used.gpu_joules else None,
    )
