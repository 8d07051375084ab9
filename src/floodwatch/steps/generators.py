"""A fold's generators for its rare classes, and the rows that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from floodwatch.balancing.interface import Balanced, Imbalanced
from floodwatch.compute.crew import Crew
from floodwatch.config.schema import Growth
from floodwatch.energy.recorder import Recorder
from floodwatch.steps.balances import BalanceFold, imbalanced_rows
from floodwatch.steps.folds import table_of
from floodwatch.steps.tables import bytes_of
from floodwatch.storage.store import Artifact, Record, Step, Store, save_arrays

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
        from floodwatch.models.networks.device import gpu_uuids

        return gpu_uuids(self.steps[0].device)

    def build(self, folder: Path) -> Record:
        from floodwatch.balancing.gans.balancer import train_generators

        steps = [step for step in self.steps if not step.audit.store.locate(step).exists()]
        settings, device = self.steps[0].settings, self.steps[0].device
        with Recorder(self.gpus()) as recorder:
            # On one thread, as PyTorch's rounding depends on their number too.
            trained = train_generators(
                map(TrainGenerators.task, steps), settings, device, threads=1
            )
        records, members = {}, max(1, sum(map(len, trained)))
        for step, own in zip(steps, trained, strict=True):
            weights = {
                f"{at}.{name}": each
                for at, member in enumerate(own)
                for name, each in member.weights.items()
            }
            save_arrays(folder / step.key(), **weights)
            reading = replace(recorder.reading, share=len(own) / members)
            records[step.key()] = {
                "about": step.audit.record["about"] | {"balancer": settings.kind},
                "audit": step.audit.name,
                "rare": step.task().rare.any(),
                "members": [member.details for member in own],
                "phases": {"gan_training": reading.to_json()} if own else {},
            }
        return {"records": records}


def ensure_generators(
    store: Store, steps: Sequence[TrainGenerators], ahead: Sequence[TrainGenerators], crew: Crew
) -> list[Artifact]:
    """Like `Crew.run`, but the steps with the same settings train as one stack."""
    if stacks := _stacks(store, steps):
        stored = crew.run(steps[0].settings.kind, store, stacks, _stacks(store, ahead))
        for stack, artifact in zip(stacks, stored, strict=True):
            for step in stack.steps:
                if not store.locate(step).exists():
                    store.locate(step).create(partial(step.unpack, artifact))
    return list(dict.fromkeys(map(store.locate, steps)))


def _stacks(store: Store, steps: Sequence[TrainGenerators]) -> list[TrainStack]:
    alike: dict[str, dict[Artifact, TrainGenerators]] = {}
    for step in steps:
        alike.setdefault(repr(step.settings), {})[store.locate(step)] = step
    unfinished = (own for own in alike.values() if not all(each.exists() for each in own))
    return [TrainStack(tuple(own.values())) for own in unfinished]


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
