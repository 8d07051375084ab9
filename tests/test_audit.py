import numpy as np
import pandas as pd
import pytest

from benchmarks.leak_audit import audited
from floodwatch.inference.detector_folder import load_detector
from floodwatch.ml.leaks.audit import Sample, find_leaks
from floodwatch.ml.leaks.counters import neighbour_agreement
from floodwatch.study.training.trials import load_model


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


def test_planted_leaks_are_excluded_and_change_no_score(study, quick, flows):
    clean = study.run(quick).results
    plant(flows).to_csv("flows.csv", index=False)
    study.run(quick)
    audit = study.json("audit.json")
    assert set(audit["excluded"]) == {"verdict", "alpha", "beta", "gamma", "delta"}
    for name, reason in {
        "alpha": "counter",
        "beta": "clock",
        "gamma": "copy",
        "delta": "copy",
    }.items():
        assert reason in audit["excluded"][name]
    for trial in study.store.artifacts_in("trials/tree"):
        assert load_model(trial).columns == ("rate", "size", "jitter", "proto")
    # The counter made every row look distinct, and the repeats were still found.
    assert audit["tasks"]["category"]["rows_left_out"]["repeated"] == 90
    assert study.results["macro_f1"].tolist() == clean["macro_f1"].tolist()
    probe = audit["tasks"]["category"]["one_tree_macro_f1"]
    assert probe["with_leaks"] > 0.99 > probe["without_leaks"]


def test_a_declared_feature_is_kept_but_suspect(study, quick, flows):
    plant(flows).to_csv("flows.csv", index=False)
    audit = study.run(f"{quick},data.roles.beta=feature,data.roles.gamma=feature").json(
        "audit.json"
    )
    assert not {"beta", "gamma"} & set(audit["excluded"])
    assert "gamma" in audit["suspect"] and "jitter" not in audit["suspect"]


def test_a_column_that_only_predicts_well_is_kept_and_the_score_is_given_without_it(
    study, quick, flows
):
    level = pd.factorize(flows["verdict"])[0]
    flows.assign(rate=np.exp(flows["jitter"] / 5 + 2 * level)).to_csv("flows.csv", index=False)
    audit = study.run(quick).json("audit.json")
    assert list(audit["excluded"]) == ["verdict"] and list(audit["suspect"]) == ["rate"]
    assert study.results["macro_f1"].mean() > 0.95
    without = study.results["without_columns_macro_f1"].mean()
    assert f"Without the suspect column rate, its macro-F1 is {without:.3f}." in study.headline
    assert f"{without:.3f}" in study.run(quick, "report").headline
    dropped = study.run(f"{quick},data.roles.rate=identifier").results
    assert without == pytest.approx(dropped["macro_f1"].mean(), abs=0.04)


@pytest.mark.parametrize("spelling", ["text", "code"])
def test_a_finer_or_a_coarser_label_is_no_feature(study, quick, flows, spelling):
    family = flows["verdict"] + np.where(
        (flows["jitter"] > 0) & (flows["verdict"] != "normal"), "2", ""
    )
    table = flows.assign(family=family, attack=np.where(flows["verdict"] == "normal", "no", "yes"))
    if spelling == "code":
        table[["family", "attack"]] = table[["family", "attack"]].apply(
            lambda column: pd.factorize(column)[0]
        )
    table.to_csv("flows.csv", index=False)
    for label, others in (("verdict", {"family", "attack"}), ("attack", {"family", "verdict"})):
        audit = study.run(f"{quick},data.label={label}").json("audit.json")
        assert set(audit["excluded"]) == {label, *others}
        assert study.results["macro_f1"].max() < 0.98
        assert "data.roles.family=" in study.headline


def test_the_protocol_of_floods_is_no_label(study, quick, flows):
    protocol = flows["verdict"].map({"normal": "tcp", "flood": "udp", "scan": "tcp"})
    table = flows.assign(proto=protocol, number=np.where(protocol == "tcp", 6, 17))
    table.assign(verdict=table["verdict"].replace("normal", "syn")).to_csv("flows.csv", index=False)
    assert list(study.run(quick, "preprocess").json("audit.json")["excluded"]) == ["verdict"]


def test_whole_numbers_that_repeats_were_removed_from_are_no_counter(study, quick):
    random = np.random.default_rng(0)
    kind = random.integers(2, size=20_000)
    table = {"packets": random.integers(400, size=20_000) + 150 * kind, "verdict": kind}
    pd.DataFrame(table).to_csv("flows.csv", index=False)
    assert list(study.run(quick, "preprocess").json("audit.json")["excluded"]) == ["verdict"]


def test_a_clock_is_seen_whole_and_not_as_float32_sees_it(study, quick, flows):
    level = pd.factorize(flows["verdict"])[0]
    ticks = 2**38 + 3_000 * level + np.random.default_rng(0).integers(3_000, size=600)
    flows.assign(ticks=ticks, serial=2**37 + level * (flows["jitter"] > 0)).to_csv(
        "flows.csv", index=False
    )
    audit = study.run(quick, "preprocess").json("audit.json")
    assert "clock" in audit["excluded"]["ticks"] and "seventh digit" in audit["excluded"]["serial"]
    assert audit["constant"] == []
    assert audit["tasks"]["category"]["one_tree_macro_f1"]["each_leak_alone"]["ticks"] > 0.95


def test_folds_that_differ_on_a_column_say_so(study, quick, flows):
    # One row spoils this coarser label, so only the fold that tests that row finds it.
    group = np.where(flows["verdict"] == "scan", 3, 7)
    group[flows["verdict"].eq("flood").idxmax()] = 3
    flows.assign(group=group).to_csv("flows.csv", index=False)
    audit = study.run(quick, "export").json("audit.json")
    used = {
        trial.record["about"]["fold"]: "group" in load_model(trial).columns
        for trial in study.store.artifacts_in("trials/tree")
    }
    assert sum(used.values()) == 2 and "group" not in audit["excluded"]
    listed = audit["excluded_in_some_folds"]["group"]["used_in"]
    listed = {fold["fold"] for fold in listed if fold["split"] == "folds"}
    assert listed == {fold for fold in used if used[fold]}
    assert "1 of 3 folds found that it is a coarser label" in study.headline
    assert "Without the suspect column group, its macro-F1 is" in study.headline
    assert "group" not in load_detector(study.folder / "data/09_detector").model.columns


def test_planted_leaks_go_and_honest_columns_stay_in_random_tables():
    found = audited(range(200))
    assert found[found["leak"]]["excluded"].mean() >= 0.98
    assert found[~found["leak"]]["excluded"].mean() <= 0.01


def test_repeats_and_their_ceiling_are_counted(study, quick, flows):
    table = pd.concat([flows, flows[:50], flows[:30].assign(verdict="other")])
    table.to_csv("flows.csv", index=False)
    task = study.run(quick, "preprocess").json("audit.json")["tasks"]["category"]
    assert (task["rows_left_out"]["repeated"], task["conflicting_rows"]) == (50, 60)
    assert task["accuracy_ceiling"] == pytest.approx(600 / 630)
    assert task["with_repeats"]["accuracy_ceiling"] == pytest.approx(650 / 680)


LINES = np.arange(3000)


def find_leak(values, *labelings):
    return find_leaks(Sample({"x": values.astype(float)}, LINES, labelings)).get("x")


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
    assert find_leak(make(random), random.integers(3, size=3000))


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
        random.lognormal(3 * labels, 0.2),
        random.integers(100 * labels, 100 * labels + 100),
        random.integers(10 * labels, 10 * labels + 5),
    ):
        assert find_leak(values, labels, labels > 0) is None
    for order in (labels, random.permutation(labels)):
        assert find_leak(np.sort(random.lognormal(size=3000)), order) is None


def test_the_real_clock_is_found_and_no_real_measurement_is(study, real_data):
    table = pd.read_csv(real_data / "ciciot2023/edition2023_28features.csv.gz")
    table.sample(frac=1, random_state=0).set_axis(
        [f"c{index}" for index in range(29)], axis=1
    ).to_csv("renamed.csv", index=False)
    study.run("data.path=renamed.csv,data.label=c28,selectors=all,balancers=none", "preprocess")
    assert set(study.json("audit.json")["excluded"]) == {f"c{table.columns.get_loc('IAT')}", "c28"}
    later = pd.read_csv(real_data / "ciciot2023/edition2024_merged.csv")
    assert neighbour_agreement(later["IAT"].to_numpy(), pd.factorize(later["Label"])[0]) < 0.25


@pytest.mark.parametrize(
    ("path", "label", "leaks"),
    [
        ("netflow/botiot_reduced.csv.gz", "Label", {"Attack"}),
        ("netflow/NF-CSE-CIC-IDS2018-V2-sample.csv.gz", "Attack", {"Label"}),
        ("5g_nidd/5G_NIDD_1000.csv.gz", "Attack_Type", {"Offset"}),
        ("iotid20/iotid20_2000.csv.gz", "Target", set()),
        ("edge_iiotset/edge_iiotset_1000.csv.gz", "Attack_type", set()),
    ],
)
def test_real_tables_of_no_known_layout(study, real_data, path, label, leaks):
    study.run(
        f"data.path={real_data / path},data.label={label},data.layout=own,selectors=all",
        "preprocess",
    )
    audit, roles = study.json("audit.json"), study.json("ingest.json")["roles"]
    assert {name for name in audit["excluded"] if roles[name] in ("feature", "category")} == leaks
    assert audit["excluded_in_some_folds"] == {}


@pytest.mark.parametrize("name", ["UNSW_NB15_training-set.csv.gz", "raw49_noheader.csv"])
def test_the_ttls_of_unsw_nb15_are_known_leaks(study, real_data, name):
    study.run(f"data.path={real_data / 'unsw_nb15' / name},task=binary,selectors=all", "preprocess")
    assert {"sttl", "dttl", "ct_state_ttl"} <= set(study.json("audit.json")["excluded"])


def leaks_among(columns, labels, text=()):
    return set(find_leaks(Sample(columns, np.arange(len(labels)), [labels], text)))


@pytest.fixture
def labels():
    return np.random.default_rng(0).integers(6, size=3_000)


def test_a_label_in_text_is_found_though_some_rows_are_mislabelled(labels):
    random = np.random.default_rng(1)
    noisy = np.where(
        random.random(len(labels)) < 0.01, random.integers(6, size=len(labels)), labels
    )
    columns = {"copy": 1000.0 + noisy, "coarser": 1000.0 + noisy // 3}
    assert leaks_among(columns, labels, text=columns) == set(columns)


def test_codes_numbered_by_hundreds_are_a_finer_label(labels):
    kinds = np.random.default_rng(1).integers(1, 5, size=len(labels))
    assert leaks_among({"code": 100.0 * (labels + 1) + kinds}, labels) == {"code"}


def test_a_one_hot_label_goes_and_one_attack_s_flag_stays(labels):
    flags = {f"is_{label}": (labels == label).astype(float) for label in range(6)}
    assert leaks_among(flags, labels) == set(flags)
    assert leaks_among({"fin": flags["is_2"]}, labels) == set()


def test_a_smoothed_rate_and_a_paced_flood_are_measurements(labels):
    random = np.random.default_rng(1)
    bursts = pd.Series(random.exponential(100, len(labels)) * (random.random(len(labels)) < 0.05))
    paced = np.where(
        labels < 3, random.normal(5_000 * (labels + 1), 0.5), random.lognormal(4, 1, len(labels))
    )
    assert (
        leaks_among({"smoothed": bursts.ewm(alpha=0.1).mean().to_numpy(), "paced": paced}, labels)
        == set()
    )


@pytest.mark.parametrize("has_index", [True, False])
def test_5g_nidd_s_counters_go_with_its_index_column_or_their_names(study, real_data, has_index):
    table, counter = (
        pd.read_csv(real_data / "5g_nidd/5G_NIDD_1000.csv.gz"),
        "Tally" if has_index else "Seq",
    )
    kept = table if has_index else table.loc[:, "Seq":]
    kept.rename(columns={"Seq": counter}).to_csv("flows.csv", index=False)
    audit = study.run("data.path=flows.csv,data.label=Attack Type", "preprocess").json("audit.json")
    assert {counter, "Offset"} <= set(audit["excluded"])
