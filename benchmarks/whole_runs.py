"""The demo, and a plain `kedro run` at full strength on CICIoT2023's sample."""

import re
import tempfile
from pathlib import Path

from benchmarks.common import DATA, FILES, verdict
from benchmarks.processes import kedro_run, new_study

RUNS = {
    "The demo": ({"env": "demo"}, 4),
    "A plain run": ({"params": f"data.path={DATA / FILES['CICIoT2023']}"}, 30),
}


def main():
    for title, (options, minutes) in RUNS.items():
        with tempfile.TemporaryDirectory() as name:
            study = new_study(Path(name))
            first, again = kedro_run(study, **options), kedro_run(study, **options)
        print(f"\n{title}: {first}", *re.findall(r".*should take.*", first.output), sep="\n")
        verdict("minutes", first.seconds / 60, at_most=minutes)
        verdict("seconds for a rerun with nothing to do", again.seconds, at_most=5)
