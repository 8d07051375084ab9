"""Whole runs, as users make them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from test_layouts import table_of

from floodwatch.commands import main
from floodwatch.errors import UserError
from floodwatch.kedro_ext.hooks import TrialsFailedError
from floodwatch.ml.models.trees import bagging

PROMISED = """dataset task leaks_kept selector balancer model fold seed test_rows accuracy macro_f1
false_positive_rate fit_seconds rows_per_second model_bytes fit_joules predict_joules
energy_source""".split()  # noqa: SIM905


def test_the_built_in_data_serves_all_six_tasks_and_says_it_is_simulated(study, capsys):
    tasks = "binary+ddos3+ddos12+ddos_types+category+all"
    study.run(f"data.simulated_rows=1500,task={tasks},models=tree,selectors=all,balancers=none")
    classes = {
        task: len(summary["classes"]) for task, summary in study.json("audit.json")["tasks"].items()
    }
    assert list(classes.values()) == [2, 3, 12, 12, 3, 15]
    results = study.results
    assert list(results.columns[: len(PROMISED)]) == PROMISED
    assert results[PROMISED].drop(columns="false_positive_rate").notna().all().all()
    assert set(results[results["false_positive_rate"].isna()]["task"]) == {"ddos_types"}
    assert results["simulated"].all() and results["macro_f1"].between(0.5, 0.99).all()
    printed = capsys.readouterr().out
    assert "simulated traffic" in printed and printed.strip().endswith("report.html")


def test_a_change_redoes_exactly_what_depends_on_it(study, quick, flows):
    Path("in").mkdir()
    flows[:300].to_csv("in/a.csv", index=False)
    flows[300:].to_csv("in/b.csv", index=False)
    quick += ",data.path=in,models=tree+bagdt,model.bagdt.trees=5"
    first = study.newly_built(quick)
    for harmless in (
        "",
        "energy.watts_per_core=3",
        "cores=2",
        "data.max_rows=5000",
    ):
        assert study.newly_built(f"{quick},{harmless}") == {}
    # The share is of hold-out splits, which only `gan_augment` trains on.
    assert study.newly_built(f"{quick},split.test_share=0.5") == {"folds": 3, "audits": 3}
    assert study.newly_built(f"{quick},model.bagdt.trees=6") == {"trials/bagdt": 3, "timings": 3}
    fitted = {"trials/tree": 3, "trials/bagdt": 3, "timings": 6, "balances": 3}
    assert study.newly_built(f"{quick},balancers=smote") == fitted
    assert study.newly_built(f"{quick},seeds=2") == fitted | {
        "folds": 3,
        "audits": 3,
        "selections": 3,
    }
    Path("in/a.csv").touch()
    assert study.newly_built(quick) == {"profiles": 1}
    # An edit that keeps both the size and the time of change.
    before = Path("in/b.csv").stat()
    Path("in/b.csv").write_text(Path("in/b.csv").read_text().replace("1", "2", 1))
    os.utime("in/b.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert study.newly_built(quick) == first | {"parts": 1, "profiles": 1}


def test_a_file_behind_a_link_is_read_again_when_it_changes(study, quick):
    Path("in").mkdir()
    Path("in/a.csv").symlink_to("../flows.csv")
    study.run(f"{quick},data.path=in", "ingest")
    Path("flows.csv").write_text(Path("flows.csv").read_text().replace("scan", "spam"))
    assert "spam" in study.run(f"{quick},data.path=in", "ingest").json("ingest.json")["classes"]


def test_the_report_holds_the_trials_of_the_current_settings(study, quick):
    study.run(f"{quick},models=bagdt,model.bagdt.trees=5").run(f"{quick},model.bagdt.trees=5")
    assert study.results["model"].tolist() == ["bagdt"] * 3 + ["tree"] * 3
    assert study.newly_built(quick, "report") == {}
    assert study.results["model"].tolist() == ["tree"] * 3
    assert "also holds 3 trials" in study.output("report.html").read_text("utf-8")


def test_a_moved_study_keeps_its_work(study, quick, tmp_path):
    study.run(quick)
    moved = type(study)(tmp_path / "moved [2]")
    shutil.move(study.folder / "data", moved.folder)
    assert moved.newly_built(quick) == {}


def test_an_earlier_version_can_be_reported_again(study, quick):
    before = study.run(quick).results
    (version,) = (path.name for path in (study.folder / "data/03_primary/tables.json").iterdir())
    study.run(f"{quick},task=binary")
    pinned = dict.fromkeys(["tables", "audits", "second_tables"], version)
    study.run(quick, "report", load_versions=pinned, from_nodes=["report.collect_trials"])
    pd.testing.assert_frame_equal(study.results, before)


def test_workers_give_the_same_scores(study, quick, tmp_path, monkeypatch):
    quick += ",balancers=none+smote"
    alone = study.run(quick).results
    monkeypatch.setattr("floodwatch.engine.store.Step.is_slow", lambda _: True)
    shared = type(study)(tmp_path / "shared").run(f"{quick},cores=2").results
    assert shared["macro_f1"].tolist() == alone["macro_f1"].tolist()


def test_a_failed_trial_is_reported_and_tried_again(study, quick, monkeypatch):
    quick += ",models=bagdt+tree,model.bagdt.trees=5"
    with monkeypatch.context() as patch:
        patch.setattr(bagging, "learn_bagdt", lambda *_: 1 / 0)
        with pytest.raises(TrialsFailedError, match="bagdt: ZeroDivisionError"):
            study.run(quick)
    assert study.results["status"].tolist() == ["failed"] * 3 + ["finished"] * 3
    assert "division by zero" in study.output("report.html").read_text("utf-8")
    assert study.newly_built(quick) == {"trials/bagdt": 3, "timings": 3}
    assert set(study.results["status"]) == {"finished"}


def test_small_classes_are_set_aside_and_a_cap_keeps_rare_ones(study, quick, flows):
    flows.loc[:8, "verdict"], flows.loc[9:20, "verdict"] = "tiny", "rare"
    flows.to_csv("flows.csv", index=False)
    task = study.run(f"{quick},data.max_rows=150").json("audit.json")["tasks"]["category"]
    assert task["classes_set_aside"] == {"tiny": 9}
    assert (task["rows"], task["classes"]["rare"]) == (150, 10)
    assert (
        task["rows"] + sum(task["rows_left_out"].values()) == study.json("ingest.json")["rows_kept"]
    )


def test_a_study_names_several_datasets_and_its_settings_reach_every_environment(
    study, quick, flows
):
    flows[:400].to_csv("early.csv", index=False)
    (study.folder / "conf/base/parameters.yml").write_text(
        "data: {label: verdict}\nmodels: [tree]\nselectors: [all]\nbalancers: [none]\n"
        "datasets: {whole: flows.csv, early: {path: early.csv, benign: scan}}\n"
    )
    study.run("task=binary", env="demo")
    assert set(study.results["dataset"]) == {"whole", "early"}
    assert study.json("early/ingest.json")["rows_kept"] == 400
    benign = study.json("early/audit.json")["tasks"]["binary"]["classes"]["Benign"]
    assert benign == (flows["verdict"][:400] == "scan").sum()


def test_harder_tests(study, quick, flows):
    shifted = flows.assign(rate=flows["rate"] * 30)
    pd.concat([shifted, flows[:40]]).to_csv("other.csv", index=False)
    results = study.run(f"{quick},data.unseen_attacks=SCAN,data.second_path=other.csv").results
    assert list(study.json("audit.json")["tasks"]["category"]["classes"]) == ["flood", "normal"]
    assert results["test_rows"].sum() == (flows["verdict"] != "scan").sum()
    assert results["unseen_caught"].between(0.05, 1).all()
    assert (results["second_macro_f1"] < results["macro_f1"] - 0.1).all()
    (second,) = study.store.artifacts_in("second_tables")
    assert (
        second.record["rows_left_out"]["also in the first table"]
        == (flows["verdict"][:40] != "scan").sum()
    )


def test_splits_by_file_and_by_time(study, quick, flows):
    Path("in").mkdir()
    times = 1.7e9 + np.random.default_rng(0).permutation(600)
    for index in range(3):
        flows.assign(ts=times)[index::3].to_csv(f"in/{index}.csv", index=False)
    assert study.run(f"{quick},data.path=in,split.method=file").results["test_rows"].tolist() == [
        200
    ]
    assert study.run(f"{quick},data.path=in,split.method=time").results["test_rows"].tolist() == [
        pytest.approx(180, abs=2)
    ]


MISTAKES = {
    "data.path=nowhere.csv": r"nowhere\.csv does not exist",
    "data.path=empty.csv": r"empty\.csv is empty",
    "data.label=null": r"flows\.csv is in no known layout.*data\.label",
    "data.label=verdikt": "Did you mean 'verdict'",
    "data.label=null,data.path=odd.csv": r"odd\.csv, line 4: 'DDoS-SYN_Flod' is not a label",
    "model.bagdt.tres=3": r"no setting model\.bagdt\.tres\. Did you mean 'trees'",
    "model=bagdt": "set models=bagdt",
    "model.bagdt.trees=0": r"model\.bagdt\.trees: .* greater than or equal to 1",
    "models=bagdt+forest": "there is no 'forest'",
    "task=ddos": "task.0: Input should be 'binary'",
    "task=ddos_types": "needs two DDoS types.*can supply: binary, category, all",
    "data.benign=fine": "no row has the label 'fine'",
    "data.roles.rat=feature": "Did you mean 'rate'",
    "data.max_rows=20": "Raise it to 30",
    "split.method=time": "needs a clock",
    "split.method=file": "two files or more",
    "data.unseen_attacks=normal": "there is no attack 'normal'",
}


def test_mistakes_get_a_short_error_and_leave_results_whole(study, quick):
    Path("empty.csv").touch()
    odd = table_of("ciciot2023")
    odd.loc[2, "label"] = "DDoS-SYN_Flod"
    odd.to_csv("odd.csv", index=False)
    before = study.run(quick).output("results.csv").read_bytes()
    for mistake, message in MISTAKES.items():
        with pytest.raises(UserError, match=message):
            study.run(f"{quick},{mistake}")
    with pytest.raises(UserError, match="Did you mean 'demo'"):
        study.run(quick, env="dmeo")
    assert study.output("results.csv").read_bytes() == before


def test_the_command_line_prints_a_mistake_without_a_traceback(study):
    command = [
        sys.executable,
        "-m",
        "kedro",
        "run",
        "--pipeline=ensemble",
        "--params",
        "data.path=no.csv",
    ]
    done = subprocess.run(command, cwd=study.folder, capture_output=True, text=True)
    printed = done.stdout + done.stderr
    assert done.returncode == 2
    assert printed.count("no.csv does not exist") == 1
    assert "Traceback" not in printed and "deprecated" not in printed


def test_init_overwrites_nothing(tmp_path):
    assert CliRunner().invoke(main, ["init", str(tmp_path)]).exit_code == 0
    assert (tmp_path / ".telemetry").read_text() == "consent: false\n"
    assert CliRunner().invoke(main, ["init", str(tmp_path)]).exit_code == 2


def test_a_column_with_a_dot_in_its_name_takes_a_role(study, quick, flows):
    flows.rename(columns={"size": "tcp.len"}).to_csv("flows.csv", index=False)
    study.run(f"{quick},data.roles.tcp.len=identifier", "ingest")
    assert study.json("ingest.json")["roles"]["tcp.len"] == "identifier"


@pytest.mark.parametrize(("kind", "top"), [("gztar", "conf"), ("zip", "conf"), ("zip", ".")])
def test_settings_may_come_from_an_archive(study, quick, tmp_path, kind, top):
    (tmp_path / "packed" / top / "base").mkdir(parents=True)
    (tmp_path / "packed" / top / "base/parameters.yml").write_text("task: [binary]")
    archive = shutil.make_archive("settings", kind, tmp_path / "packed")
    assert set(study.run(quick, conf_source=archive).results["task"]) == {"binary"}


@pytest.mark.parametrize("name", ["second_label", "honest_rate", "space_before_quote"])
def test_the_shared_cases(study, real_data, name):
    label = "malicious" if name == "second_label" else "verdict"
    study.run(
        f"data.path={real_data.parent}/cases/{name}.csv,data.label={label},models=bagdt,selectors=all"
    )
    excluded, score = set(study.json("audit.json")["excluded"]), study.results["macro_f1"].mean()
    assert excluded - {label} == ({"family"} if name == "second_label" else set())
    assert {
        "second_label": 0.6 < score < 0.7,
        "honest_rate": score > 0.95,
        "space_before_quote": study.json("ingest.json")["rows_kept"] == 600,
    }[name]
