import html
import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kedro.framework.session import KedroSession
from kedro.framework.startup import bootstrap_project
from omegaconf import OmegaConf

from floodwatch.config.defaults import default_section
from floodwatch.engine.executor import Executor
from floodwatch.engine.store import Store
from floodwatch.kedro_ext.new_study import create_study
from floodwatch.kedro_ext.session import StudySession
from floodwatch.study.data.batches import Batches
from floodwatch.study.data.ingest import ingest_files

CHECKOUT = Path(__file__).parents[1]
BOOKKEEPING = ("surveys", "readings", "comparisons", "machines", "predictions", "detectors")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def real_data():
    folder = (CHECKOUT / os.environ.get("FLOODWATCH_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set FLOODWATCH_TEST_DATA")
    return folder


class Study:
    """A study that is run in this process, with parameters as `--params` takes them."""

    def __init__(self, folder):
        self.folder = folder
        if not folder.exists():
            create_study(folder)

    @property
    def store(self):
        return Store(str(self.folder / "data/store"))

    def run(self, params="", pipeline="ensemble", env=None, conf_source=None, **options):
        bootstrap_project(self.folder)
        given = OmegaConf.to_container(
            OmegaConf.from_dotlist(["cores=1", *filter(None, params.split(","))])
        )
        with StudySession.create(
            self.folder, env=env, runtime_params=given, conf_source=conf_source
        ) as session:
            session.run(pipeline_names=[pipeline], **options)
        return self

    def catalog(self):
        bootstrap_project(self.folder)
        with KedroSession.create(self.folder) as session:
            return session.load_context().catalog

    def output(self, name):
        return self.folder / "data/08_reporting" / name

    def json(self, name):
        return json.loads(self.output(name).read_bytes())

    @property
    def results(self):
        return pd.read_csv(self.output("results.csv"))

    @property
    def headline(self):
        """The report's first lines."""
        page = self.output("report.html").read_text("utf-8")
        first = page.partition("<h2>Recommendation</h2>")[2].partition("</section>")[0]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", first)).split())

    def table(self, name):
        return pd.read_csv(next(self.output("tables").rglob(f"{name}.csv")))

    def stored(self):
        """The names of all finished artifacts."""
        root = Path(self.store.root)
        return {path.parent.relative_to(root).as_posix() for path in root.rglob("record.json")}

    def newly_built(self, *args, **options):
        """Run, and count the new artifacts in each collection."""
        before = self.stored()
        self.run(*args, **options)
        collections = [name.rpartition("/")[0] for name in self.stored() - before]
        return {
            collection: collections.count(collection)
            for collection in collections
            if collection not in BOOKKEEPING
        }


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # These tests do not look at speeds, so they need not wait for steady ones.
    monkeypatch.setattr("floodwatch.study.evaluation.timings._SECONDS", 0.01)
    monkeypatch.setattr("floodwatch.study.evaluation.timings._SINGLE_ROW_SECONDS", 0.001)
    return Study(tmp_path / "study")


@pytest.fixture
def read(tmp_path):
    """Ingest a path. Gives the dataset's record, and its rows with their labels."""

    def ingest(path, **settings):
        data = default_section("data", **settings)
        dataset = ingest_files(
            Store(str(tmp_path / "store")), "flows", str(path), data, Executor(cores=2)
        )
        batches = Batches(dataset, merge_windows=False)
        rows = pd.concat([table.to_pandas() for table in batches.read()], ignore_index=True)
        rows["label"] = [batches.labels[index].name for index in rows.pop("__label__")]
        return dataset.record, rows.drop(columns="__file__").set_index("__line__")

    return ingest


@pytest.fixture
def flows():
    """A table of one's own, with three classes that overlap."""
    random = np.random.default_rng(0)
    kind = random.choice(3, 600, p=[0.6, 0.3, 0.1])
    udp = random.random(600) < np.array([0.2, 0.8, 0.5])[kind]
    return pd.DataFrame(
        {
            "rate": np.exp(random.normal(3 + 2.0 * kind, 0.8)).round(4),
            "size": random.normal(np.array([900, 1500, 300])[kind], 260)
            .round()
            .clip(40)
            .astype(int),
            "jitter": random.normal(0, 1, 600).round(5),
            "proto": np.where(udp, "udp", "tcp"),
            "verdict": np.array(["normal", "flood", "scan"])[kind],
        }
    )


@pytest.fixture
def quick(flows, tmp_path):
    """Parameters for a quick run on `flows`."""
    flows.to_csv(tmp_path / "flows.csv", index=False)
    return "data.path=flows.csv,data.label=verdict,models=tree,selectors=all,balancers=none"
