"""`python -m benchmarks [NAME...]` prints each figure beside its peer's and its target."""

import platform
import sys
from importlib import import_module

from joblib import cpu_count

NAMES = (
    "prediction",
    "ingest",
    "selection",
    "neighbours",
    "lightgbm_scores",
    "energy",
    "gpu_energy",
    "network_steps",
    "network_scores",
    "network_race",
    "network_prediction",
    "rare_classes",
    "gan_speed",
    "honest_traffic",
    "detection",
    "small_devices",
    "scale",
    "survival",
    "cluster",
)

if __name__ == "__main__":
    chosen = sys.argv[1:] or NAMES
    if unknown := set(chosen) - set(NAMES):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choices: {', '.join(NAMES)}.")
    print(f"{platform.platform()}, {cpu_count()} cores")
    for name in chosen:
        module = import_module(f"benchmarks.{name}")
        print(f"\n## {name}: {module.__doc__.splitlines()[0]}", flush=True)
        module.main()
