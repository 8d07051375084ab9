"""The meter on fake counters, and its calibration on made-up readings."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import astuple, replace
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from floodwatch.commands import main
from floodwatch.config.defaults import default_section
from floodwatch.energy import calibration, counters, meter
from floodwatch.energy.idle import measure_idle
from floodwatch.energy.meter import Meter
from floodwatch.energy.metrics import break_even_rows
from floodwatch.energy.pricing import EnergyModel, Idle
from floodwatch.energy.recorder import Reading, Recorder, Sample
from floodwatch.errors import UserError

RANGE_JOULES = 1000


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(counters, "POWERCAP", tmp_path / "powercap")
    monkeypatch.setattr(counters, "_nvml", lambda: None)
    monkeypatch.setattr(meter, "_idle_once", lambda: None)


@pytest.fixture
def powercap():
    """Two packages, and a core domain that is part of the first. Returns a function to set them."""
    names = {"intel-rapl:0": "package-0", "intel-rapl:1": "package-1", "intel-rapl:0:0": "core"}
    for folder, name in names.items():
        (counters.POWERCAP / folder).mkdir(parents=True)
        (counters.POWERCAP / folder / "name").write_text(name)
        (counters.POWERCAP / folder / "max_energy_range_uj").write_text(f"{RANGE_JOULES * 10**6}")

    def set_joules(*joules):
        for folder, value in zip(names, joules, strict=True):
            draft = counters.POWERCAP / folder / "draft"
            draft.write_text(str(int(value % RANGE_JOULES * 1e6)))
            draft.replace(draft.with_name("energy_uj"))

    set_joules(900, 100, 50)
    return set_joules


class FakeNvml:
    NVMLError = RuntimeError

    def __init__(self):
        self.millijoules, self.refusing = {"GPU-a": 5_000, "GPU-b": 2**40}, set()

    def nvmlDeviceGetCount(self):
        return 2

    def nvmlDeviceGetHandleByIndex(self, index):
        return list(self.millijoules)[index]

    def nvmlDeviceGetUUID(self, handle):
        return handle

    def nvmlDeviceGetUtilizationRates(self, handle):
        return SimpleNamespace(gpu=0)

    def nvmlDeviceGetTotalEnergyConsumption(self, handle):
        if handle in self.refusing:
            raise RuntimeError("Not Supported")
        return self.millijoules[handle]


@pytest.fixture
def nvml(monkeypatch):
    fake = FakeNvml()
    monkeypatch.setattr(counters, "_nvml", lambda: fake)
    return fake


def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def test_without_counters_work_is_charged_and_waiting_is_not():
    with Meter() as busy:
        spin(0.3)
    with Meter() as asleep:
        time.sleep(0.3)
    assert busy.cost.joules == pytest.approx(3, rel=0.2)
    assert asleep.cost.joules < busy.cost.joules / 5
    assert (busy.cost.source, busy.cost.idle_joules) == ("estimated (CPU time)", None)


def test_a_child_process_is_part_of_the_work():
    with Meter() as parent:
        subprocess.run(
            [sys.executable, "-c", "import time\nwhile time.process_time() < 0.4: pass"], check=True
        )
    assert parent.cost.joules > 3


def test_rapl_sums_the_packages_across_wrap_arounds(powercap):
    counter = counters.ProcessorCounter()
    for step in range(1, 6):
        powercap(900 + 700 * step, 100 + 10 * step, 50 + 300 * step)
        assert counter.read() == pytest.approx(710 * step)


def test_a_counter_that_fails_gives_an_estimate_and_not_a_low_measurement(powercap):
    with Meter() as whole:
        powercap(950, 120, 60)
        spin(0.05)
    assert whole.reading.total.processor_joules == pytest.approx(70)
    assert whole.cost.source.startswith("measured (RAPL")
    with Meter() as broken:
        powercap(990, 150, 60)
        (counters.POWERCAP / "intel-rapl:1/energy_uj").write_text("")
    assert broken.cost.source == "estimated (CPU time)"


def test_counters_that_are_refused_or_stuck_are_no_counters(powercap):
    with Meter() as stuck:
        spin(0.01)
    assert stuck.cost.source == "estimated (CPU time)"
    for path in counters.POWERCAP.glob("*/energy_uj"):  # Root can read any file, but not a folder.
        path.unlink()
        path.mkdir()
    assert counters.ProcessorCounter().read() is None
    assert measure_idle() is None


def test_nvml_counts_the_gpus_in_use(nvml):
    with Meter() as both, Meter(["GPU-b"]) as one, Meter([]) as none:
        nvml.millijoules = {"GPU-a": 8_000, "GPU-b": 2**40 + 40_000}
    assert (both.cost.parts["gpu"].work, one.cost.parts["gpu"].work) == (43, 40)
    assert "gpu" not in none.cost.parts
    assert one.cost.source == "estimated (CPU time) + measured (NVML, idle included)"


@pytest.mark.parametrize("refusing", [set(), {"GPU-a"}])
def test_a_gpu_that_stood_idle_does_not_empty_the_meter(nvml, refusing):
    nvml.refusing = refusing
    with Meter() as meter:
        sum(range(1_000_000))
    assert meter.cost.joules > 0 and list(meter.cost.parts) == ["cpu"]


@pytest.mark.parametrize("fault", ["refusal", "reset", "too short", "absence"])
def test_a_gpu_that_cannot_be_counted_leaves_the_total_empty(nvml, monkeypatch, fault):
    if fault == "absence":
        monkeypatch.setattr(counters, "_nvml", lambda: None)
    with Meter(["GPU-a"]) as metered:
        nvml.refusing = {"GPU-a"} if fault == "refusal" else set()
        nvml.millijoules["GPU-a"] += {"reset": -4_000, "too short": 0}.get(fault, 1_000)
    assert metered.cost.joules is None and metered.cost.parts["cpu"].work is not None


def reading(process, busy, processor=None, gpu=None):
    """Ten seconds on four cores, with memory 40% full and the GPU, if any, 20% busy."""
    return Reading(
        Sample(10, process, busy, 200, 400, processor, gpu), "here", 4, int(gpu is not None)
    )


def test_parallel_work_shares_the_counted_energy_and_idle_stands_apart():
    energy_model = EnergyModel(default_section("energy"), Idle("here", 20, 100))
    first, second = (energy_model.cost(reading(seconds, 30, processor=500)) for seconds in (10, 20))
    assert (first.joules, second.joules) == pytest.approx((100, 200))  # 500 J, less 200 J at rest.
    assert (first.idle_joules, first.source) == (50, "measured (RAPL)")
    on_gpu = energy_model.cost(reading(10, 10, 500, gpu=3_000))
    assert (on_gpu.joules, on_gpu.idle_joules) == (300 + 2_000, 50 + 1_000)
    elsewhere = energy_model.cost(replace(reading(10, 10, 500), machine="there"))
    assert (elsewhere.joules, elsewhere.source) == (500, "measured (RAPL, idle included)")


def test_the_papers_formula():
    cost = EnergyModel(default_section("energy", source="paper")).cost(
        reading(40, 40, 999, gpu=999)
    )
    assert cost.joules + cost.idle_joules == pytest.approx(
        10 * (65 + 0.89 * 100 + 3.5 * 20 + 0.15 * 40)
    )
    assert cost.source == "estimated (paper 3's formula)"


def test_power_over_time_follows_the_work():
    with Recorder() as recorder:
        time.sleep(0.35)
        spin(0.35)
    stored = Reading.from_json(json.loads(json.dumps(recorder.reading.to_json())))
    watts = [
        parts["cpu"] for _, parts in EnergyModel(default_section("energy")).power_over_time(stored)
    ]
    assert watts[0] < 1 < max(watts)


def test_calibration_recovers_known_coefficients_and_states_its_error():
    random = np.random.default_rng(0)
    loads = pd.DataFrame(random.uniform(0, 100, (400, 3)), columns=calibration.LOADS)
    watts = 65 + loads @ [0.89, 3.5, 0.15] + random.normal(0, 4, 400)
    fitted = calibration.fit_power_model(loads.assign(watts=watts), "a test")
    assert astuple(fitted.model) == pytest.approx((65, 0.89, 3.5, 0.15), rel=0.02, abs=0.02)
    assert fitted.error_watts == pytest.approx(4, rel=0.1)
    with pytest.raises(UserError, match="do not rise"):
        calibration.fit_power_model(loads.assign(watts=80.0), "a test")
    with pytest.raises(UserError, match="loads that differ"):
        calibration.fit_power_model(loads.assign(watts=watts, cpu_percent=50), "a test")


def test_a_plug_meters_log_in_local_time_calibrates_the_meter(tmp_path):
    run = CliRunner().invoke
    assert "No RAPL counter" in run(main, ["calibrate"]).output
    assert run(main, ["calibrate", "--record", "--seconds", "1"]).exit_code == 0
    load = pd.read_csv("conf/local/power_load.csv")
    assert load["cpu_percent"].between(0, 150).all()
    # A longer load than a test can wait for, and a meter that is two hours ahead and 3 s late.
    busy = np.repeat([0, 100, 25, 75, 50, 0, 90, 10], 12)
    times = 1.8e9 + np.arange(len(busy))
    pd.DataFrame({"time": times, "cpu_percent": busy}).to_csv(
        "conf/local/power_load.csv", index=False
    )
    log = {"Time": pd.to_datetime(times + 7_203, unit="s"), "Watts": 12.25 + 0.4 * busy}
    pd.DataFrame(log).to_csv("log.csv", index=False, sep=";", decimal=",")
    assert (
        "Watts = 12.25 + 0.400 × CPU%" in run(main, ["calibrate", "--readings", "log.csv"]).output
    )
    with Meter() as metered:
        spin(0.05)
    occupied = metered.reading.total.own_cpu_seconds / metered.reading.cores
    assert (metered.cost.joules, metered.cost.idle_joules) == pytest.approx(
        (40 * occupied, 12.25 * occupied)
    )
    assert metered.cost.source == "estimated (calibrated model)"
    assert (
        metered.energy_model.cost(replace(metered.reading, machine="there")).source
        == "estimated (CPU time)"
    )


def test_calibration_against_the_counters(powercap, monkeypatch):
    busy = np.linspace(0, 100, 20)
    monkeypatch.setattr(
        calibration, "run_load", lambda _: pd.DataFrame({"cpu_percent": busy, "watts": 9 + busy})
    )
    assert "by RAPL" in CliRunner().invoke(main, ["calibrate"]).output


def test_break_even():
    assert break_even_rows(100, 0.002) == 50_000
    assert break_even_rows(100, -0.002) is None


def test_a_studys_figures_follow_from_each_other_and_are_priced_anew(study, quick):
    first = study.run(f"{quick},balancers=smote").results
    assert (
        (first[["selection_joules", "generation_joules", "fit_joules", "predict_joules"]] > 0)
        .all()
        .all()
    )
    spent = first[["selection_joules", "generation_joules", "fit_joules", "predict_joules"]].sum(
        axis=1
    )
    np.testing.assert_allclose(first["apj"], first["accuracy"] / first["predict_joules"])
    np.testing.assert_allclose(
        first["f1pj_per_million_rows"], first["f1pj"] * first["test_rows"] / 1e6
    )
    np.testing.assert_allclose(first["eps"], spent / first["test_rows"])
    np.testing.assert_allclose(first["co2_grams"], spent / 3.6e6 * 475)
    assert first["fit_idle_joules"].isna().all()
    assert study.newly_built(f"{quick},balancers=smote,energy.watts_per_core=5") == {}
    np.testing.assert_allclose(study.results["fit_joules"], first["fit_joules"] / 2)


def test_different_sources_get_tables_of_their_own(study, quick, monkeypatch):
    study.run(quick)
    joules = iter(range(1, 10**6))
    monkeypatch.setattr(counters.ProcessorCounter, "read", lambda _: next(joules))
    monkeypatch.setattr("floodwatch.study.evaluation.timings._SECONDS_WITH_COUNTER", 0.01)
    monkeypatch.setattr("floodwatch.study.evaluation.timings.measure_idle", lambda: None)
    study.run(f"{quick},balancers=copies")
    page = study.output("report.html").read_text("utf-8")
    assert page.count("<figcaption>Energy of each model") == 2 and "cannot be compared" in page


def test_compiling_is_no_part_of_the_work():
    with Meter() as metered:
        numba.njit(lambda values: np.sort(values).sum())(np.ones(3))
    assert metered.cost.seconds < metered.reading.total.seconds / 5
    assert metered.cost.joules < 10 * metered.reading.total.seconds / 5


IMPORTS_WHILE_METERED = """
import sys
from conftest import Study
from pathlib import Path
from floodwatch.study.training import trials

class Watching(trials.Recorder):
    def __enter__(self):
        self.modules = set(sys.modules)
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        print("imported", len(set(sys.modules) - self.modules))

trials.Recorder = Watching
Study(Path("study").resolve()).run(sys.argv[1], "deep")
"""


def test_the_first_network_of_a_process_is_not_charged_for_starting_pytorch(study, quick):
    """Counted in modules, as a time would wander. They were about a thousand."""
    command = [
        sys.executable,
        "-c",
        IMPORTS_WHILE_METERED,
        f"{quick},models=mlp,model.mlp.epochs=2",
    ]
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    printed = subprocess.check_output(command, text=True, env=os.environ | {"PYTHONPATH": paths})
    assert re.findall(r"imported (\d+)", printed) == ["0"] * 3
