"""A fold's generators for its rare classes, and the rows that they make."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from floodwatch.balancing.interface import Balanced, Imbalanced
from floodwatch.config.schema import Growth
from floodwatch.energy.recorder import Reading, Recorder
from floodwatch.steps.balances import BalanceFold, imbalanced_rows
from floodwatch.storage.store import Artifact, Record, Step, Store, save_arrays

log = logging.getLogger(__name__)
GENERATORS_FILE = "generators.safetensors"


@dataclass(frozen=True)
class TrainGenerators(Step):
    kind = "generators"
    audit: Artifact
    settings: Any
    rare_share: float
    device: str = field(compare=False)

    def task(self) -> Imbalanced:
        return imbalanced_rows(
            self.audit, Growth(rare_share=self.rare_share, ratio=None, max_new_rows=0)
        )

    def build(self, folder: Path) -> Record:
        return _train([self], threads=1)[0](folder)

    def _save(self, trained: list[Any], reading: Reading, folder: Path) -> Record:
        weights = {
            f"{at}.{name}": each
            for at, own in enumerate(trained)
            for name, each in own.weights.items()
        }
        save_arrays(folder / GENERATORS_FILE, **weights)
        return {
            "about": self.audit.record["about"] | {"balancer": self.settings.kind},
            "audit": self.audit.name,
            "rare": self.task().rare.any(),
            "members": [own.details for own in trained],
            "phases": {"gan_training": reading.to_json()} if trained else {},
        }


def ensure_generators(store: Store, steps: Sequence[TrainGenerators], cores: int) -> list[Artifact]:
    """Like `run_steps`, but all folds and seeds with the same settings train as one stack."""
    by_artifact = {store.locate(step): step for step in steps}
    waiting = {artifact: step for artifact, step in by_artifact.items() if not artifact.exists()}
    while waiting:
        first, started = next(iter(waiting.values())), time.perf_counter()
        alike = {
            artifact: step for artifact, step in waiting.items() if step.settings == first.settings
        }
        for artifact, save in zip(alike, _train(list(alike.values()), cores), strict=True):
            artifact.create(save)
            del waiting[artifact]
        count = sum(len(artifact.record["members"]) for artifact in alike)
        log.info(
            "%s: %d generators in %.1f s", first.settings.kind, count, time.perf_counter() - started
        )
    return list(by_artifact)


def _train(steps: list[TrainGenerators], threads: int) -> list[Any]:
    """For each step, a function that saves its generators with their share of the cost."""
    from floodwatch.balancing.gans.balancer import train_generators
    from floodwatch.models.networks.device import gpu_uuids

    settings, device = steps[0].settings, steps[0].device
    with Recorder(gpu_uuids(device)) as recorder:
        trained = train_generators(map(TrainGenerators.task, steps), settings, device, threads)
    members = max(1, sum(map(len, trained)))
    return [
        partial(step._save, own, replace(recorder.reading, share=len(own) / members))
        for step, own in zip(steps, trained, strict=True)
    ]


@dataclass(frozen=True, kw_only=True)
class GenerateRows(BalanceFold):
    generators: Artifact

    def balance(self, task: Imbalanced) -> Balanced:
        from floodwatch.balancing.gans.balancer import generate
        from floodwatch.balancing.gans.training import Trained

        stored = self.generators.arrays(GENERATORS_FILE)
        trained = [
            Trained(
                {
                    name.partition(".")[2]: each
                    for name, each in stored.items()
                    if name.startswith(f"{at}.")
                },
                own,
            )
            for at, own in enumerate(self.generators.record["members"])
        ]
        return generate(task, self.settings, trained)

    def build(self, folder: Path) -> Record:
        record = super().build(folder)
        phases = self.generators.record["phases"] | record["phases"]
        return record | {"generators": self.generators.name, "phases": phases}
