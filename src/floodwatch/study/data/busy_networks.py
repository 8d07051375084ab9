"""Simulated busy networks, for a study whose only real traffic is benign.

Such captures are often quiet. A model that saw nothing else would take any download for a flood.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from floodwatch.engine.store import Record, Step, save_arrays
from floodwatch.study.data.extra_training import EXTRA_FILE
from floodwatch.traffic.columns import TARGET_COLUMNS

SIMULATED = " (simulated)"
_SCENES = 8_000


@dataclass(frozen=True)
class SimulateBusyNetworks(Step):
    kind = "busy_networks"

    def build(self, folder: Path) -> Record:
        from floodwatch.simulation.target_scenes import BENIGN, simulate_target_windows

        windows, labels = simulate_target_windows(_SCENES, seed=0)
        names, indices = np.unique(labels, return_inverse=True)
        save_arrays(folder / EXTRA_FILE, values=windows, labels=indices)
        spelt = [None if name == BENIGN else name + SIMULATED for name in names]
        return {"columns": TARGET_COLUMNS, "labels": spelt}
