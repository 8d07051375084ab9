"""What a run has still to do, and roughly what that will take."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from floodwatch.balancing.registry import GANS
from floodwatch.compute.crew import PROCESS_BYTES, Crew
from floodwatch.config.schema import Settings
from floodwatch.steps import effort
from floodwatch.steps.trials import trial_bytes
from floodwatch.steps.work import (
    Choice,
    balance_step,
    crew_of,
    device_of,
    generator_step,
    planned_audits,
    selection_step,
    trial_step,
    variants_of,
)
from floodwatch.storage.store import Artifact

_START_SECONDS, _TIMING_SECONDS, _AUDIT_SECONDS = 4, 0.15, 0.6


@dataclass
class Forecast:
    crew: Crew
    trials: Counter[tuple[str, ...]] = field(default_factory=Counter)
    done: Counter[tuple[str, ...]] = field(default_factory=Counter)
    seconds_of: dict[tuple[str, ...], float] = field(default_factory=dict)
    job_bytes: float = 0  # Of the largest trial.
    disk_bytes: float = 0

    @property
    def seconds(self) -> float:
        return _START_SECONDS + sum(self.seconds_of.values())

    @property
    def memory_bytes(self) -> float:
        workers = min(self.crew.room_for(self.job_bytes), (self.trials - self.done).total())
        return PROCESS_BYTES * (1 + workers * (workers > 1)) + max(1, workers) * self.job_bytes

    def total(self) -> str:
        return (
            f"{self.trials.total()} trials, {self.done.total()} of them done. The rest should take about "
            f"{_duration(self.seconds)} on {self.crew.cores} cores, "
            f"{self.memory_bytes / 1e9:.1f} GB of memory and "
            f"{self.disk_bytes / 1e6:,.0f} MB of disk."
        )

    def __str__(self) -> str:
        rows = [
            ("Dataset", "Task", "Model", "Selector", "Balancer", "Split", "Trials", "Done", "Time")
        ]
        rows += [
            (*line, str(count), str(self.done[line]), _duration(self.seconds_of[line]))  # type: ignore[misc]
            for line, count in self.trials.items()
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([*lines, "", self.total()])


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5_400 else f"{seconds / 3_600:.1f} h"


def forecast(tables: list[Artifact], settings: Settings, work: list[Choice]) -> Forecast:
    result = Forecast(crew_of(settings))
    counted: set[Artifact] = set()

    def is_new(artifact: Artifact) -> bool:
        new = artifact not in counted and not artifact.exists()
        counted.add(artifact)
        return new

    for table in tables:
        for choice in work:
            about = table.record["about"]
            line = (
                about["dataset"],
                about["task"],
                choice.model,
                choice.selector,
                choice.balancer,
                choice.split,
            )
            result.seconds_of.setdefault(line, 0)
            for _, variant in variants_of(settings, choice):
                for audit in planned_audits(table, settings, choice):
                    _add_trial(
                        result,
                        line,
                        effort.Size.of(table.record, variant, choice),
                        is_new,
                        audit,
                        choice,
                        variant,
                    )
    return result


def _add_trial(
    result: Forecast,
    line: tuple[str, ...],
    size: effort.Size,
    is_new: Any,
    audit: Artifact,
    choice: Choice,
    settings: Settings,
) -> None:
    if choice.balancer in GANS and not size.rare_classes:
        return
    locate, trial = audit.store.locate, trial_step(audit, choice, settings)
    result.trials[line] += 1
    if not is_new(locate(trial)):
        result.done[line] += 1
        return
    on_gpu = (trial.entry.on_gpu or choice.balancer in GANS) and device_of(settings) == "cuda"
    shared = effort.training(choice.model, trial.settings, size, on_gpu)  # Core-seconds.
    alone = _TIMING_SECONDS + _AUDIT_SECONDS * is_new(audit)
    if is_new(trial.selection):
        shared += effort.selection(selection_step(audit, choice, settings).settings, size)
    if is_new(trial.balance) and size.made_rows:
        shared += effort.made_rows(size, balance_step(audit, choice, settings).balancer)
    if choice.balancer in GANS and is_new(
        locate(generators := generator_step(audit, choice, settings))
    ):
        alone += effort.gan(generators.settings, size, on_gpu)
    busy_cores = 1 if on_gpu else min(result.crew.cores, 8) * 0.85
    result.seconds_of[line] += alone + shared / max(1, busy_cores)
    rows = size.rows + size.scored_rows + size.made_rows
    result.job_bytes = max(
        result.job_bytes, trial_bytes(trial.entry, rows, size.columns, size.classes)
    )
    result.disk_bytes += (
        4 * size.scored_rows * size.classes + 4 * size.made_rows * size.columns + 20 * size.rows
    )
