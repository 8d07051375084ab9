import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from kedro.io import Version

from floodwatch.config.defaults import default_parameters
from floodwatch.config.validation import validate_settings
from floodwatch.engine import fingerprint
from floodwatch.engine.store import Artifact, Step, Store
from floodwatch.errors import UserError
from floodwatch.kedro_ext.versioned import ManifestDataset
from floodwatch.ml.models.default_device import default_device
from floodwatch.study.planning.choices import Choice
from floodwatch.study.planning.steps import planned_trial_step


@dataclass(frozen=True)
class Note(Step):
    kind = "notes"
    text: str
    builds: list = field(default_factory=list, compare=False)

    def build(self, folder):
        (folder / "note.txt").write_text(self.text)
        self.builds.append(self.text)
        if self.text == "interrupted":
            raise KeyboardInterrupt
        return {"length": len(self.text)}


@pytest.fixture(params=["local", "memory"])
def store(request, tmp_path):
    return Store(str(tmp_path) if request.param == "local" else f"memory://{tmp_path.name}")


def test_a_step_is_built_once(store):
    builds = []
    first, again, other = (store.ensure(Note(text, builds)) for text in ("a", "a", "bc"))
    assert builds == ["a", "bc"] and first == again != other
    assert (other.read("note.txt"), other.record["length"]) == (b"bc", 2)
    assert set(store.artifacts_in("notes")) == {first, other}


def test_an_interrupted_build_leaves_nothing(store):
    with pytest.raises(KeyboardInterrupt):
        store.ensure(Note("interrupted"))
    assert store.artifacts_in("notes") == []


def test_a_newer_format_is_refused(store):
    artifact = store.ensure(Note("a"))
    store.filesystem.pipe_file(f"{artifact.path}/record.json", json.dumps({"format": 99}).encode())
    with pytest.raises(UserError, match="Upgrade floodwatch"):
        _ = Artifact(store, artifact.name).record


def test_a_manifest_loads_the_pinned_version_else_its_own_else_the_latest(store):
    def manifest(load=None, save=None):
        return ManifestDataset(
            f"{store.url}/m.json", {"path": store.url}, version=Version(load, save)
        )

    slow, quick = manifest(save="2027-01-01"), manifest(save="2027-01-02")
    quick.save([Artifact(store, "quick")])
    slow.save([Artifact(store, "slow")])
    slow.release()
    loaded = (dataset.load()[0].name for dataset in (slow, manifest(), manifest(load="2027-01-01")))
    assert list(loaded) == ["slow", "quick", "slow"]


@pytest.mark.parametrize(
    ("edited", "retrains"),
    [
        ("reporting/page.py", False),
        ("energy/pricing.py", False),
        ("ml/balancing/smote.py", False),
        ("traffic/capture/frames.py", False),
        ("traffic/capture/magic.py", False),
        ("simulation/attacks.py", False),
        ("inference/vote.py", True),
        ("ml/encoding.py", True),
    ],
)
def test_only_code_that_a_trial_runs_is_in_its_key(tmp_path, monkeypatch, edited, retrains):
    source = Path(fingerprint.__file__).parents[1]
    shutil.copytree(source, tmp_path / "floodwatch", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(fingerprint, "_SOURCE_ROOT", tmp_path)
    modules = ("floodwatch.study.training.trials", "floodwatch.ml.models.trees.bagging")
    before = fingerprint.code_fingerprint.__wrapped__(*modules)
    with (tmp_path / "floodwatch" / edited).open("a") as file:
        file.write("EDITED = True\n")
    assert (fingerprint.code_fingerprint.__wrapped__(*modules) != before) == retrains


@pytest.mark.parametrize(
    "statement",
    [
        "from floodwatch.part import b",
        "from floodwatch.part import (\n    a,\n    b as c,\n)",
        "def f():\n    import floodwatch.part.b",
    ],
)
def test_a_key_covers_a_module_however_it_is_imported(tmp_path, monkeypatch, statement):
    (tmp_path / "floodwatch/part").mkdir(parents=True)
    for name, text in {"main": statement, "part/__init__": "a = 1", "part/b": ""}.items():
        (tmp_path / f"floodwatch/{name}.py").write_text(text)
    monkeypatch.setattr(fingerprint, "_SOURCE_ROOT", tmp_path)
    before = fingerprint.code_fingerprint.__wrapped__("floodwatch.main")
    (tmp_path / "floodwatch/part/b.py").write_text("EDITED = True")
    assert fingerprint.code_fingerprint.__wrapped__("floodwatch.main") != before


def test_a_key_covers_pandas(monkeypatch):
    before = fingerprint.code_fingerprint.__wrapped__("floodwatch.study.data.ingest")
    real = fingerprint._library_version
    monkeypatch.setattr(
        fingerprint, "_library_version", lambda name: "0" if name == "pandas" else real(name)
    )
    assert fingerprint.code_fingerprint.__wrapped__("floodwatch.study.data.ingest") != before


def test_the_device_is_in_the_key_of_what_runs_on_it(store):
    def keys(device):
        settings, audit = (
            validate_settings(default_parameters() | {"device": device}),
            Artifact(store, "a"),
        )
        choices = [
            Choice(model, "all", balancer)
            for model, balancer in (("tree", "none"), ("mlp", "none"), ("tree", "gan"))
        ]
        return [planned_trial_step(audit, choice, settings).key() for choice in choices]

    assert [cpu == gpu for cpu, gpu in zip(keys("cpu"), keys("cuda"), strict=True)] == [
        True,
        False,
        False,
    ]
    assert keys("auto") == keys(default_device())
