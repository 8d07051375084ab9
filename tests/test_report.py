import re
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from browser import open_page
from click.testing import CliRunner
from nbclient import NotebookClient
from sklearn.metrics import confusion_matrix, f1_score
from small_settings import SMALL

from floodwatch.commands import main
from floodwatch.config.defaults import default_parameters, merge
from floodwatch.engine.store import record_bytes
from floodwatch.ml.statistics import macro_f1_interval
from floodwatch.reporting.publication import settings_text
from floodwatch.reporting.recommendation import pareto_front

AWKWARD = {"normal": "normal", "flood": "</script><b>x", "scan": "=1+1"}


def advice(study, params, capsys):
    capsys.readouterr()
    study.run(params)
    return " ".join(capsys.readouterr().out.split())


def test_the_recommendation_keeps_to_limits_and_prefers_the_cheaper_of_equals(study, quick, capsys):
    quick += ",models=bagdt+tree,recommend.cheapest_in=bytes"
    said = advice(study, f"{quick},recommend.tolerance=0", capsys)
    scores = study.results.groupby("model")["validation_macro_f1"].mean()
    assert scores["bagdt"] > scores["tree"]
    assert re.search(
        r"Deploy bagdt\. .* \(95% interval 0\.\d+ to 0\.\d+\) .* runner-up, tree", said
    )
    assert re.search(
        "Deploy tree.*cannot tell from chance",
        advice(study, f"{quick},recommend.tolerance=0.2", capsys),
    )
    limited = advice(study, f"{quick},recommend.tolerance=0,recommend.max_bytes=4000", capsys)
    assert re.search("Deploy tree.*ruled out bagdt", limited)
    assert "No model fits all your limits" in advice(
        study, f"{quick},recommend.max_bytes=10", capsys
    )
    assert "No model is recommended" in advice(study, f"{quick},features.keep_leaks=true", capsys)
    # A stump is far cheaper and within any tolerance, but the tests can tell that it is worse.
    assert "Deploy bagdt" in advice(
        study, f"{quick},recommend.tolerance=1,model.tree.max_depth=1", capsys
    )


def test_the_recommendation_does_not_look_at_test_scores(study, quick, capsys):
    quick += ",models=bagdt+tree,recommend.tolerance=0"
    study.run(quick)
    for trial in study.store.artifacts_in("trials/bagdt"):
        record = {key: value for key, value in trial.record.items() if key != "checksum"}
        record["test"]["summary"]["macro_f1"] = 0.1
        Path(trial.path, "record.json").write_bytes(record_bytes(record))
    assert "Deploy bagdt" in advice(study, quick, capsys)
    assert study.results["macro_f1"].min() == 0.1


def test_pareto_front():
    columns = [
        "validation_macro_f1",
        "joules_per_million_rows",
        "model_bytes",
        "single_row_microseconds",
    ]
    rows = {
        "best": [0.9, 5, 5, 5],
        "small": [0.8, 5, 1, 5],
        "beaten": [0.8, 5, 5, 5],
        "thrifty": [0.7, 1, 9, 9],
    }
    figures = pd.DataFrame(rows, index=columns).T.assign(energy_source="estimated")
    assert pareto_front(figures) == ["best", "small", "thrifty"]
    assert pareto_front(figures.assign(energy_source=list("aaab"))) == ["best", "small"]


def test_the_interval_of_macro_f1_covers_the_truth():
    random, shares = (
        np.random.default_rng(0),
        np.array([[0.9, 0.08, 0.02], [0.2, 0.75, 0.05], [0.1, 0.2, 0.7]]),
    )
    support = np.array([500, 200, 60])
    truth = macro_f1_interval((shares * support[:, None]).round().astype(int), 1)[0]
    intervals = [macro_f1_interval(random.multinomial(support, shares), 200) for _ in range(100)]
    assert 88 <= sum(low <= truth <= high for _, low, high in intervals) < 100


def test_each_rows_split_and_probabilities_give_the_reported_scores(study, quick, flows):
    results = study.run(quick).results
    rows = pd.read_parquet(study.output("predictions/flows_category/tree.parquet"))
    assert rows["label"].tolist() == flows["verdict"][rows["line"] - 2].tolist()
    predicted = rows.filter(like="p(").idxmax(axis=1).str[2:-1]
    for fold in range(3):
        tested = rows[f"fold_{fold}"] == "test"
        score = f1_score(rows["class"][tested], predicted[tested], average="macro")
        assert score == pytest.approx(results["macro_f1"][fold])
    table = pd.read_csv(study.output("tables/flows_category/all_models.csv"))
    assert table["Macro-F1"][0] == pytest.approx(results["macro_f1"].mean())
    assert table["Macro-F1 (deviation)"][0] == pytest.approx(results["macro_f1"].std())
    assert confusion_matrix(rows["class"], predicted).sum() == 600


def test_the_saved_settings_and_commands_repeat_the_study(study, quick, tmp_path):
    study.run(f"{quick},model.tree.max_depth=4").run(
        f"{quick},model.tree.max_depth=4,balancers=smote,seeds=2", "gan_augment"
    )
    other = type(study)(tmp_path / "other")
    (other.folder / "conf/repeat").mkdir()
    shutil.copy(study.output("settings.yml"), other.folder / "conf/repeat/parameters.yml")
    commands = re.findall(
        r"--env repeat --pipeline=(\w+) --params ([\w=+,]+)",
        study.output("report.html").read_text("utf-8"),
    )
    for pipeline, params in commands:
        other.run(params, pipeline, "repeat")
    assert len(commands) == 2 and other.results["trial"].tolist() == study.results["trial"].tolist()


def test_a_password_in_a_url_is_not_saved():
    path = "https://me:secret@example.org/flows.csv?token=secret"
    text = settings_text(merge(default_parameters(), {"data": {"path": path}}))
    assert "secret" not in text and "https://example.org/flows.csv" in text


@pytest.fixture
def awkward_study(study, quick, flows):
    flows.assign(verdict=flows["verdict"].map(AWKWARD)).rename(columns={"rate": "a_b%"}).to_csv(
        "flows.csv", index=False
    )
    params = f"{quick},{SMALL},models=tree+logistic,selectors=all+pso,balancers=smote+gan,seeds=1"
    return study.run(f"{params},learning_curves.models=tree", "gan_augment")


def test_users_text_stays_text_in_tables(awkward_study):
    classes = next(awkward_study.output("tables").rglob("classes_*.csv"))
    assert set(pd.read_csv(classes)["Class"]) == {"normal", "</script><b>x", "'=1+1"}
    assert r"\textless{}/script\textgreater{}" in classes.with_suffix(".tex").read_text("utf-8")
    assert r"a\_b\% & feature" in awkward_study.output("tables/flows_category/roles.tex").read_text(
        "utf-8"
    )


def test_the_page_draws_in_a_browser_with_no_error_and_no_request(awkward_study, tmp_path):
    page, profile = awkward_study.output("report.html"), tmp_path / "profile"
    # A broken picture from elsewhere shows that the page would refuse, and log, any request.
    probe = tmp_path / "probe.html"
    probe.write_text(
        page.read_text("utf-8").replace("<h1>", '<img src="http://127.0.0.1:9/x"><h1>', 1), "utf-8"
    )

    assert "Content Security Policy" in open_page(probe.as_uri(), profile).stderr
    shown = open_page(f"{page.as_uri()}#all", profile)
    assert "CONSOLE" not in shown.stderr
    drawn = re.sub(r"<script.*?</script>", "", shown.stdout, flags=re.DOTALL)
    assert drawn.count('class="chart js-plotly-plot"') == drawn.count('class="chart') > 30
    assert re.search(
        r"<text [^>]*>&lt;/script&gt;&lt;b&gt;x</text>", drawn
    ) and "<b>x" not in re.sub('="[^"]*"', "", drawn)
    assert page.stat().st_size < 8e6


def test_plan_lists_the_trials_and_those_done_and_trains_nothing(study, quick, monkeypatch):
    quick = quick.replace("flows.csv", str(Path("flows.csv").resolve()))
    assert "not a study" in CliRunner().invoke(main, ["plan"]).output
    monkeypatch.chdir(study.folder)

    def plan(pipeline="ensemble"):
        options = [f"--pipeline={pipeline}", "--params", f"{quick},models=tree+bagdt"]
        return CliRunner().invoke(main, ["plan", *options]).output

    assert "6 trials, 0 of them done" in plan()
    assert not any(name.startswith("trials") for name in study.stored())
    study.run(quick)
    assert "6 trials, 3 of them done" in plan()
    assert "6 trials, 3 of them done" in plan("export")


def test_a_long_run_says_so_first(study, quick, capsys, monkeypatch):
    monkeypatch.setattr("floodwatch.kedro_ext.hooks._LONG_RUN_SECONDS", 0)
    study.run(quick)
    printed = capsys.readouterr().err
    assert printed.index("should take about") < printed.index("Selections:")


@pytest.mark.parametrize("name", ["explore_a_study", "plain_python"])
def test_notebooks_run(study, quick, name):
    notebook = nbformat.read(Path(__file__).parents[1] / f"notebooks/{name}.ipynb", 4)
    NotebookClient(notebook, timeout=600).execute(cwd=study.run(quick).folder)
    assert notebook.cells[-1].outputs
