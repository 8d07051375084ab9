"""What prediction costs: alone on one core, warm, and with the model's own preprocessing."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from floodwatch.config.schema import Energy
from floodwatch.energy.calibration_file import load_calibration
from floodwatch.energy.counters import ProcessorCounter
from floodwatch.energy.idle import measure_idle
from floodwatch.energy.machine import machine_name
from floodwatch.energy.pricing import EnergyModel, Idle
from floodwatch.energy.recorder import Recorder
from floodwatch.engine.store import Artifact, Record, Step, Store
from floodwatch.inference.model import Model
from floodwatch.ml.matrix import to_matrix
from floodwatch.study.data.stored_rows import load_rows, mask_of
from floodwatch.study.training.trials import load_model

_MOST_ROWS, _TRIAL_ROWS = 20_000, 200
# How long prediction is repeated. A counter is shared out by system times that move in 10 ms steps.
_SECONDS, _SECONDS_WITH_COUNTER = 0.1, 1.0
_SINGLE_ROW_SECONDS = 0.03


@dataclass(frozen=True)
class TimeInference(Step):
    kind = "timings"
    trial: Artifact
    machine: str

    def build(self, folder: Path) -> Record:
        model, table, random = (
            load_model(self.trial),
            self.trial.linked("table"),
            np.random.default_rng(0),
        )
        total = table.record["rows"] + table.record["unseen_rows"]
        chosen = mask_of(random.choice(total, min(total, _MOST_ROWS), replace=False), total)
        values = random.permutation(
            to_matrix(load_rows(table, model.columns, chosen), model.columns)
        )
        seconds = _SECONDS if ProcessorCounter().read() is None else _SECONDS_WITH_COUNTER
        model.labels(values[:1])
        with threadpool_limits(1):
            started = time.perf_counter()
            model.labels(values[:_TRIAL_ROWS])
            # A slow model gets fewer rows, so that one pass fits the time.
            values = values[: int(_TRIAL_ROWS * max(1, seconds / (time.perf_counter() - started)))]
            rows, end = 0, time.perf_counter() + seconds
            with Recorder() as recorder:
                while not rows or time.perf_counter() < end:
                    rows += len(model.labels(values))
            delay = _single_row_seconds(model, values)
        return {
            "trial": self.trial.name,
            "rows": rows,
            "single_row_seconds": delay,
            "phases": {"inference": recorder.reading.to_json()},
        }


def _single_row_seconds(model: Model, values: np.ndarray) -> float:
    delays: list[float] = []
    for row in values[:300]:
        started = time.perf_counter()
        model.labels(row[None])
        delays.append(time.perf_counter() - started)
        if len(delays) >= 5 and sum(delays) > _SINGLE_ROW_SECONDS:
            break
    return float(np.median(delays))


def note_idle_draw(store: Store) -> None:
    """Measure this machine at rest, once, before any work heats it."""
    artifact = _idle_artifact(store, machine_name())
    if not artifact.exists() and (idle := measure_idle()):
        artifact.create(lambda _: {"idle": asdict(idle)})


def energy_model_of(store: Store, settings: Energy, machine: str) -> EnergyModel:
    artifact = _idle_artifact(store, machine)
    idle = Idle(**artifact.record["idle"]) if artifact.exists() else None
    return EnergyModel(settings, idle, load_calibration(settings))


def _idle_artifact(store: Store, machine: str) -> Artifact:
    return Artifact(store, f"machines/{machine}")
