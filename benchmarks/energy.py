"""The meter: work against waiting, a busy neighbour, its own cost, and CodeCarbon beside it."""

import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import psutil
from codecarbon import OfflineEmissionsTracker

from benchmarks.common import fold, seconds, trained, verdict
from floodwatch.energy.meter import Meter
from floodwatch.energy.recorder import Recorder


def spin(duration):
    end = time.perf_counter() + duration
    while time.perf_counter() < end:
        pass


def ours(work):
    with Meter() as meter:
        work()
    return meter.cost.joules


def codecarbon(work):
    tracker = OfflineEmissionsTracker(
        country_iso_code="USA", output_methods=[], log_level="critical"
    )
    tracker.start()
    work()
    tracker.stop()
    return tracker.final_emissions_data.energy_consumed * 3.6e6


@contextmanager
def busy_neighbour():
    """Started through a process that ends at once, as a child of ours would count as our work."""
    spinner = [sys.executable, "-c", "import time\nwhile time.process_time() < 60: pass"]
    starter = f"import subprocess as s; print(s.Popen({spinner}, stdout=s.DEVNULL).pid)"
    neighbour = psutil.Process(int(subprocess.check_output([sys.executable, "-c", starter])))
    try:
        yield
    finally:
        neighbour.kill()


def main():
    with Meter() as meter:
        pass
    print("Source:", meter.cost.source)
    works = {"busy": partial(spin, 2), "asleep": partial(time.sleep, 2)}
    joules = {
        tool.__name__: {name: tool(work) for name, work in works.items()}
        for tool in (ours, codecarbon)
    }
    for tool, figures in joules.items():
        print(f"{tool}: {figures['busy']:.2f} J busy, {figures['asleep']:.3f} J asleep")
    verdict("busy over asleep", joules["ours"]["busy"] / joules["ours"]["asleep"], at_least=5)

    train = partial(trained, "bagdt", fold("ddos12"))
    train()
    alone = {
        tool.__name__: np.median([tool(train) for _ in range(3)]) for tool in (ours, codecarbon)
    }
    with busy_neighbour():
        beside = {
            tool.__name__: np.median([tool(train) for _ in range(3)]) for tool in (ours, codecarbon)
        }
    for tool in alone:
        print(
            f"{tool}: BagDT trains for {alone[tool]:.1f} J alone, {beside[tool]:.1f} J beside a busy process"
        )
    verdict(
        "change by a busy neighbour, %", abs(100 * beside["ours"] / alone["ours"] - 100), at_most=15
    )

    def metered(duration):
        started = time.process_time()
        with Recorder():
            time.sleep(duration)
        return time.process_time() - started

    fixed, running = seconds(partial(metered, 0), 20), (metered(5) - metered(0)) / 5
    print(
        f"The meter costs {fixed * 1e3:.2f} ms a phase, and {running:.2%} of a core while it runs"
    )
    elapsed = seconds(train, 1)
    verdict(
        f"its share of that {elapsed:.1f} s trial's four phases, %",
        100 * (4 * fixed / elapsed + running),
        at_most=1,
    )
