"""Simulated busy networks, for a study whose only real traffic is benign.

Such captures are often quiet. A model that saw nothing else would take any download for a flood.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from floodwatch.features.rows import Rows
from floodwatch.steps.captures import CAPTURES_BY, SIMULATED
from floodwatch.storage.store import Artifact, Record, Step, save_arrays
from floodwatch.traffic.columns import TARGET_COLUMNS

_FILE, _SCENES = "windows.safetensors", 8_000


@dataclass(frozen=True)
class SimulateBusyNetworks(Step):
    kind = "busy_networks"

    def build(self, folder: Path) -> Record:
        from floodwatch.traffic.simulator.sieges import simulate_sieges

        windows, labels = simulate_sieges(_SCENES, seed=0)
        names, indices = np.unique(labels, return_inverse=True)
        save_arrays(folder / _FILE, windows=windows, labels=indices)
        return {"labels": names}


def needs_busy_networks(table: Artifact) -> bool:
    dataset = table.linked("dataset").record
    by_target = dataset["layout"] == f"{CAPTURES_BY}target"
    return dataset["mixed"] and by_target and table.record["benign"] is not None


def with_busy_networks(made: Rows, table: Artifact) -> Rows:
    """Like all made rows, these are learned from, and never scored."""
    from floodwatch.traffic.simulator.sieges import BENIGN

    simulated, record = table.store.ensure(SimulateBusyNetworks()), table.record
    names = (label["name"].removesuffix(SIMULATED) for label in record["labels"])
    target_of = dict(zip(names, record["label_targets"], strict=True)) | {BENIGN: record["benign"]}
    stored = simulated.arrays(_FILE)
    targets = np.array([target_of.get(name, -1) for name in simulated.record["labels"]])
    targets = targets[stored["labels"]]
    values = stored["windows"][:, [TARGET_COLUMNS.index(name) for name in made.columns]]
    return replace(
        made,
        values=np.vstack([made.values, values[targets >= 0]]),
        targets=np.r_[made.targets, targets[targets >= 0]],
    )
