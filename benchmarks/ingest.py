"""CSV to typed Parquet, against pandas in chunks and Polars. Each runs in a process of its own."""

import os
import shutil
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

ROWS_PER_FILE = 250_000
# Files, and how many of that size each one holds.
INPUTS = {"8 files": (8, 1), "1 file": (1, 8), "1 file, three times as large": (1, 24)}


def types_of(path, number, text):
    with path.open() as file:
        return {
            name: text if name == "Label" else number for name in file.readline().strip().split(",")
        }


def with_floodwatch(folder, output):
    from joblib import cpu_count

    from floodwatch.config.defaults import default_section
    from floodwatch.engine.executor import Executor
    from floodwatch.engine.store import Store
    from floodwatch.study.data.ingest import ingest_files

    ingest_files(
        Store(str(output)), "flows", str(folder), default_section("data"), Executor(cpu_count())
    )


def with_pandas(folder, output):
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    for path in folder.iterdir():
        writer = None
        for chunk in pd.read_csv(path, chunksize=100_000, dtype=types_of(path, "float32", "str")):
            table = pa.Table.from_pandas(chunk)
            writer = writer or pq.ParquetWriter(output / path.stem, table.schema)
            writer.write_table(table)
        writer.close()


def with_polars(folder, output):
    import polars as pl

    for path in folder.iterdir():
        scan = pl.scan_csv(path, schema=types_of(path, pl.Float32, pl.String))
        scan.sink_parquet(output / path.stem, compression="lz4")


TOOLS = {
    "floodwatch": (with_floodwatch, "floodwatch.study.data.ingest"),
    "pandas": (with_pandas, "pandas"),
    "Polars": (with_polars, "polars"),
}


def print_seconds(tool, folder):
    """Without the imports."""
    convert, module = TOOLS[tool]
    import_module(module)
    import_module("pandas")  # pyarrow imports it at its first use.
    with tempfile.TemporaryDirectory() as output:
        started = time.perf_counter()
        convert(Path(folder), Path(output))
        print(time.perf_counter() - started)


def timed(tool, folder):
    from benchmarks.processes import measured

    run = measured(sys.executable, "-m", __name__, tool, folder)
    return float(run.output.split()[-1]), run.megabytes


def write_input(folder, files, size):
    """Real rows of CICIoT2023's later edition, drawn with replacement."""
    import random

    from benchmarks.common import DATA

    header, *lines = (DATA / "ciciot2023/edition2024_merged.csv").read_bytes().splitlines(True)
    for index in range(files):
        with (folder / f"Merged{index:02}.csv").open("wb") as file:
            file.write(header)
            for part in range(size):
                file.writelines(random.Random(index + part).choices(lines, k=ROWS_PER_FILE))


def main():
    from benchmarks.common import verdict

    for name, (files, size) in INPUTS.items():
        folder = Path(tempfile.mkdtemp())
        try:
            write_input(folder, files, size)
            megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
            os.sync()  # Or the first tool would share the machine with the input being written out.
            rounds = [{tool: timed(tool, folder) for tool in TOOLS} for _ in range(2)]
            runs = {tool: min(figures[tool] for figures in rounds) for tool in TOOLS}
        finally:
            shutil.rmtree(folder)
        print(f"\n{name}, {megabytes:,.0f} MB")
        for tool, (elapsed, peak) in runs.items():
            print(
                f"{tool}: {files * size * ROWS_PER_FILE / elapsed / 1e6:.2f} million rows/s, {peak:.0f} MB"
            )
        verdict("speed over pandas", runs["pandas"][0] / runs["floodwatch"][0], at_least=2)
        verdict("peak megabytes", runs["floodwatch"][1], at_most=1000)


if __name__ == "__main__":
    print_seconds(*sys.argv[1:])
