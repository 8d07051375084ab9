"""Studies on a real Dask scheduler and workers."""

import pickle
import shutil
import threading
from pathlib import Path

import pytest
from servers import dask_cluster, free_ports, wait_for
from small_settings import SMALL

from floodwatch.energy.machine import machine_name
from floodwatch.engine import cluster
from floodwatch.errors import UserError

pytestmark = pytest.mark.slow

SCORES = ["model", "balancer", "fold", "seed", "macro_f1", "roc_auc", "model_bytes"]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=2) as (address, _):
        yield address


def test_workers_give_the_local_scores_and_are_sent_no_rows(
    study, quick, address, tmp_path, monkeypatch
):
    quick += f",{SMALL},models=bagdt+mlp,balancers=smote+wgan_gp,seeds=2"
    local = study.run(f"{quick},cores=2", "gan_augment").results
    sent, start = [], cluster.Cluster.start

    def noting(self, jobs):
        sent.extend((step.kind, len(pickle.dumps((job, step)))) for job, step in jobs.items())
        return start(self, jobs)

    monkeypatch.setattr(cluster.Cluster, "start", noting)
    monkeypatch.setattr("floodwatch.energy.recorder.machine_name", lambda: "the client")
    shared = type(study)(tmp_path / "shared").run(f"{quick},cluster={address}", "gan_augment")
    assert shared.results[SCORES].equals(local[SCORES]) and len(local) == 8
    assert {"readings", "tables", "stacks", "trials"} <= {kind for kind, _ in sent}
    assert max(size for _, size in sent) < 4_000 < Path("flows.csv").stat().st_size / 4
    trial, *_ = shared.store.artifacts_in("trials/bagdt")
    assert trial.record["phases"]["training"]["machine"] == machine_name()
    assert address not in shared.output("report.html").read_text("utf-8")


def test_a_model_in_the_study_folder_reaches_the_workers(study, quick, address):
    shutil.copy(Path(__file__).with_name("own_models.py"), study.folder / "lonely_models.py")
    study.run(
        f"{quick},cluster={address},models=tiny,model.tiny.path=lonely_models.Tiny,model.tiny.arguments.hidden=8"
    )
    assert study.results["status"].tolist() == ["finished"] * 3


def test_a_worker_that_is_killed_loses_nothing(study, quick, tmp_path):
    quick += ",models=bagdt,model.bagdt.trees=150,seeds=4"
    expected = type(study)(tmp_path / "local").run(quick).results
    finished_then = []
    with dask_cluster(tmp_path, workers=2) as (address, workers):

        def kill_one():
            wait_for(lambda: study.store.artifacts_in("trials/bagdt"))
            workers[0].kill()
            finished_then.append(len(study.store.artifacts_in("trials/bagdt")))

        threading.Thread(target=kill_one).start()
        study.run(f"{quick},cluster={address}")
    assert finished_then[0] < len(expected) - 2
    assert study.results[SCORES].equals(expected[SCORES])


def test_a_cluster_that_cannot_do_the_work_is_refused(study, quick, address, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with pytest.raises(UserError, match="no Dask scheduler answers"):
        study.run(f"{quick},cluster=tcp://127.0.0.1:{free_ports(1)[0]}")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 30)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="runs other code"):
        patch.setattr("floodwatch.engine.store.code_fingerprint", lambda *_: "edited")
        study.run(f"{quick},cluster={address}")
    (study.folder / "conf/local/globals.yml").write_text("root: memory://only-here")
    with pytest.raises(UserError, match="cannot see memory://only-here"):
        study.run(f"{quick},cluster={address}")
