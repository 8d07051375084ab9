"""What the report concludes must follow from its own figures."""

import re
from itertools import product

import numpy as np
import pytest
from sklearn.metrics import f1_score
from statsmodels.stats.proportion import proportion_confint

from floodwatch.engine.store import Artifact, Store, save_arrays
from floodwatch.errors import UserError
from floodwatch.estimators import Balancer
from floodwatch.ml.statistics import beats_guessing, macro_f1_test
from floodwatch.reporting.sections.augmentation import verdicts
from floodwatch.study.training.trials import HITS_FILE, PREDICTIONS_FILE


def test_a_model_at_chance_is_not_deployed(study, quick, flows, capsys):
    study.run(quick, "export")
    flows.assign(verdict=np.resize(["normal", "flood", "scan"], 600)).to_csv(
        "flows.csv", index=False
    )
    capsys.readouterr()
    study.run(f"{quick},models=tree+bagdt", "__default__")
    assert "Deploy" not in study.headline
    assert re.match(
        r"Nothing is fit to deploy.*not clearly better than guessing and flags most benign rows",
        study.headline,
    )
    printed = capsys.readouterr().out
    assert "Detector:" not in printed and "is from an earlier run" in printed
    with pytest.raises(UserError, match="Nothing was exported"):
        study.run(quick, "export")
    study.run(f"{quick},export.model=tree", "export")
    assert "It is not recommended" in (study.folder / "data/09_detector/model_card.md").read_text(
        "utf-8"
    )


def test_guessing_seldom_passes_and_a_weak_model_does():
    random = np.random.default_rng(0)
    support = np.array([60, 25, 6])
    guesses = (random.multinomial(support, random.dirichlet(np.ones(3))) for _ in range(1_000))
    assert sum(map(beats_guessing, guesses)) <= 10
    assert not beats_guessing(np.array([[9_900, 0], [100, 0]]))
    assert beats_guessing(np.array([[650, 350], [350, 650]]))


def test_the_headline_the_tables_and_the_card_agree(study, quick):
    study.run(f"{quick},models=bagdt,model.bagdt.trees=9,seeds=4,split.method=holdout", "export")
    table = study.table("all_models").iloc[0]
    for figure, value in (
        (r"macro-F1 of", table["Macro-F1"]),
        ("flags", 100 * table["False alarms"]),
    ):
        found = re.search(rf"{figure} ([\d.]+).*?([\d.]+)%? to ([\d.]+)", study.headline)
        shown, low, high = map(float, found.groups())
        assert shown == pytest.approx(value, abs=0.0051 if figure == "flags" else 0.00051)
        assert low < shown < high
    classes = study.table("classes_bagdt")
    ends = classes["Recall, 95% interval"].str.split(" to ", expand=True).astype(float)
    assert classes["Recall"].between(ends[0], ends[1]).all()
    for recall, rows, expected in zip(
        classes["Recall"], classes["Rows"] / 4, ends.to_numpy(), strict=True
    ):
        assert proportion_confint(recall * rows, rows, method="wilson") == pytest.approx(
            expected, abs=0.001
        )
    folder = study.folder / "data/09_detector"
    size = (folder / "model.safetensors").stat().st_size
    assert table["Bytes"] == size and f"It takes {size / 1e3:.3g} kB" in study.headline
    card = (folder / "model_card.md").read_text("utf-8")
    score, alarms = re.search(r"\| Test \| \d+ \| ([\d.]+) \| [\d.%]+ \| ([\d.%]+)", card).groups()
    assert f"its false-alarm rate is {alarms}, and its macro-F1 {score}" in study.headline
    assert re.search(r"has a macro-F1 .*? of benign rows", study.headline)[0] in card


def test_the_row_test_of_macro_f1_is_the_exact_permutation_test():
    random = np.random.default_rng(3)
    truth = np.repeat([0, 1, 2], [5, 3, 2])
    first, second = np.where(
        random.random((2, 10)) < [[0.9], [0.3]], truth, random.integers(3, size=(2, 10))
    )

    def gap(swapped):
        answers = np.where(swapped, [second, first], [first, second])
        return np.subtract(*(f1_score(truth, answer, average="macro") for answer in answers))

    differ = np.flatnonzero(first != second)
    swaps = (
        np.isin(np.arange(10), differ[list(some)])
        for some in product([False, True], repeat=len(differ))
    )
    gaps = np.array([gap(swapped) for swapped in swaps])
    found = macro_f1_test(truth, first, second)
    assert found.statistic == pytest.approx(gaps[0])
    assert found.p_value == pytest.approx(np.mean(abs(gaps) >= abs(gaps[0]) - 1e-9), abs=0.02)


def test_a_gans_verdict_tests_the_score_that_it_speaks_of(tmp_path):
    store, truth = Store(str(tmp_path)), np.repeat([0, 1], [2_000, 20])
    for name, record in {
        "table": {},
        "fold": {"about": {"seed": 0}},
        "audit": {"fold": "fold"},
        "selection": {"audit": "audit"},
    }.items():
        Artifact(store, name).create(lambda _, record=record: record)

    def trial(balancer, false_alarms, found):
        answers = np.r_[np.arange(2_000) < false_alarms, np.arange(20) < found].astype(int)
        summary = {"summary": {"macro_f1": f1_score(truth, answers, average="macro")}}

        def build(folder):
            save_arrays(folder / PREDICTIONS_FILE, test=np.eye(2)[answers], test_truth=truth)
            save_arrays(folder / HITS_FILE, test=answers == truth)
            about = {"model": "mlp", "selector": "all", "balancer": balancer, "seed": 0}
            rows = {"test": 1, "training": 2}
            return {
                "about": about,
                "table": "table",
                "selection": "selection",
                "rows": rows,
                "test": summary,
                "validation": summary,
            }

        (artifact := Artifact(store, f"{balancer}{found}")).create(build)
        return [artifact]

    # Far less accurate, which McNemar's test sees, and ahead in macro-F1 by chance.
    ((_, verdict, _, gap, _),) = verdicts(
        {"copies": trial("copies", 0, 3), "gan": trial("gan", 40, 10)}
    )
    assert gap.value > 0 and verdict == "no difference"
    assert verdicts({"copies": trial("copies", 0, 3), "gan": trial("gan", 9, 20)})[0][1] == "helps"


def test_smote_makes_whole_counts(flows):
    synthetic, _ = Balancer("smote").fit_resample(flows.drop(columns="verdict"), flows["verdict"])
    synthetic = synthetic[len(flows) :]
    assert len(synthetic) > 200 and (synthetic["size"] % 1 == 0).all()
    assert (synthetic["jitter"] % 1 != 0).all() and not synthetic["size"].isin(flows["size"]).all()


def test_a_cut_in_time_says_what_it_costs_and_what_it_cannot_test(study, quick, flows):
    quick += ",split.method=time"
    timed = flows.assign(ts=1.7e9 + np.arange(600))
    timed.to_csv("flows.csv", index=False)
    assert "random split" not in study.run(quick).headline
    timed.assign(rate=timed["rate"] * np.where(timed.index < 420, 1, 30), size=0).to_csv(
        "flows.csv", index=False
    )
    row = study.run(quick).results.iloc[0]
    assert row["random_split_macro_f1"] > row["macro_f1"] + 0.1
    assert (
        f"lower than the {row['random_split_macro_f1']:.3f} that it scores on a random split"
        in study.headline
    )
    timed[(timed["verdict"] != "scan") | (timed.index > 390)].to_csv("flows.csv", index=False)
    assert "no training rows of scan" in study.run(quick).headline
    flows.sort_values("verdict").assign(ts=1.7e9 + np.arange(600)).to_csv("flows.csv", index=False)
    with pytest.raises(UserError, match=r"captured in turn.*time_per_label"):
        study.run(quick)
    assert study.run(f"{quick},split.method=time_per_label").results["macro_f1"][0] > 0.8
