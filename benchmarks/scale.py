"""46.7 million generated rows to paper 1's subset, against pandas in chunks. It needs 20 GB of disk."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.common import verdict
from benchmarks.generated import CICIOT_FILES, CICIOT_ROWS, write_ciciot
from benchmarks.processes import kedro_run, measured, new_study, results_of

SUBSET_ROWS, NEEDED_BYTES = 3_000_000, 20e9
SUBSET = (
    f"task=ddos12,data.max_rows={SUBSET_ROWS},data.sampling=balanced,memory_gb=4,"
    "selectors=all,balancers=none,split.method=folds,seeds=1"
)


def main():
    with tempfile.TemporaryDirectory() as name:
        if shutil.disk_usage(name).free < NEEDED_BYTES:
            print(f"Not run: {name} has under {NEEDED_BYTES / 1e9:.0f} GB free.")
            return
        folder = Path(name)
        tenth = write_ciciot(folder / "tenth", CICIOT_ROWS // 10, CICIOT_FILES // 10)
        whole = write_ciciot(folder / "whole", CICIOT_ROWS, CICIOT_FILES)
        os.sync()
        measure(folder, tenth, whole)


def measure(folder, tenth, whole):
    # A tenth of the subset too, so that ten times its time stands for the whole job.
    peer = [sys.executable, "-m", "benchmarks.pandas_subset", tenth]
    pandas = measured(*peer, folder / "pandas", SUBSET_ROWS // 10)
    start = measured(sys.executable, "-c", "import benchmarks.pandas_subset").seconds
    projected = start + 10 * (pandas.seconds - start)
    print(f"pandas, a tenth: {pandas}; projected to the whole: {projected:.0f} s")
    kedro_run(new_study(folder / "warm"), "preprocess", "data.simulated_rows=1000,selectors=all")
    small = kedro_run(new_study(folder / "small"), "preprocess", f"data.path={tenth},{SUBSET}")
    study, params = new_study(folder / "large"), f"data.path={whole},{SUBSET}"
    large = kedro_run(study, "preprocess", params)
    print(f"ours, a tenth: {small}\nours, the whole: {large}\n{large.output}")
    verdict("speed over pandas", projected / large.seconds, at_least=2)
    verdict("peak megabytes", large.megabytes, at_most=4000)
    verdict("growth in time", large.seconds / small.seconds, at_most=12)
    verdict("growth in memory", large.megabytes / small.megabytes, at_most=1.5)
    verdict(
        "seconds again, with nothing to do",
        kedro_run(study, "preprocess", params).seconds,
        at_most=5,
    )
    params += ",models=bagdt,split.method=holdout,data.score_rest=true"
    trained = kedro_run(study, "ensemble", params)
    result = results_of(study).iloc[0]
    print(
        f"BagDT: {trained}. It trained on {result.training_rows:,} rows in "
        f"{result.fit_seconds:.0f} s, and scored {result.rest_rows:,} more.\n{trained.output}"
    )
