"""A fold's generators for its rare classes, and the rows that they make."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from floodwatch.config.methods import Growth
from floodwatch.energy.recorder import Recorder
from floodwatch.engine.store import Artifact, Record, Step, save_arrays
from floodwatch.ml.balancing.interface import Balanced, Imbalanced
from floodwatch.study.data.folds import table_of
from floodwatch.study.data.tables import bytes_of
from floodwatch.study.training.balances import BalanceFold, imbalanced_rows

GENERATORS_FILE = "generators.safetensors"


@dataclass(frozen=True)
class TrainGenerators(Step):
    kind = "generators"
    audit: Artifact
    settings: Any
    rare_share: float
    device: str

    def task(self) -> Imbalanced:
        return imbalanced_rows(
            self.audit, Growth(rare_share=self.rare_share, ratio=None, max_new_rows=0)
        )

    def build(self, folder: Path) -> Record:
        return self.unpack(self.audit.store.ensure(TrainStack((self,))), folder)

    def unpack(self, stack: Artifact, folder: Path) -> Record:
        (folder / GENERATORS_FILE).write_bytes(stack.read(self.key()))
        return stack.record["records"][self.key()]


@dataclass(frozen=True)
class TrainStack(Step):
    """All folds and seeds of one GAN's settings, trained together.

    Rounding depends on what is stacked, so the stack is stored whole before its members are.
    """

    kind = "stacks"
    steps: tuple[TrainGenerators, ...]

    def is_slow(self) -> bool:
        return True

    def memory_bytes(self) -> float:
        return 3 * max(bytes_of(table_of(step.audit)) for step in self.steps)

    def gpus(self) -> tuple[str, ...]:
        from floodwatch.ml.models.networks.device import gpu_uuids

        return gpu_uuids(self.steps[0].device)

    def build(self, folder: Path) -> Record:
        from floodwatch.ml.balancing.gans.balancer import train_generators

        steps = [step for step in self.steps if not step.audit.store.locate(step).exists()]
        settings, device = self.steps[0].settings, self.steps[0].device
        with Recorder(self.gpus()) as recorder:
            # On one thread, as PyTorch's rounding depends on their number too.
            trained = train_generators(
                map(TrainGenerators.task, steps), settings, device, threads=1
            )
        records, members = {}, max(1, sum(map(len, trained)))
        for step, of_step in zip(steps, trained, strict=True):
            weights = {
                f"{at}.{name}": array
                for at, member in enumerate(of_step)
                for name, array in member.weights.items()
            }
            save_arrays(folder / step.key(), **weights)
            reading = replace(recorder.reading, share=len(of_step) / members)
            records[step.key()] = {
                "about": step.audit.record["about"] | {"balancer": settings.kind},
                "audit": step.audit.name,
                "rare": step.task().rare.any(),
                "members": [member.details for member in of_step],
                "phases": {"gan_training": reading.to_json()} if of_step else {},
            }
        return {"records": records}


def stack_jobs(jobs: Mapping[Artifact, TrainGenerators]) -> dict[Artifact, TrainStack]:
    """Group the steps with equal settings into stacks, leaving out stacks that are all done."""
    alike: dict[str, dict[Artifact, TrainGenerators]] = defaultdict(dict)
    for artifact, step in jobs.items():
        alike[repr(step.settings)][artifact] = step
    unfinished = [group for group in alike.values() if not all(map(Artifact.exists, group))]
    stacks = (TrainStack(tuple(group.values())) for group in unfinished)
    return {stack.steps[0].audit.store.locate(stack): stack for stack in stacks}


def unpack_stacks(stacks: Mapping[Artifact, TrainStack]) -> None:
    """Store the generators of each fold and seed of these finished stacks by themselves."""
    for artifact, stack in stacks.items():
        for generators, step in artifact.store.jobs(stack.steps).items():
            if not generators.exists():
                generators.create(partial(step.unpack, artifact))


@dataclass(frozen=True, kw_only=True)
class GenerateRows(BalanceFold):
    kind = "synthetic_rows"
    generators: Artifact

    def balance(self, task: Imbalanced) -> Balanced:
        from floodwatch.ml.balancing.gans.balancer import generate
        from floodwatch.ml.balancing.gans.training import Trained

        stored = self.generators.arrays(GENERATORS_FILE)
        trained = [
            Trained(
                {
                    name.partition(".")[2]: array
                    for name, array in stored.items()
                    if name.startswith(f"{at}.")
                },
                member,
            )
            for at, member in enumerate(self.generators.record["members"])
        ]
        return generate(task, self.settings, trained)

    def build(self, folder: Path) -> Record:
        record = super().build(folder)
        phases = self.generators.record["phases"] | record["phases"]
        return record | {"generators": self.generators.name, "phases": phases}
