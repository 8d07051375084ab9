"""The hardware's own energy counters: RAPL for processors, and NVML for NVIDIA GPUs."""

import logging
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

POWERCAP = Path("/sys/class/powercap/intel-rapl/subsystem")


class ProcessorCounter:
    """Joules of all processor packages since it was made; None if any reading failed."""

    def __init__(self) -> None:
        self._joules: float | None = None
        if not POWERCAP.is_dir():
            return
        # This class of CodeCarbon only reads files. Its trackers are not used.
        from codecarbon.core.cpu import IntelRAPL
        from codecarbon.core.units import Time

        # The counters are often for root only; the figure's source says so, once.
        logging.getLogger("codecarbon").setLevel(logging.CRITICAL)
        self._second = Time.from_seconds(1)
        self._rapl = IntelRAPL(str(POWERCAP))
        self._rapl.start()
        self._joules = 0.0

    def read(self) -> float | None:
        """Update the total. Call it at least once a minute, or a counter may wrap twice unseen."""
        if self._joules is None:
            return None
        details = self._rapl.get_cpu_details(self._second)
        steps = [kwh for name, kwh in details.items() if name.startswith("Processor Energy")]
        # CodeCarbon gives zero for a step that it could not read.
        lost = any(getattr(file, "sample_skipped", False) for file in self._rapl._rapl_files)
        self._joules = self._joules + sum(steps) * 3.6e6 if steps and not lost else None
        return self._joules


class GpuCounter:
    """Joules of the GPUs with these UUIDs, or of all, since it was made."""

    def __init__(self, uuids: Collection[str] | None = None) -> None:
        self._nvml: Any = _nvml() if uuids is None or uuids else None
        self._handles: list[Any] = []
        if self._nvml:
            self._handles = self._ask(lambda: self._find(uuids)) or []
        self.count = len(self._handles) if uuids is None else len(uuids)
        self._last = self._millijoules()
        self._joules = 0.0 if self._last and len(self._last) == self.count else None

    def read(self) -> float | None:
        if self._joules is None:
            return None
        now = self._millijoules()
        # The counter is 64 bits wide, so it runs backwards only when the driver is reloaded.
        if now is None or any(new < old for new, old in zip(now, self._last, strict=True)):
            self._joules = None
        else:
            self._joules += (sum(now) - sum(self._last)) / 1000
            self._last = now
        return self._joules

    def busy_percent(self) -> float:
        """Summed over the GPUs."""
        rates = self._ask(
            lambda: list(map(self._nvml.nvmlDeviceGetUtilizationRates, self._handles))
        )
        return float(sum(rate.gpu for rate in rates or ()))

    def _find(self, uuids: Collection[str] | None) -> list[Any]:
        nvml = self._nvml
        handles = map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
        return [
            handle for handle in handles if uuids is None or nvml.nvmlDeviceGetUUID(handle) in uuids
        ]

    def _millijoules(self) -> Any:
        return self._ask(
            lambda: list(map(self._nvml.nvmlDeviceGetTotalEnergyConsumption, self._handles))
        )

    def _ask(self, question: Any) -> Any:
        if self._nvml is None:
            return None
        try:
            return question()
        except self._nvml.NVMLError:
            return None


@cache
def _nvml() -> Any:
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None
    return pynvml
