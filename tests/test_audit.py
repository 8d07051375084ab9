import numpy as np
import pandas as pd
import pytest

from floodwatch.features.leaks import find_leak, neighbour_agreement
from floodwatch.steps.trials import load_model


def plant(flows):
    """The flows, with some repeated, in a shuffled file with three leaks under harmless names."""
    random = np.random.default_rng(1)
    table = pd.concat([flows, flows[:90]], ignore_index=True)
    kind = pd.factorize(table["verdict"])[0]
    return table.assign(
        alpha=random.permutation(len(table)),
        beta=(1.6e9 + 5000 * kind + random.uniform(0, 4000, len(table))) / 20,
        gamma=np.array([7.5, 2.0, 40.0])[kind],
        delta=np.array(["x", "y", "z"])[kind],
    )


def test_planted_leaks_are_excluded_and_change_no_score(study, own, flows):
    clean = study.run(own).results
    plant(flows).to_csv("flows.csv", index=False)
    study.run(own)
    audit = study.json("audit.json")
    assert set(audit["excluded"]) == {"verdict", "alpha", "beta", "gamma", "delta"}
    for name, reason in {
        "alpha": "counter",
        "beta": "clock",
        "gamma": "copy",
        "delta": "copy",
    }.items():
        assert reason in audit["excluded"][name]
    for trial in study.store.shelved("trials/tree"):
        assert load_model(trial).columns == ("rate", "size", "jitter", "proto")
    # The counter made every row look distinct, and the repeats were still found.
    assert audit["tasks"]["category"]["rows_left_out"]["repeated"] == 90
    assert study.results["macro_f1"].tolist() == clean["macro_f1"].tolist()
    probe = audit["tasks"]["category"]["one_tree_macro_f1"]
    assert probe["with_leaks"] > 0.99 > probe["without_leaks"]


def test_a_declared_feature_is_kept_but_suspect(study, own, flows):
    plant(flows).to_csv("flows.csv", index=False)
    audit = study.run(f"{own},data.roles.beta=feature,data.roles.gamma=feature").json("audit.json")
    assert not {"beta", "gamma"} & set(audit["excluded"])
    assert "gamma" in audit["suspect"] and "jitter" not in audit["suspect"]


def test_with_two_classes_a_perfect_column_is_left_out_and_the_setting_named(study, own, flows):
    attack = flows["verdict"] != "normal"
    table = flows.assign(verdict=attack.astype(int), perfect=flows["jitter"] + 20 * attack)
    table.to_csv("flows.csv", index=False)
    assert study.run(own).json("audit.json")["doubtful"] == ["perfect"]
    page = study.output("report.html").read_text("utf-8")
    assert page.index("data.roles.perfect=feature") < page.index("All models")
    assert study.results["false_positive_rate"].notna().all()  # 0 was taken for benign.


def test_repeats_and_their_ceiling_are_counted(study, own, flows):
    table = pd.concat([flows, flows[:50], flows[:30].assign(verdict="other")])
    table.to_csv("flows.csv", index=False)
    task = study.run(own, "preprocess").json("audit.json")["tasks"]["category"]
    assert (task["rows_left_out"]["repeated"], task["conflicting_rows"]) == (50, 60)
    assert task["accuracy_ceiling"] == pytest.approx(600 / 630)
    assert task["with_repeats"]["accuracy_ceiling"] == pytest.approx(650 / 680)


LINES = np.arange(3000)


@pytest.mark.parametrize(
    "make",
    [
        lambda r: r.permutation(3000) * 0.001 + 17,
        lambda r: r.permutation(30_000)[:3000],  # A tenth of a larger table.
        lambda r: LINES % 500,  # It starts again in each file.
        lambda r: np.cumsum(r.exponential(size=3000)) / 7,
    ],
)
def test_counters_and_clocks_that_tell_nothing_of_the_label(make):
    random = np.random.default_rng(0)
    assert find_leak(make(random).astype(float), LINES, [random.integers(3, size=3000)], True)


@pytest.mark.parametrize("seed", range(5))
def test_honest_columns_pass(seed):
    random = np.random.default_rng(seed)
    labels = np.sort(random.choice(3, 3000, p=[0.95, 0.04, 0.01]))
    for values in (
        random.normal(2 * labels),
        random.integers(0, 2**32, 3000),
        random.integers(0, 65_536, 3000),
        random.poisson(3 + labels),
        random.random(3000) < 0.002,
        random.random(3000).round(4),
    ):
        assert find_leak(values.astype(float), LINES, [labels, labels > 0], True) is None
    assert (
        find_leak(np.sort(random.lognormal(size=3000)), LINES, [random.permutation(labels)], True)
        is None
    )


def test_the_real_clock_is_found_and_no_real_measurement_is(study, real_data):
    table = pd.read_csv(real_data / "ciciot2023/edition2023_28features.csv.gz")
    table.set_axis([f"c{index}" for index in range(29)], axis=1).to_csv("renamed.csv", index=False)
    study.run("data.path=renamed.csv,data.label=c28,selectors=all,balancers=none", "preprocess")
    assert set(study.json("audit.json")["excluded"]) == {f"c{table.columns.get_loc('IAT')}", "c28"}
    later = pd.read_csv(real_data / "ciciot2023/edition2024_merged.csv")
    assert neighbour_agreement(later["IAT"].to_numpy(), pd.factorize(later["Label"])[0]) < 0.25
