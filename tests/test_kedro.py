"""Kedro's own options, the catalog's handles, and a study's own nodes."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import CHECKOUT
from kedro.framework.project import pipelines
from kedro.io import DatasetNotFoundError
from kedro.runner import ParallelRunner, ThreadRunner
from sklearn.metrics import confusion_matrix, f1_score

from floodwatch.errors import UserError

DATA = {"datasets", "tables", "second_tables", "folds", "audits"}
EVALUATION = {"trials", "matches", "timings", "robustness_tests", "qualities", "curves"}
EVALUATION |= {"controls", "settings", "reported_trials"}


def versions_in(study):
    return {path.parent for path in (study.folder / "data").glob("0[2-7]_*/*/*/*")}


def saved_by(study, params, **options):
    """The entries of which a run saves a new version, by their files' names."""
    before = versions_in(study)
    study.run(params, **options)
    return {version.parent.stem for version in versions_in(study) - before}


def kedro(study, *arguments):
    command = [sys.executable, "-m", "kedro", "run", *arguments]
    return subprocess.run(command, cwd=study.folder, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("name", ["write_report", "report.write_report"])
def test_nodes_runs_that_node_alone(study, quick, name):
    scores = study.run(quick).results["macro_f1"]
    study.output("results.csv").unlink()
    assert saved_by(study, quick, node_names=[name]) == {"reported_trials"}
    assert study.results["macro_f1"].equals(scores)


def test_a_run_can_start_at_any_node(study, quick):
    study.run(quick, "__default__")
    scores = study.results["macro_f1"]
    for node in pipelines["__default__"].nodes:
        assert study.newly_built(quick, "__default__", node_names=[node.name]) == {}, node.name
    assert study.results["macro_f1"].equals(scores)


def test_to_outputs_stops_there_and_from_nodes_goes_on(study, quick):
    assert saved_by(study, quick, to_outputs=["audits"]) == DATA - {"second_tables"}
    assert not study.output("results.csv").exists()
    study.run(quick)
    saved = saved_by(study, f"{quick},models=bagdt", from_nodes=["plan_trials"])
    assert {"plan", "bagdt", "trials"} <= saved and not saved & DATA
    assert set(study.results["model"]) == {"tree", "bagdt"}


def test_tags_run_a_study_stage_by_stage(study, quick):
    assert saved_by(study, quick, tags=["data"]) == DATA
    assert saved_by(study, quick, tags=["planning"]) == {"plan"}
    study.run(quick, tags=["selection", "balancing", "training"])
    assert saved_by(study, quick, tags=["evaluation", "publishing"]) == EVALUATION
    assert len(study.results) == 3


def test_namespaces_train_one_model(study, quick):
    both = f"{quick},models=tree+bagdt"
    study.run(both, to_outputs=["ensemble.selections", "ensemble.balances"])
    assert study.newly_built(both, namespaces=["ensemble.bagdt"]) == {"trials/bagdt": 3}
    assert len(study.catalog().load("bagdt_trials")) == 3
    assert study.catalog().load("tree_trials") == []


@pytest.mark.parametrize("start", ["time_inference", "write_report"])
def test_load_versions_reports_an_earlier_run(study, quick, start):
    before, settings = study.run(quick).results, study.output("settings.yml").read_text()
    (first,) = (path.name for path in (study.folder / "data/07_model_output/trials.json").iterdir())
    assert not study.run(f"{quick},model.tree.max_depth=1").results.equals(before)
    study.run(quick, from_nodes=[start], load_versions={"trials": first})
    assert study.results.equals(before) and study.output("settings.yml").read_text() == settings
    with pytest.raises(UserError, match=r"--load-versions: .*yesterday"):
        study.run(quick, from_nodes=[start], load_versions={"trials": "yesterday"})


@pytest.mark.parametrize("start", ["plan_trials", "train_tree"])
def test_a_changed_model_can_be_trained_from_its_node_on(study, quick, start):
    before = study.run(quick).results["macro_f1"]
    study.run(f"{quick},model.tree.max_depth=1", from_nodes=[start])
    assert (study.results["macro_f1"] < before).all()
    assert (
        yaml.safe_load(study.output("settings.yml").read_text())["model"]["tree"]["max_depth"] == 1
    )


@pytest.mark.parametrize(
    ("change", "start", "needed"),
    [
        ("split.folds=2", "plan_trials", "split_tables"),
        ("data.path=other.csv", "plan_trials", "ingest"),
        ("models=adaboost", "train_adaboost", "plan_trials"),
    ],
)
def test_a_setting_that_the_run_would_ignore_is_refused(study, quick, flows, change, start, needed):
    before = study.run(quick).results
    flows[:300].to_csv("other.csv", index=False)
    with pytest.raises(UserError, match=f"--from-nodes=.*{needed}"):
        study.run(f"{quick},{change}", from_nodes=[start])
    assert study.results.equals(before)


def test_the_report_can_be_written_again_without_repeating_the_params(study, quick):
    before = study.run(quick).results
    assert study.run(node_names=["write_report"]).results.equals(before)


@pytest.mark.parametrize("runner", [ThreadRunner, ParallelRunner])
def test_parallel_runners_are_refused_in_one_line(study, runner):
    ended = kedro(study, f"--runner={runner.__name__}")
    assert ended.returncode == 2 and "Traceback" not in ended.stderr + ended.stdout
    assert "cores" in ended.stderr and len(ended.stderr.strip().splitlines()) == 1
    assert study.stored() == set()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node_names": ["write_reprot"]}, "no node 'write_reprot'.*write_report"),
        ({"node_names": ["write_report"]}, "No run has saved .* yet"),
        ({"tags": ["trainig"]}, "no nodes"),
        ({"namespaces": ["ensemble.bagtd"]}, "ensemble.bagtd"),
        ({"to_outputs": ["audit"]}, "audit"),
        ({"load_versions": {"trails": "1"}}, "no entry 'trails'.*trials"),
        ({"load_versions": {"results": "1"}}, "results has no versions"),
        ({"only_missing_outputs": True}, "Leave out --only-missing-outputs"),
    ],
)
def test_a_slip_in_an_option_is_a_short_message(study, quick, options, message):
    with pytest.raises(UserError, match=message):
        study.run(quick, **options)


def test_every_free_input_loads_and_no_node_takes_all_settings(study, quick):
    catalog = study.run(quick).catalog()
    for pipeline in pipelines.values():
        assert "parameters" not in pipeline.all_inputs()
        assert all(name in catalog for name in pipeline.all_outputs())
        for name in pipeline.inputs():
            catalog.load(name)
    takers = [node.name for node in pipelines["__default__"].nodes if "store" in node.inputs]
    assert len(takers) == 1 and takers[0].startswith("ingest.")


@pytest.mark.parametrize("name", ["bagtd_trials", "ensmble.selections", "gan_augment.wgan.rows"])
def test_a_misspelt_entry_is_an_error(study, quick, name):
    with pytest.raises(DatasetNotFoundError):
        study.run(quick).catalog().load(name)


def test_a_trial_predicts_from_raw_columns_in_any_order(study, quick, flows):
    trial = study.run(quick).catalog().load("trials")[0]
    held_out = trial.predictions()
    rows = flows.loc[held_out["line"] - 2, ["verdict", "proto", "jitter", "size", "rate"]]
    predicted = trial.model.predict(rows)
    assert predicted.tolist() == held_out["predicted"].tolist()
    assert f1_score(rows["verdict"], predicted, average="macro") == pytest.approx(
        trial.scores["macro_f1"]
    )
    confusion = trial.confusion()
    np.testing.assert_array_equal(
        confusion, confusion_matrix(rows["verdict"], predicted, labels=confusion.index)
    )
    for same in (rows.astype(str), rows.convert_dtypes(), rows.astype({"proto": "category"})):
        assert trial.model.predict(same).tolist() == predicted.tolist()
    assert trial.model.predict_proba(rows).idxmax(axis=1).tolist() == predicted.tolist()
    with pytest.raises(UserError, match=r"lacks columns.*rate"):
        trial.model.predict(rows.drop(columns="rate"))
    with pytest.raises(UserError, match="column rate: 'fast' is not a number"):
        trial.model.predict(rows.assign(rate="fast"))
    with pytest.raises(UserError, match="Give a DataFrame"):
        trial.model.predict(rows.to_numpy())
    with pytest.raises(UserError, match=r"no link 'fold'.*selection"):
        trial.linked("fold")


def test_tables_and_folds_load_as_the_rows_of_the_file(study, quick, flows):
    catalog = study.run(quick).catalog()
    for name in ("datasets", "tables"):
        rows = catalog.load(name)[0].to_pandas().sort_values("line")
        assert rows["label"].tolist() == flows["verdict"].tolist()
        assert rows["proto"].tolist() == flows["proto"].tolist()
        np.testing.assert_allclose(rows["rate"], flows["rate"], rtol=1e-6)
    fold = catalog.load("trials")[0].fold
    parts = [fold.rows(part) for part in ("training", "tuning", "validation", "test")]
    assert sorted(pd.concat(parts)["line"]) == list(range(2, 602))


def test_the_plan_says_what_is_done(study, quick):
    study.run(quick).run(f"{quick},models=tree+bagdt", to_outputs=["plan"])
    plan = study.catalog().load("plan").query("pipeline == 'ensemble'")
    assert plan.groupby("model")["done"].sum().to_dict() == {"bagdt": 0, "tree": 3}


def test_the_manual_s_example_adds_a_pipeline_to_a_study(study, quick):
    manual = (CHECKOUT / "docs/kedro.md").read_text("utf-8")
    files = re.findall(r"```\w+\n# (\S+)\n(.*?)```", manual, re.DOTALL)
    assert len(files) == 3
    for name, text in files:
        (study.folder / name).write_text(text, "utf-8")
    params = quick.replace("flows.csv", "../flows.csv") + ",cores=1"
    ended = kedro(study, "--pipeline=mistakes", f"--params={params}")
    assert ended.returncode == 0, ended.stderr
    mistakes = pd.read_csv(study.output("mistakes.csv"))
    assert len(mistakes) == 20 and (mistakes["predicted"] != mistakes["class"]).all()

    kedro(
        study, "--pipeline=mistakes", "--nodes=find_mistakes", f"--params={params},mistakes.count=5"
    )
    assert len(pd.read_csv(study.output("mistakes.csv"))) == 5
    assert kedro(study, "--pipeline=report", f"--params={params}").returncode == 0
    assert study.output("mistakes.csv").exists()
    assert "mistake" in kedro(study, "--pipeline=mistakes", "--params=mistake.count=5").stderr
