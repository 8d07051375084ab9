"""Every pipeline on small and large inputs, with the learners' budgets cut so that the rest shows."""

import re
import tempfile
from pathlib import Path

from benchmarks.common import DATA, FILES, verdict
from benchmarks.generated import write_ciciot, write_multiple
from benchmarks.processes import kedro_run, measured, new_study, program

_BRIEF = {
    "trees=10": "bagdt compact_bagdt adaboost rusboost",
    "rounds=10": "boosted_trees",
    "learners=8": "subspace_knn",
    "max_steps=300": "dnn mlp logistic cnn cnn_tcn transformer",
}
SETTINGS = ",".join(
    [
        "data.max_rows=null,split.method=holdout,seeds=1,learning_curves.models=[]",
        *(f"model.{name}.{change}" for change, names in _BRIEF.items() for name in names.split()),
    ]
)
# Each finds the work of those before it stored, and so shows its own cost.
PIPELINES = ("ingest", "preprocess", "ensemble", "deep", "gan_augment", "report", "export")


def inputs(folder):
    return {
        "ToN-IoT's sample, with text columns": DATA / FILES["ToN-IoT"],
        "ten times CIC-IDS2017's sample, in 79 columns": write_multiple(folder, "CIC-IDS2017", 10),
        "ten times CICIoT2023's sample, in 34 classes": write_ciciot(folder / "parts", 317_780, 2),
    }


def slowest_steps(output):
    steps = re.findall(r"^(.+): \d+ new in ([\d.]+) s", output, re.MULTILINE)
    ranked = sorted(steps, key=lambda step: -float(step[1]))[:6]
    return ", ".join(f"{name} {seconds}" for name, seconds in ranked if float(seconds) >= 0.5)


def main():
    with tempfile.TemporaryDirectory() as name:
        for index, (title, path) in enumerate(inputs(Path(name)).items()):
            print(f"\n{title}")
            study, params = new_study(Path(name, str(index))), f"data.path={path},{SETTINGS}"
            for pipeline in PIPELINES:
                run = kedro_run(study, pipeline, params, "demo")
                print(f"{pipeline}: {run}; {slowest_steps(run.output)}", flush=True)
            again = kedro_run(study, None, params, "demo")
            verdict(f"seconds for a rerun with nothing to do ({again})", again.seconds, at_most=5)
            floodwatch, detector = program("floodwatch"), study / "data/09_detector"
            commands = {
                "plan": ("plan", "--env=demo", f"--params={params}"),
                "detect, on the table": ("detect", path, "--model", detector),
                "clean": ("clean",),
            }
            for label, arguments in commands.items():
                print(f"{label}: {measured(floodwatch, *arguments, folder=study)}", flush=True)
