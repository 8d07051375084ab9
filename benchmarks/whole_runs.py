"""The demo, each training pipeline and a plain `kedro run`, at full strength and against the forecast."""

import re
import tempfile
from pathlib import Path

from benchmarks.common import DATA, FILES, verdict
from benchmarks.processes import kedro_run, new_study

REAL = f"data.path={DATA / FILES['CICIoT2023']}"
# Each run's options, and the minutes that it may take.
RUNS = {
    "The demo": ({"env": "demo"}, 4),
    "A plain run": ({"params": REAL}, 30),
    "ensemble": ({"pipeline": "ensemble", "params": REAL}, 5),
    "deep": ({"pipeline": "deep", "params": REAL}, None),
    "gan_augment": ({"pipeline": "gan_augment", "params": REAL}, None),
    "gan_augment on simulated traffic": ({"pipeline": "gan_augment"}, 15),
}


def measure(title, options, minutes):
    with tempfile.TemporaryDirectory() as name:
        study = new_study(Path(name))
        first, again = kedro_run(study, **options), kedro_run(study, **options)
        page_bytes = (study / "data/08_reporting/report.html").stat().st_size
    print(f"\n{title}: {first}", *re.findall(r".*should take.*", first.output), sep="\n")
    if minutes:
        verdict("minutes", first.seconds / 60, at_most=minutes)
    verdict("seconds for a rerun with nothing to do", again.seconds, at_most=5)
    verdict("megabytes of the page", page_bytes / 1e6, at_most=8)


def main():
    for title, run in RUNS.items():
        measure(title, *run)
