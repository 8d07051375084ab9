"""Simulated busy networks, for a study whose only real traffic is benign.

Such captures are often quiet. A model that saw nothing else would take any download for a flood.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from floodwatch.steps.extra_training import EXTRA_FILE
from floodwatch.storage.store import Record, Step, save_arrays
from floodwatch.traffic.columns import TARGET_COLUMNS

SIMULATED = " (simulated)"
_SCENES = 8_000


@dataclass(frozen=True)
class SimulateBusyNetworks(Step):
    kind = "busy_networks"

    def build(self, folder: Path) -> Record:
        from floodwatch.traffic.simulator.sieges import BENIGN, simulate_sieges

        windows, labels = simulate_sieges(_SCENES, seed=0)
        names, indices = np.unique(labels, return_inverse=True)
        save_arrays(folder / EXTRA_FILE, values=windows, labels=indices)
        spelt = [None if name == BENIGN else name + SIMULATED for name in names]
        return {"columns": TARGET_COLUMNS, "labels": spelt}
