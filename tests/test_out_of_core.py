"""Repeats, samples and the rows over the cap, against pandas with everything in memory."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import accuracy_score, f1_score

from floodwatch.ml.matrix import to_matrix
from floodwatch.ml.repeats import CHOSEN, REPEATED, RepeatFinder
from floodwatch.study.data.stored_rows import load_rows
from floodwatch.study.training.trials import load_model

pytestmark = pytest.mark.slow


def settled(folder, hashes, strata, memory):
    finder = RepeatFinder(folder, len(hashes), 3, memory)
    for piece in np.array_split(np.arange(len(hashes)), 37):
        finder.add(hashes[piece], strata[piece])
    finder.settle(threads=2)
    return finder


@pytest.mark.parametrize("memory", [float("inf"), 1e6])
def test_the_search_for_repeats_agrees_with_pandas_whatever_the_memory(tmp_path, memory):
    random = np.random.default_rng(0)
    hashes = random.choice(random.integers(0, 2**64, 15_000, np.uint64), 30_000)
    hashes[random.random(len(hashes)) < 0.3] = 7  # One row that would overfill its bucket.
    rows = pd.DataFrame({"hash": hashes, "stratum": random.integers(-1, 3, len(hashes))})
    finder = settled(tmp_path, hashes, rows["stratum"].to_numpy(), memory)
    assert len(list(tmp_path.iterdir())) == (1 if memory > 1e6 else 29)
    rows = rows[rows["stratum"] >= 0]
    distinct, table = rows.drop_duplicates(), pd.crosstab(rows["hash"], rows["stratum"])
    assert finder.distinct.tolist() == distinct["stratum"].value_counts().sort_index().tolist()
    assert finder.conflicts.to_json() == {
        "conflicting_rows": table[(table > 0).sum(axis=1) > 1].to_numpy().sum(),
        "accuracy_ceiling": pytest.approx(table.max(axis=1).sum() / len(rows)),
    }
    fates, _ = finder.choose(np.array([100, 100, 100]), np.ones(3, bool))
    lowest = distinct.sort_values("hash").groupby("stratum").head(100)
    assert np.flatnonzero(fates == CHOSEN).tolist() == sorted(lowest.index)
    assert np.flatnonzero(fates != REPEATED).tolist() == distinct.index.tolist()
    assert not list(tmp_path.iterdir())


def test_a_sample_is_fair_and_follows_its_seed(study, quick):
    rows = pd.DataFrame({"rate": np.random.default_rng(0).exponential(size=20_000).round(5)})
    rows.assign(size=rows.index % 7, verdict=rows.index % 2).to_csv("flows.csv", index=False)
    for seed in (0, 1):
        study.run(f"{quick},data.max_rows=4000,data.seed={seed},features.audit=false", "preprocess")
    first, second = (load_rows(table).to_pandas() for table in study.store.artifacts_in("tables"))
    assert len(first) == 4_000 and first["rate"].mean() == pytest.approx(1, abs=0.06)
    assert first["__line__"].mean() == pytest.approx(10_000, abs=400)
    assert first["__line__"].isin(second["__line__"]).mean() == pytest.approx(0.2, abs=0.03)


def test_the_rest_is_the_distinct_rows_that_have_no_twin_in_the_sample(study, quick, flows):
    rows = pd.concat([flows, flows[:100], flows[100:200].assign(verdict="scan")], ignore_index=True)
    rows.to_csv("flows.csv", index=False)
    result = study.run(
        f"{quick},data.max_rows=250,data.score_rest=true,split.method=holdout"
    ).results
    (trial,), features = study.store.artifacts_in("trials/tree"), list(flows.columns[:-1])
    sample = rows.iloc[load_rows(trial.linked("table"))["__line__"].to_numpy() - 2]
    twins = pd.MultiIndex.from_frame(rows[features]).isin(
        pd.MultiIndex.from_frame(sample[features])
    )
    rest, model = rows[~twins].drop_duplicates(), load_model(trial)
    predicted = np.array(model.classes)[model.labels(to_matrix(as_arrow(rest), model.columns))]
    assert result[["rest_rows", "rest_accuracy", "rest_macro_f1"]].iloc[
        0
    ].tolist() == pytest.approx(
        [
            len(rest),
            accuracy_score(rest["verdict"], predicted),
            f1_score(rest["verdict"], predicted, average="macro"),
        ]
    )
    assert "The rows over the cap" in study.output("report.html").read_text("utf-8")


def as_arrow(frame):
    return pa.table({name: frame[name].tolist() for name in frame})
