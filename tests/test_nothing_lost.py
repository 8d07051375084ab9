"""Slips, upgrades and damage cost no work, and no file of the user's."""

import re
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from floodwatch.commands import main
from floodwatch.engine import store as store_module
from floodwatch.engine.store import Artifact, DamageError
from floodwatch.errors import UserError
from floodwatch.inference.detector_folder import load_detector

SCORES = ["trial", "configuration", "macro_f1", "accuracy", "model_bytes", "fit_joules"]


def published(study):
    files = (study.folder / "data").glob("0[89]*/**/*")
    return {path: path.read_bytes() for path in files if path.is_file()}


def test_simulated_traffic_does_not_replace_real_results(study, quick):
    before = published(study.run(quick, "export"))
    simulated = "models=tree,selectors=all,data.simulated_rows=500"
    for pipeline in ("ingest", "report", "export"):
        with pytest.raises(
            UserError,
            match=r"(?s)results of flows.*data.path=flows.csv,data.label=verdict.*data.simulate=true",
        ):
            study.run(simulated, pipeline)
    assert published(study) == before
    assert study.run(f"{simulated},data.simulate=true").results["simulated"].all()
    with pytest.raises(UserError, match="results of flows"):  # The detector is still the real one.
        study.run(simulated, "export")
    assert study.newly_built(quick) == {}


def test_a_rerun_removes_only_what_floodwatch_wrote(study, quick):
    study.run(quick, "export")
    detector, tables = study.folder / "data/09_detector", study.output("tables/flows_category")
    mine = [
        detector / "model.notes",
        detector / "model.tflite",
        tables / "mine.csv",
        tables / "mine.tex",
        tables / "rows.csv",
    ]
    for path in (*mine, detector / "example.c"):
        path.write_text("mine")
    study.run(f"{quick},task=binary,model.tree.max_depth=2", "export")
    assert sorted(tables.iterdir()) == sorted(mine[2:])
    assert "floodwatch_predict" in (detector / "example.c").read_text()
    study.run(f"{quick},models=subspace_knn", "export")
    assert not (detector / "model.onnx").exists() and not (detector / "model.c").exists()
    kept = [*mine[:4], tables / "rows.csv.kept1", detector / "example.c.kept1"]
    assert [path.read_text() for path in kept] == ["mine"] * 6


def test_no_command_writes_over_its_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    run = CliRunner().invoke
    run(main, ["simulate", "--seconds=3", "-o", "in/x.pcap"])
    Path("link").symlink_to("in/x.pcap")
    Path("log.csv").write_text(
        "watts,cpu_percent\n" + "".join(f"{9 + at},{5 * at}\n" for at in range(20))
    )
    assert run(main, ["baseline", "in", "-o", "ours"]).exit_code == 0
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for command in (
        "features in/x.pcap -o in/x.pcap",
        "features in/x.pcap -o link",
        "features in -o in/../in/x.pcap",
        "calibrate --readings log.csv -o log.csv",
        "baseline in --model ours -o ours",
    ):
        done = run(main, command.split())
        assert done.exit_code == 2 and "Name another" in done.output, command
    assert {path: path.read_bytes() for path in before} == before


@pytest.fixture
def released(study, tmp_path, monkeypatch):
    """Opens a study that version 0.1 made: of simulated traffic, or of a made-up table."""
    with tarfile.open(Path(__file__).with_name("data") / "studies_of_0.1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")

    def open_study(name):
        monkeypatch.chdir(tmp_path / name)
        return type(study)(tmp_path / name)

    return open_study


def trained(built):
    return [
        collection
        for collection in built
        if collection.startswith(("trials", "stacks", "curves", "controls"))
    ]


def test_a_study_of_the_first_release_opens_whole(released):
    study = released("simulated")
    before, folder = study.results, study.folder / "data/09_detector"
    assert load_detector(folder).model.classes == ("Benign", "DDoS", "Recon")
    assert not trained(study.newly_built("", "report"))
    pd.testing.assert_frame_equal(study.results[SCORES], before[SCORES])
    assert len(before) == 43 and study.results["earlier_version"].all()
    page = study.output("report.html").read_text("utf-8")
    assert "Learning curve" in page and "Do the GANs help?" in page
    for model in ("boosted_trees", "mlp", "cnn", "subspace_knn"):
        assert not trained(study.newly_built(f"export.model={model}", "export"))
        stored = (Artifact(study.store, name) for name in before["trial"][before["model"] == model])
        assert (folder / "model.safetensors").read_bytes() in [
            trial.read("model.safetensors") for trial in stored
        ]
        assert (folder / "model.c").exists() == (model in ("boosted_trees", "mlp"))
    assert CliRunner().invoke(main, ["clean", "--other-trials"]).exit_code == 0
    pd.testing.assert_frame_equal(study.run("", "report").results[SCORES], before[SCORES])


def test_an_earlier_trial_stays_until_one_of_its_settings_replaces_it(released):
    study = released("simulated")
    before = study.results
    results = study.run("models=tree,selectors=all").results
    assert results["configuration"].tolist() == before["configuration"].tolist()
    assert results["configuration"][~results["earlier_version"]].tolist() == ["tree"] * 2
    assert "bagdt" not in set(study.run("model.bagdt.trees=6", "report").results["model"])
    for other in (
        "data.simulated_rows=700",
        "split.folds=4,split.test_share=0.5",
        "data.max_rows=300",
    ):
        assert study.run(other, "report").results.empty


def test_an_earlier_trial_that_used_a_leak_is_marked_and_not_recommended(released):
    study = released("table")
    before = study.results
    results = study.run("", "report").results
    assert results["trial"].tolist() == before["trial"].tolist()
    assert set(results["leaks_used"]) == {"family"} and set(results["split"]) == {"time_per_label"}
    assert (
        "Nothing is fit to deploy" in study.headline and "was trained on family" in study.headline
    )
    assert set(study.table("all_models")["Note"]) == {"used leaks: family"}
    assert not trained(study.newly_built("export.model=bagdt", "export"))
    assert "was trained on family" in (study.folder / "data/09_detector/model_card.md").read_text(
        "utf-8"
    )
    results = study.run("models=tree,split.method=time_per_label").results.set_index("model")
    assert results["macro_f1"]["bagdt"] > results["macro_f1"]["tree"]
    assert study.headline.startswith("Deploy tree.") and "runner-up" not in study.headline
    edited = pd.read_csv("flows.csv")
    edited.loc[399, "rate"] += 1
    edited.to_csv("flows.csv", index=False)
    assert study.run("", "report").results.empty


def test_trials_outlive_any_change_of_code(study, quick, monkeypatch):
    quick += ",selectors=all+pso,selector.pso.particles=4,balancers=none+smote"
    quick += ",search.space.model.tree.max_depth=2+9"
    before = study.run(quick).results
    real = store_module.code_fingerprint
    monkeypatch.setattr(
        store_module, "code_fingerprint", lambda *modules: real(*modules) + "edited"
    )
    assert not trained(study.newly_built(quick, "report"))
    pd.testing.assert_frame_equal(study.results[SCORES], before[SCORES])
    for other, left in (
        ("selector.pso.particles=5", 6),
        ("balancer.smote.neighbours=2", 6),
        ("split.validation_share=0.2", 0),
        ("data.roles.size=port", 0),
    ):
        assert len(study.run(f"{quick},{other}", "report").results) == left
    results = study.run(quick).results
    assert len(results) == 12 and not results["earlier_version"].any()


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [cut_short, flip_a_bit, Path.unlink])
def test_any_damaged_file_of_the_store_is_built_again(study, quick, damage, capsys):
    quick += ",split.method=holdout,balancers=smote"
    before = study.run(quick, "export").results
    model = (study.folder / "data/09_detector/model.safetensors").read_bytes()
    files = {
        (path.parts[-3], path.name): path
        for path in Path(study.store.root).glob("**/" + "?" * 24 + "/*")
    }
    paths = list(files.values())
    assert len(paths) > 12
    for path in paths:
        if path.exists():  # Another file's damage may have renamed what follows from it.
            damage(path)
        assert study.run(quick, "export").results["macro_f1"].equals(before["macro_f1"]), path
        assert (study.folder / "data/09_detector/model.safetensors").read_bytes() == model, path
    assert "was damaged" in capsys.readouterr().err


def test_damage_that_leaves_no_trace_in_the_listing_is_not_published(study, quick, monkeypatch):
    monkeypatch.setattr("floodwatch.engine.repair.stamp_of", lambda _: "unchanged")
    study.run(quick, "export")
    (stored,) = Path(study.store.root).glob("detectors/*/model.onnx")
    whole = stored.read_bytes()
    flip_a_bit(stored)
    with pytest.raises(DamageError, match="Run again"):
        study.run(quick, "export")
    assert (study.folder / "data/09_detector/model.onnx").read_bytes() == whole
    assert study.run(quick, "export") and stored.read_bytes() == whole


def test_damage_in_a_study_of_the_first_release_costs_only_that_trial(released):
    study = released("simulated")
    before = study.results
    cut_short(Path(study.store.root, before["trial"][0], "model.safetensors"))
    cut_short(next((study.folder / "data/06_models/cnn.json").glob("*/*")))
    assert study.run("", "report").results["trial"].tolist() == before["trial"][1:].tolist()


def test_a_changed_score_in_a_record_is_not_published(study, quick):
    before = study.run(quick).results["macro_f1"]
    record = next(Path(study.store.root, "trials/tree").glob("*/record.json"))
    changed, count = re.subn(r'("macro_f1": ?0\.)9', r"\g<1>1", record.read_text())
    assert count
    record.write_text(changed)
    assert study.run(quick).results["macro_f1"].equals(before)
