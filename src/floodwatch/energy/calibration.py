"""Fit this machine's power model, to its counters or to a plug meter's readings."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from floodwatch.config.schema import PowerModel
from floodwatch.energy.calibration_file import Calibration
from floodwatch.energy.machine import machine_name
from floodwatch.energy.recorder import Recorder
from floodwatch.errors import UserError
from floodwatch.progress import progress_bar

LOADS = ("cpu_percent", "gpu_percent", "memory_percent")
# Out of order, so that a machine that warms up does not pass for one that works harder.
_LEVELS = (0, 1, 0.25, 0.75, 0.5, 0, 0.9, 0.1, 0.6, 0.4)
_PERIOD = 0.05
_LEAST_READINGS, _LEAST_SPREAD_PERCENT, _BLOCKS = 10, 10, 5


def run_load(seconds: float) -> pd.DataFrame:
    """Load the processor at several levels, and record each second's time, loads and watts."""
    cores, rows = psutil.cpu_count() or 1, []
    count = max(1, round(seconds / len(_LEVELS)))
    with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        for level in progress_bar("Loading", len(_LEVELS), "level", iterable=_LEVELS):
            stop = threading.Event()
            for core in range(cores):
                pool.submit(_keep_busy, min(1, level * cores - core), stop)
            try:
                rows += [_observe(seconds / len(_LEVELS) / count) for _ in range(count)]
            finally:
                stop.set()
    return pd.DataFrame(rows).astype(float)


def _keep_busy(share: float, stop: threading.Event) -> None:
    values = np.random.default_rng(0).random(20_000)
    while share > 0 and not stop.wait(_PERIOD * (1 - share)):
        end = time.perf_counter() + _PERIOD * share
        while time.perf_counter() < end:
            np.sort(np.sin(values))


def _observe(seconds: float) -> dict[str, float | None]:
    with Recorder() as recorder:
        time.sleep(seconds)
    used = recorder.reading.total
    return {
        "time": time.time() - used.seconds / 2,
        "cpu_percent": 100 * used.busy_cpu_seconds / recorder.reading.cores / used.seconds,
        "memory_percent": used.memory_share / used.seconds,
        "watts": used.processor_joules / used.seconds if used.processor_joules else None,
    }


def match_by_time(readings: pd.DataFrame, load: pd.DataFrame) -> pd.DataFrame:
    """The readings that fall within a recorded load, each with the load at its time.

    A plug meter keeps local time and lags, so its clock is shifted to where the two agree best.
    """
    zones, lags = np.arange(-14 * 4, 14 * 4 + 1) * 900, np.arange(-10, 11)
    times, watts = readings["time"].to_numpy(), readings["watts"].to_numpy()
    best: tuple[float, np.ndarray] | None = None
    for shift in (zones[:, None] + lags).ravel():
        busy = np.interp(times + shift, load["time"], load["cpu_percent"], np.nan, np.nan)
        inside = ~np.isnan(busy)
        if inside.sum() >= _LEAST_READINGS and np.ptp(busy[inside]) and np.ptp(watts[inside]):
            # Weighed by the count, as a few readings can agree by chance.
            agreement = np.corrcoef(busy[inside], watts[inside])[0, 1] * np.sqrt(inside.sum())
            best = (agreement, busy) if best is None or agreement > best[0] else best
    if best is None:
        raise UserError(
            f"Under {_LEAST_READINGS} readings fall within the recorded load. Log the meter while "
            "`floodwatch calibrate --record` runs, and give that more --seconds if the meter is slow."
        )
    return readings.assign(cpu_percent=best[1]).dropna()


def fit_power_model(readings: pd.DataFrame, against: str) -> Calibration:
    """Watts as a base plus a non-negative price for each load that varied."""
    readings = readings.dropna(subset=["watts", *readings.columns.intersection(LOADS)])
    varied = [
        n
        for n in LOADS
        if n in readings and readings[n].max() - readings[n].min() >= _LEAST_SPREAD_PERCENT
    ]
    if len(readings) < _LEAST_READINGS or "cpu_percent" not in varied:
        raise UserError(
            f"A fit needs {_LEAST_READINGS} readings or more, over processor loads that differ by "
            f"{_LEAST_SPREAD_PERCENT} percentage points or more."
        )
    loads, watts = (
        np.column_stack([np.ones(len(readings)), readings[varied]]),
        readings["watts"].to_numpy(),
    )
    fitted = dict(zip(["base", *varied], nnls(loads, watts)[0].tolist(), strict=True))
    if fitted["cpu_percent"] * 100 < 0.01 * watts.mean():
        raise UserError(
            "The watts do not rise with the processor's load. Is the meter on this machine?"
        )
    # Neighbouring readings are alike, so whole stretches are held out.
    blocks, errors = np.arange(len(watts)) * _BLOCKS // len(watts), np.empty(len(watts))
    for held in (blocks == block for block in range(_BLOCKS)):
        errors[held] = loads[held] @ nnls(loads[~held], watts[~held])[0] - watts[held]
    error = float(np.sqrt(np.mean(errors**2)))
    model = PowerModel(fitted["base"], *(fitted.get(name, 0.0) for name in LOADS))
    return Calibration(machine_name(), model, against, error, error / float(watts.mean()))
