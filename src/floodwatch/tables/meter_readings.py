"""A plug meter's log, read as flow tables are, so that any spreadsheet's export will do."""

import numpy as np
import pandas as pd

from floodwatch.config.defaults import default_section
from floodwatch.errors import UserError
from floodwatch.tables.cells import to_numbers, to_seconds
from floodwatch.tables.files import find_files
from floodwatch.tables.reader import read_blocks
from floodwatch.tables.recognition import OWN, find_name
from floodwatch.tables.shape import UnknownTableError, read_shape

_COLUMNS = {
    "watts": ("watts",),
    "time": ("time", "timestamp"),
    **{name: (name,) for name in ("cpu_percent", "gpu_percent", "memory_percent")},
}
_NEEDED = "needs a column `watts`, and either `time` or `cpu_percent`."


def read_readings(path: str) -> pd.DataFrame:
    file = find_files(path)[0]
    try:
        shape = read_shape(file, default_section("data", label="watts", layout=OWN))
    except UnknownTableError:
        raise UserError(f"{path} {_NEEDED}") from None
    found = {
        name: written
        for name, spellings in _COLUMNS.items()
        for spelling in spellings
        if (written := find_name(spelling, shape.names))
    }
    blocks = list(read_blocks(file, shape, set(found.values()), (), lambda block: block.cells))
    if not blocks or not {"time", "cpu_percent"} & set(found):
        raise UserError(f"{path} {_NEEDED}")

    def values(name: str) -> np.ndarray:
        cells, decimal = [block[found[name]] for block in blocks], shape.decimal_of(found[name])
        return np.concatenate(
            [to_seconds(c, decimal) if name == "time" else to_numbers(c, decimal)[0] for c in cells]
        )

    table = pd.DataFrame({name: values(name) for name in found})
    return table.drop(columns="time" if "cpu_percent" in table else [], errors="ignore").dropna()
