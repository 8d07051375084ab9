"""Convert a raw reading to joules by the best available source, and name that source."""

from dataclasses import dataclass, replace
from itertools import pairwise

from floodwatch.config.schema import Energy, PowerModel
from floodwatch.energy.calibration_file import Calibration
from floodwatch.energy.recorder import Reading, Sample


@dataclass(frozen=True)
class Idle:
    """A machine's power at rest, by its counters."""

    machine: str
    processor_watts: float | None
    watts_per_gpu: float | None


@dataclass(frozen=True)
class Part:
    """One component's cost. A figure that is not available is None."""

    work: float | None
    idle: float | None
    source: str
    covers: str


@dataclass(frozen=True)
class Cost:
    seconds: float
    machine: str
    parts: dict[str, Part]  # "cpu", and "gpu" if one was used.

    @property
    def joules(self) -> float | None:
        """What the work added to the machine's idle draw."""
        return _sum([part.work for part in self.parts.values()])

    @property
    def idle_joules(self) -> float | None:
        """The idle draw of the cores and GPUs that the work occupied, where it is known."""
        return _sum([part.idle for part in self.parts.values()])

    @property
    def source(self) -> str:
        return " + ".join(dict.fromkeys(part.source for part in self.parts.values()))

    @property
    def covers(self) -> str:
        return "; ".join(part.covers for part in self.parts.values())

    def __str__(self) -> str:
        joules = "no energy figure" if self.joules is None else f"{self.joules:.3g} J"
        return f"{joules} in {self.seconds:.3g} s, {self.source}: {self.covers}"


@dataclass(frozen=True)
class EnergyModel:
    """The idle power, calibration and settings that convert one machine's readings to joules."""

    settings: Energy
    idle: Idle | None = None
    calibration: Calibration | None = None

    def cost(self, reading: Reading) -> Cost:
        cost = self._cost(reading.total, reading)
        share = reading.share
        parts = {
            name: replace(
                part, work=part.work and part.work * share, idle=part.idle and part.idle * share
            )
            for name, part in cost.parts.items()
        }
        return Cost((cost.seconds - reading.compile_seconds) * share, cost.machine, parts)

    def power_over_time(self, reading: Reading) -> list[tuple[float, dict[str, float | None]]]:
        """At the end of each interval, the watts of each component's work and of idle draw."""
        points = []
        for before, after in pairwise(reading.trace):
            step = after.since(before)
            if step.seconds >= 0.05:
                cost = self._cost(step, reading)
                joules = {name: part.work for name, part in cost.parts.items()}
                joules["idle"] = cost.idle_joules
                points.append(
                    (after.seconds, {k: j and j / step.seconds for k, j in joules.items()})
                )
        return points

    def _cost(self, used: Sample, reading: Reading) -> Cost:
        parts = {"cpu": self._processor(used, reading)}
        if reading.gpus:
            parts["gpu"] = self._gpu(used, reading)
        return Cost(used.seconds, reading.machine, parts)

    def _processor(self, used: Sample, reading: Reading) -> Part:
        source = self.settings.source
        if source == "paper":
            return _modelled(
                self.settings.paper, used, reading, "paper 3's formula", "its workstation"
            )
        # A counter that never moves, as in some virtual machines, is no counter.
        if (
            source == "best"
            and reading.total.processor_joules
            and used.processor_joules is not None
        ):
            return self._counted(used.processor_joules, used, reading)
        fitted = self.calibration
        if source in ("best", "calibrated") and fitted and fitted.machine == reading.machine:
            covers = f"{fitted.against} (error {fitted.error_share:.0%})"
            return _modelled(fitted.model, used, reading, "calibrated model", covers)
        watts = self.settings.watts_per_core
        covers = f"the work's own CPU time at {watts:g} W a core"
        return Part(used.own_cpu_seconds * watts, None, "estimated (CPU time)", covers)

    def _counted(self, joules: float, used: Sample, reading: Reading) -> Part:
        # The counter sees every process, so the work gets its share of the busy time.
        share = used.own_cpu_seconds / max(used.busy_cpu_seconds, used.own_cpu_seconds, 1e-9)
        covers = "the processor packages, shared out by CPU time"
        rest = self._idle_of(reading).processor_watts
        if rest is None:
            return Part(joules * share, None, "measured (RAPL, idle included)", covers)
        occupied = used.own_cpu_seconds / reading.cores
        work = _above(joules, rest * used.seconds)
        return Part(work and work * share, rest * occupied, "measured (RAPL)", covers)

    def _gpu(self, used: Sample, reading: Reading) -> Part:
        if self.settings.source == "paper":
            work = self.settings.paper.watts_per_gpu_percent * used.gpu_share
            return Part(work, 0.0, "estimated (paper 3's formula)", "an RTX 3090")
        covers = (
            f"{reading.gpus} GPU, whole" if reading.gpus == 1 else f"{reading.gpus} GPUs, whole"
        )
        if used.gpu_joules is None:
            return Part(None, None, "unavailable (NVML)", "a GPU whose counter cannot be read")
        rest = self._idle_of(reading).watts_per_gpu
        # The counter moves ten times a second, so it may show nothing for short work.
        if rest is None:
            return Part(used.gpu_joules or None, None, "measured (NVML, idle included)", covers)
        idle = min(used.gpu_joules, rest * reading.gpus * used.seconds)
        return Part(_above(used.gpu_joules, idle), idle or None, "measured (NVML)", covers)

    def _idle_of(self, reading: Reading) -> Idle:
        if self.idle and self.idle.machine == reading.machine:
            return self.idle
        return Idle(reading.machine, None, None)


def _modelled(model: PowerModel, used: Sample, reading: Reading, name: str, covers: str) -> Part:
    occupied = used.own_cpu_seconds / reading.cores  # Seconds of the whole machine.
    memory_percent = used.memory_share / max(used.seconds, 1e-9)
    rest = model.base_watts + model.watts_per_memory_percent * memory_percent
    work = model.watts_per_cpu_percent * 100 * occupied
    return Part(work, rest * occupied, f"estimated ({name})", f"the work's CPU share of {covers}")


def _above(joules: float, idle: float) -> float | None:
    return joules - idle if joules > idle else None  # Work too small to show is not free.


def _sum(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if len(known) == len(values) else None
