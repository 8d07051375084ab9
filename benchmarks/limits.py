"""How quickly, and in how much memory, input past each stated limit is refused."""

import gzip
import tempfile
from pathlib import Path

from benchmarks.processes import kedro_command, measured, new_study


def write_inputs(folder):
    row = ",".join(["1"] * 50_000)
    header = ",".join(f"c{index}" for index in range(49_999))
    (folder / "columns.csv").write_text(f"{header},label\n" + f"{row}\n" * 500)
    (folder / "line.csv").write_text("a,label\n1,x\n2,y\n" + "9" * 200_000_000)
    (folder / "classes.csv").write_text(
        "a,label\n" + "".join(f"{n},x{n}\n" for n in range(2_000_000))
    )
    # Twenty gigabytes, as members of one gzip file.
    repeated = gzip.compress(b"1.5,x\n2.5,y\n" * 8_400_000)
    (folder / "unpacked.csv.gz").write_bytes(gzip.compress(b"a,label\n") + repeated * 200)


def main():
    with tempfile.TemporaryDirectory() as name:
        study = new_study(Path(name))
        write_inputs(study)
        for path in sorted(study.glob("*.csv*")):
            command = kedro_command("ingest", f"data.path={path},data.label=label")
            run = measured(*command, folder=study, status=2)
            print(f"{path.name}: {run}. {run.output.splitlines()[-1]}")
