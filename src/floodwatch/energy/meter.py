"""A meter to put around any code."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

from floodwatch.config.defaults import default_section
from floodwatch.energy.calibration_file import load_calibration
from floodwatch.energy.idle import QUIET_GPU_PERCENT, measure_idle
from floodwatch.energy.pricing import Cost, EnergyModel
from floodwatch.energy.recorder import Recorder

_idle_once = cache(measure_idle)


class Meter(Recorder):
    """What a block of code costs, with the figure's source.

        with Meter() as meter:
            work()
        print(meter.cost.joules, meter.cost.source)

    `gpus` lists the UUIDs of the GPUs to count, by default all. Other keywords change the
    `energy` settings. Where there are counters, the first meter waits a moment to measure idle.
    """

    def __init__(self, gpus: Collection[str] | None = None, **changes: Any) -> None:
        super().__init__(gpus, children=True)
        settings = default_section("energy", **changes)
        self.energy_model = EnergyModel(settings, _idle_once(), load_calibration(settings))

    @property
    def cost(self) -> Cost:
        cost, used = self.energy_model.cost(self.reading), self.reading.total
        # A GPU that was not named, showed no energy and stood idle has no part in the work.
        is_idle = used.gpu_share <= QUIET_GPU_PERCENT * used.seconds
        if self._uuids is None and is_idle and cost.joules is None:
            return self.energy_model.cost(replace(self.reading, gpus=0))
        return cost
