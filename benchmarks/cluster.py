"""Two one-thread Dask workers on loopback, against one, and against a local run."""

import tempfile
from pathlib import Path

from benchmarks.common import DATA, FILES, verdict
from benchmarks.pipelines import slowest_steps
from benchmarks.processes import differing_scores, kedro_run, new_study, results_of
from tests.servers import dask_cluster

PARAMS = (
    f"data.path={DATA / FILES['CICIoT2023']},task=ddos12,seeds=3,selectors=all,"
    "models=bagdt+adaboost+boosted_trees+mlp,balancers=none,split.method=folds"
)


def main():
    with tempfile.TemporaryDirectory() as name:
        local, seconds = new_study(Path(name, "local")), {}
        print(f"Local: {kedro_run(local, 'gan_augment', PARAMS)}, {len(results_of(local))} trials")
        for workers in (1, 2):
            study = new_study(Path(name, f"dask{workers}"))
            with dask_cluster(study, workers) as (address, _):
                run = kedro_run(study, "gan_augment", f"{PARAMS},cluster={address}")
            seconds[workers] = run.seconds
            print(f"{workers} workers: {run.seconds:.1f} s; {slowest_steps(run.output)}")
            verdict(
                "trials whose scores differ from the local ones",
                differing_scores(local, study),
                at_most=0,
            )
        verdict("the whole run's speed over one worker's", seconds[1] / seconds[2], at_least=1.7)
