"""Scores on real rows, against those of stock learners on the same files."""

import pytest

pytestmark = pytest.mark.slow

BAGDT = "models=bagdt,selectors=all,balancers=none,cores=2"


def test_ddos_types_without_and_with_the_leaks(study, real_data):
    params = (
        f"{BAGDT},task=ddos_types,data.path={real_data}/ciciot2023/edition2023_28features.csv.gz"
    )
    assert 0.93 <= study.run(params).results["macro_f1"].mean() <= 0.97
    assert set(study.json("audit.json")["excluded"]) == {"IAT", "Number", "label"}
    kept = study.run(f"{params},features.keep_leaks=true").results
    assert kept["leaks_kept"].all() and kept["accuracy"].mean() >= 0.995


@pytest.mark.parametrize(
    ("path", "distinct_rows", "stock_macro_f1"),
    [
        ("bot_iot/BoT_IoT_1000.csv.gz", 8_820, 0.941),
        ("ton_iot/ToN_IoT_2000.csv.gz", 10_248, 0.878),
        ("unsw_nb15/UNSW_NB15_training-set.csv.gz", 55_945, 0.530),
        ("cic_ids2017/ml79_all_days_sample.csv.gz", 10_941, 0.928),
    ],
)
def test_other_datasets(study, real_data, path, distinct_rows, stock_macro_f1):
    results = study.run(f"{BAGDT},data.path={real_data / path}").results
    assert results["test_rows"].sum() == distinct_rows
    assert stock_macro_f1 - 0.02 <= results["macro_f1"].mean() <= stock_macro_f1 + 0.07
    excluded = set(study.json("audit.json")["excluded"])
    for selection in study.store.artifacts_in("selections"):
        assert not excluded & set(selection.record["columns"])


def test_the_later_edition_loses_its_window_leak_or_says_what_remains(study, real_data):
    params = f"{BAGDT},models=tree,data.path={real_data}/ciciot2023/edition2024"
    study.run(f"{params}_merged.csv")
    assert {"Number", "Tot sum", "ack_count"} <= set(study.json("audit.json")["excluded"])
    assert "A leak remains" in study.output("report.html").read_text("utf-8")
    classes = study.run(f"{params}_per_attack,task=all").json("audit.json")["tasks"]["all"][
        "classes"
    ]
    assert classes["XSS"] == pytest.approx(3846 / 10, abs=2)
    assert "A leak remains" not in study.output("report.html").read_text("utf-8")


def test_a_compact_forest_holds_on_test_rows_when_a_class_is_rare(study, real_data):
    path = real_data / "ciciot2023/edition2023_28features.csv.gz"
    study.run(f"data.path={path},task=ddos_types,models=bagdt+compact_bagdt,selectors=all")
    means = study.results.groupby("model")[["macro_f1", "model_bytes"]].mean()
    full, compact = means.loc["bagdt"], means.loc["compact_bagdt"]
    assert compact["macro_f1"] > full["macro_f1"] - 0.01
    assert compact["model_bytes"] < min(32_000, full["model_bytes"] / 3)
