"""The built-in dataset: simulated traffic, stored as if it had been ingested."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from floodwatch.config.schema import Data
from floodwatch.engine.store import Artifact, Record, Step, Store
from floodwatch.study.data.ingest import JoinParts
from floodwatch.tables.columns import LABEL, LINE, Column
from floodwatch.tables.conversion import ROWS_FILE, Tally
from floodwatch.tables.layout import Role
from floodwatch.tables.layouts.ciciot2023 import LATER_EDITION
from floodwatch.traffic.columns import LINK_COLUMNS


@dataclass(frozen=True)
class Simulate(Step):
    kind = "parts"
    rows: int
    seed: int

    def build(self, folder: Path) -> Record:
        from floodwatch.simulation.link_scenes import simulate_windows

        windows, labels = simulate_windows(self.rows, self.seed)
        values = dict(zip(LINK_COLUMNS, windows.T.astype(np.float32), strict=True))
        lines = np.arange(1, len(labels) + 1)
        pq.write_table(pa.table(values | {LABEL: labels, LINE: lines}), folder / ROWS_FILE)
        columns = (
            Column(name, Role.FEATURE, leak=LATER_EDITION.leaks.get(name)) for name in values
        )
        return vars(Tally(Counter(labels))) | {
            "columns": [asdict(column) for column in columns],
            "labelled_by_path": False,
        }


def simulated_dataset(store: Store, name: str, data: Data) -> Artifact:
    part = store.ensure(Simulate(data.simulated_rows, data.seed))
    origin = {"rows": data.simulated_rows, "seed": data.seed}
    return store.ensure(
        JoinParts(name, LATER_EDITION.name, ((name, part),), None, simulated=True, origin=origin)
    )
