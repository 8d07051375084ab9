"""Hold the folds fixed, change the test rows, and all that was fitted must stay the same."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from small_settings import SMALL

from floodwatch.config.model_registry import MODELS
from floodwatch.engine.fingerprint import checksums_in
from floodwatch.engine.store import Artifact, record_bytes
from floodwatch.ml.balancing.registry import BALANCERS
from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.selection.registry import SELECTORS
from floodwatch.ml.splits import TEST, VALIDATION
from floodwatch.study.data.folds import PARTS_FILE, rows_of
from floodwatch.study.data.stored_rows import load_rows
from floodwatch.study.training.trials import PREDICTIONS_FILE


def spoil_rows(study, part):
    """Rewrite the stored table's rows of one part, and remove all that was built from the fold."""
    (fold,) = study.store.artifacts_in("folds")
    table, is_spoilt = fold.linked("table"), fold.arrays(PARTS_FILE)["parts"] == part
    rows = pq.read_table(f"{table.path}/rows.parquet")
    frame = rows.to_pandas()
    frame.loc[is_spoilt, ["rate", "size", "jitter"]] *= -1000
    frame.loc[is_spoilt, "proto"] = "sctp"
    frame.loc[is_spoilt, "flat"] = np.arange(is_spoilt.sum())
    for name in ("__target__", "__label__"):
        frame.loc[is_spoilt, name] = (frame.loc[is_spoilt, name] + 1) % 3
    pq.write_table(
        pa.table({name: frame[name].to_numpy() for name in frame}, rows.schema),
        f"{table.path}/rows.parquet",
    )
    # Or the store would take the change for damage.
    record = table.record | {"checksums": checksums_in(Path(table.path))}
    del record["checksum"], record["checksums"]["record.json"]
    Path(table.path, "record.json").write_bytes(record_bytes(record))
    for name in study.stored():
        if name.partition("/")[0] not in (
            "surveys",
            "readings",
            "profiles",
            "parts",
            "datasets",
            "tables",
            "folds",
        ):
            Artifact(study.store, name).remove()


def all_that_was_fitted(study):
    found = {}
    for trial in (
        Artifact(study.store, name) for name in study.stored() if name.startswith("trials")
    ):
        selection, balance = trial.linked("selection"), trial.linked("balance")
        audit = selection.linked("audit").record
        found[trial.name] = (
            [audit[key] for key in ("inputs", "excluded", "constant", "suspect", "probe")],
            [selection.record[key] for key in ("columns", "pca", "details")],
            (balance.record["class_weights"], balance.read("made.safetensors")),
            "generators" in balance.record
            and balance.linked("generators").read("generators.safetensors"),
            trial.read("model.safetensors"),
            trial.arrays(PREDICTIONS_FILE)["validation"].tobytes(),
        )
    return found


def before_and_after(study, flows, quick, choices):
    gaps = flows["rate"].mask(np.arange(600) % 9 == 0)
    flows.assign(flat=1.0, rate=gaps).to_csv("flows.csv", index=False)
    outcomes = []
    for spoil in (False, True):
        if spoil:
            spoil_rows(study, TEST)
        for choice in choices:
            study.run(
                f"{quick},{SMALL},split.method=holdout,seeds=1,model.tree.scaler=standard,{choice}",
                "__default__",
            )
        outcomes.append((all_that_was_fitted(study), study.results["accuracy"].max()))
    assert outcomes[1][1] < 0.7 < outcomes[0][1], "the test rows were not changed"
    return outcomes[0][0], outcomes[1][0]


def test_nothing_fitted_depends_on_test_rows(study, flows, quick):
    selectors = [name for name in SELECTORS if name != "paper19"]  # That one is a fixed list.
    kinds = {"models": MODELS, "balancers": BALANCERS, "selectors": selectors}
    before, after = before_and_after(
        study, flows, quick, [f"{k}={'+'.join(v)}" for k, v in kinds.items()]
    )
    assert len(before) == len(MODELS) + len(BALANCERS) + len(selectors) - 2
    assert before == after


def test_no_model_is_tuned_on_the_rows_on_which_models_are_compared(study, flows, quick):
    flows.assign(flat=1.0).to_csv("flows.csv", index=False)
    tuned = "+".join(name for name, entry in MODELS.items() if entry.is_tuned)
    params = f"{quick},{SMALL},split.method=holdout,seeds=1,models=tree+{tuned}"
    params += ",search.space.model.tree.max_depth=1+2+3+30"

    def shown():
        results = study.run(params, "gan_augment").results
        trials = (Artifact(study.store, name) for name in results["trial"])
        return results["validation_macro_f1"], [trial.read("model.safetensors") for trial in trials]

    scores, models = shown()
    spoil_rows(study, VALIDATION)
    spoilt_scores, same_models = shown()
    assert spoilt_scores.max() < 0.7 < scores.max()
    assert same_models == models


def test_that_test_fails_if_a_scaler_is_fitted_on_all_rows(study, flows, quick, monkeypatch):
    def fit_on_all_rows(rows, *settings):
        (table,) = study.store.artifacts_in("tables")
        return fit_encoder(rows_of(load_rows(table), rows.columns), *settings)

    monkeypatch.setattr("floodwatch.ml.models.training.fit_encoder", fit_on_all_rows)
    before, after = before_and_after(study, flows, quick, ["models=tree"])
    assert before.keys() == after.keys()
    assert before != after


@pytest.mark.parametrize("keep_leaks", [False, True])
def test_no_test_row_has_a_twin_in_training(study, real_data, keep_leaks):
    path = real_data / "ton_iot/ToN_IoT_2000.csv.gz"
    study.run(f"data.path={path},features.keep_leaks={keep_leaks},selectors=all", "preprocess")
    for fold in study.store.artifacts_in("folds"):
        table = fold.linked("table")
        rows = load_rows(table).to_pandas()[table.record["grouped_by"]]
        is_test = fold.arrays(PARTS_FILE)["parts"] == TEST
        assert not {"src_port", "ts", "src_ip"} & set(rows)
        assert rows[is_test].merge(rows[~is_test]).empty
