"""Runs that are interrupted, killed, starved of disk, or not alone."""

import errno
import os
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
import pytest
from servers import wait_for

from floodwatch.engine.executor import Executor
from floodwatch.engine.leases import Lease
from floodwatch.engine.store import Step, Store
from floodwatch.errors import UserError
from floodwatch.files import local
from floodwatch.inference.detector_folder import load_detector

pytestmark = pytest.mark.slow

SCORES = ["model", "fold", "seed", "macro_f1", "roc_auc", "model_bytes"]


@pytest.fixture
def work(quick):
    return f"{quick},data.path={Path('flows.csv').resolve()},models=bagdt,model.bagdt.trees=150,seeds=3"


def start(study, params):
    command = [sys.executable, "-m", "kedro", "run", "--pipeline=ensemble", f"--params={params}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # Tests that were started in the background would pass on their deafness to Ctrl-C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, cwd=study.folder, preexec_fn=listen, **pipes)


def trials_of(study):
    return {trial.name: trial.record for trial in study.store.artifacts_in("trials/bagdt")}


def test_a_run_that_is_interrupted_and_then_killed_goes_on_where_it_was(
    study, work, tmp_path, capsys
):
    expected, finished = type(study)(tmp_path / "unbroken").run(work).results, {}
    for how in (signal.SIGINT, signal.SIGKILL):
        run, count = start(study, f"{work},cores=1"), len(finished)
        wait_for(lambda count=count: len(trials_of(study)) > count)
        run.send_signal(how)
        printed = run.communicate()[0]
        assert run.returncode and "Traceback" not in printed
        assert ("Finished work is kept" in printed) == (how == signal.SIGINT)
        finished = trials_of(study) | finished
    assert len(finished) < len(expected)
    assert study.run(work).results[SCORES].equals(expected[SCORES])
    assert (
        f" s, {len(finished)} reused" in re.findall("bagdt: .* new.*", capsys.readouterr().err)[-1]
    )
    assert study.store.listed("drafts") == study.store.listed("leases") == []


def test_two_runs_at_once_both_end_well_and_publish_in_turn(study, work):
    runs = [start(study, f"{work},cores=1,task={task}") for task in ("binary", "binary+category")]
    for run in runs:
        printed = run.communicate()[0]
        assert run.returncode == 0, printed
    page, tasks = study.output("report.html").read_text("utf-8"), set(study.results["task"])
    assert ("flows: category" in page) == ("category" in tasks)
    assert len(trials_of(study)) == 18


def test_a_full_disk_at_any_write_leaves_the_earlier_results_whole(study, quick, monkeypatch):
    def outputs():
        return [study.output(name).read_bytes() for name in ("results.csv", "report.html")]

    quick += ",split.method=holdout"
    study.run(quick, "export")
    first, room, flush = outputs(), 0, local.flush_to_disk

    def flush_while_there_is_room(path):
        nonlocal left
        if (left := left - 1) < 0:
            path.write_bytes(b"")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(path)

    monkeypatch.setattr(local, "flush_to_disk", flush_while_there_is_room)
    monkeypatch.setattr("floodwatch.engine.store.flush_to_disk", flush_while_there_is_room)
    while True:
        left, room = room, room + 5
        try:
            study.run(f"{quick},model.tree.max_depth=1", "export")
            break
        except UserError as error:
            assert "No space left" in str(error) and "Finished work is kept" in str(error)
        assert len(study.results) == 1 and outputs()[1].rstrip().endswith(b"</html>")
        assert load_detector(study.folder / "data/09_detector").model.columns
    assert room > 40 and outputs() != first
    left = float("inf")
    assert study.newly_built(quick) == {} and outputs()[0] == first[0]


@dataclass(frozen=True)
class Fragile(Step):
    """It kills the first worker that takes it, as the kernel does when memory runs out."""

    kind = "fragile"
    number: int
    marker: str

    def is_slow(self):
        return True

    def build(self, folder):
        if self.number == 1 and not Path(self.marker).exists():
            Path(self.marker).touch()
            psutil.Process().kill()
        return {"number": self.number}


def test_a_local_worker_that_dies_loses_nothing(tmp_path):
    steps = [Fragile(number, str(tmp_path / "died")) for number in range(4)]
    built = Executor(cores=2).run("Fragile", Store(str(tmp_path)).jobs(steps))
    assert (tmp_path / "died").exists()
    assert [artifact.record["number"] for artifact in built] == [0, 1, 2, 3]


@dataclass(frozen=True)
class Hungry(Step):
    kind = "hungry"
    number: int

    def is_slow(self):
        return True

    def memory_bytes(self):
        return 1e9

    def build(self, folder):
        return {"process": os.getpid()}


@pytest.mark.parametrize(("memory", "here"), [(2e9, True), (4e9, False)])
def test_only_as_many_jobs_run_at_once_as_fit_the_memory(tmp_path, memory, here):
    executor = Executor(cores=2, memory=memory)
    built = executor.run("Hungry", Store(str(tmp_path)).jobs(map(Hungry, range(3))))
    executor.stop()
    assert {artifact.record["process"] == os.getpid() for artifact in built} == {here}


def test_a_lease_of_another_machine_holds_until_it_is_stale(tmp_path, monkeypatch):
    store = Store(str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "elsewhere")
        Lease(store, "running").take(after=[])
    assert not Lease(store, "cleaning").try_take(unless=["running"])
    monkeypatch.setattr("floodwatch.engine.leases._STALE_SECONDS", 0)
    assert Lease(store, "cleaning").try_take(unless=["running"])
