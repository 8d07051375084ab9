"""ONNX and C, run against the Python model."""

import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from test_contracts import CLASSES, awkward_rows, settings_of

from floodwatch.commands import main
from floodwatch.config.model_registry import MODELS
from floodwatch.export import checked
from floodwatch.export.c_model import FLAGS, CModel, find_compiler
from floodwatch.export.c_source import is_dense, to_c
from floodwatch.export.checked import checked_exports
from floodwatch.export.onnx_graph import to_onnx
from floodwatch.inference.categories import category_code
from floodwatch.inference.detector_folder import verdicts
from floodwatch.inference.model import Model
from floodwatch.inference.onnx_model import OnnxModel, with_threshold
from floodwatch.ml.encoding import fit_encoder
from floodwatch.ml.models.training import Recipe, train_model

TREES = ("bagdt", "compact_bagdt", "tree", "adaboost", "rusboost", "boosted_trees")
NETWORKS = ("dnn", "mlp", "logistic", "cnn", "cnn_tcn", "transformer")
SCALERS = ("log", "minmax", "standard", "log_standard", "quantile")


def trained(name, noisy=True, **changes):
    rows = awkward_rows(0)
    if noisy:  # Equal rows of different classes give leaves of several votes, and ties.
        rows = rows.take(np.arange(900) % len(rows))
        rows.targets[-300:] = np.random.default_rng(0).choice([0, 2, 3], 300)
    recipe = Recipe(MODELS[name], replace(settings_of("model", name), **changes), 16, 0)
    return train_model(recipe, rows, awkward_rows(1), CLASSES)[0]


def hard_rows(model):
    """Gaps, huge rates, new categories, and values on and beside a forest's thresholds."""
    random = np.random.default_rng(0)
    values = np.tile(awkward_rows(2).values, (16, 1))
    odd = random.random(values.shape) < 0.05
    values[odd] = random.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 0, -0.0, 1e-42], odd.sum())
    if hasattr(model.predictor, "trees"):
        trees = model.predictor.trees
        columns = model.encoder.source[
            (trees.tests[trees.tests > 0] - 1) // 2 % model.encoder.width
        ]
        picked = random.integers(len(columns), size=6_000)
        on = trees.thresholds[picked]
        with np.errstate(over="ignore"):
            beside = np.nextafter(on, np.float32(np.inf))
        values[np.arange(6_000), columns[picked]] = np.where(np.arange(6_000) % 2, on, beside)
    return values


def check(model, rows, least):
    content, expected = to_onnx(model), model.labels(rows)
    onnx.checker.check_model(content)
    assert len(set(expected)) > 1
    assert (OnnxModel(content).labels(rows) == expected).mean() >= least
    wanted = model.probabilities(rows)
    np.testing.assert_allclose(OnnxModel(content).probabilities(rows), wanted, atol=1e-4)
    if least == 1 or is_dense(model):
        built = CModel(to_c(model), find_compiler())
        assert (built.labels(rows) == expected).mean() >= least
        for row, shares in zip(rows[:300], wanted, strict=False):
            found = np.empty(len(shares), np.float32)
            built.library.floodwatch_probabilities(row.ctypes, found.ctypes)
            np.testing.assert_allclose(found, shares, atol=1e-4)


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("noisy", [False, True])
def test_trees_agree_on_every_row(name, noisy):
    model = trained(name, noisy)
    check(model, hard_rows(model), 1)


@pytest.mark.parametrize("scaler", SCALERS)
def test_preprocessing_is_inside(scaler):
    model = trained("bagdt", scaler=scaler)
    check(model, hard_rows(model), 1)


def test_pca_is_inside():
    rows = awkward_rows(0)
    encoder = fit_encoder(rows, "log_standard", 16, pca=0.95)
    projected = rows.of(encoder.transform(rows.values), rows.targets)
    recipe = Recipe(MODELS["bagdt"], settings_of("model", "bagdt"), 16, 0)
    inner = train_model(recipe, projected, projected, CLASSES)[0]
    model = replace(inner, encoder=encoder, columns=rows.columns)
    check(model, hard_rows(model), 1)


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_agree(name):
    model = trained(name)
    check(model, hard_rows(model), 0.9999)


@pytest.mark.parametrize("name", ["bagdt", "adaboost", "boosted_trees", "mlp"])
def test_every_export_applies_the_threshold(name):
    model = trained(name)
    rows = hard_rows(model)
    for benign in (0, 2):
        threshold = (
            np.quantile(1 - model.probabilities(rows)[:, benign], 0.8).clip(0.5, 0.99) + 1e-4
        )
        expected, _ = verdicts(model.probabilities(rows), benign, threshold)
        assert (expected != model.labels(rows)).mean() > 0.02
        graph = with_threshold(to_onnx(model, benign), threshold)
        built = CModel(to_c(model, benign, threshold), find_compiler())
        for export in (OnnxModel(graph), built):
            assert (export.labels(rows) == expected).mean() >= (0.9999 if name == "mlp" else 1)


def test_no_root_of_an_onnx_tree_has_one_index_for_both_children():
    """ONNX Runtime 1.22 and 1.23 would give such a tree the leaf of its root's index."""
    for name in TREES:
        node = next(n for n in onnx.load_from_string(to_onnx(trained(name))).graph.node if n.domain)
        lists = {attribute.name: np.array(attribute.ints) for attribute in node.attribute}
        roots = lists["tree_roots"]
        assert (lists["nodes_truenodeids"][roots] != lists["nodes_falsenodeids"][roots]).all()


def test_every_way_to_run_a_detector_gives_one_answer(study, quick, flows, tmp_path):
    flows.assign(rate=flows["rate"].sample(frac=1, random_state=0).to_numpy()).to_csv(
        "flows.csv", index=False
    )
    study.run(f"{quick},models=bagdt,export.model=bagdt", "export")
    folder = study.folder / "data/09_detector"
    new = flows.assign(size=flows["size"] + 90, jitter=-flows["jitter"])
    new.to_csv("new.csv", index=False)
    detected = CliRunner().invoke(main, ["detect", "new.csv", "--model", str(folder)])
    labels = [row["label"] for row in csv.DictReader(detected.stdout.splitlines())]
    subprocess.run([find_compiler(), *FLAGS, "example.c", "model.c", "-lm"], cwd=folder, check=True)
    table = new.to_csv(index=False)
    assert subprocess.check_output([folder / "a.out"], input=table, text=True).split() == labels
    graph = OnnxModel((folder / "model.onnx").read_bytes())
    rows = new.assign(proto=new["proto"].map(category_code))[list(graph.columns)].to_numpy()
    assert [graph.classes[at] for at in graph.labels(rows)] == labels
    likeliest = np.array(graph.classes)[graph.probabilities(rows).argmax(axis=1)]
    assert (likeliest != labels).mean() > 0.05


def written(files, folder):
    for name, content in files.items():
        (folder / name).write_bytes(content)


def test_users_text_stays_text(tmp_path):
    labels = ('"; exit(1); "', "x", "back\\slash */ ??/", "%s é 洪水1", "#include <x>")
    model = replace(trained("tree"), classes=labels)
    assert OnnxModel(to_onnx(model)).classes == labels
    written(to_c(model), tmp_path)
    subprocess.run(
        [find_compiler(), *FLAGS, "example.c", "model.c", "-lm"], cwd=tmp_path, check=True
    )
    rows = awkward_rows(2).values
    rows[:, 4] = np.nan
    text = "\n".join([",".join("abcdef"), *(",".join(row) for row in rows.astype(str))])
    run = subprocess.run([tmp_path / "a.out"], input=text, capture_output=True, encoding="utf-8")
    assert run.stdout.splitlines() == [labels[at] for at in model.labels(rows)]


@pytest.mark.parametrize("name", ["compact_bagdt", "boosted_trees", "dnn"])
def test_it_builds_for_a_cortex_m4_and_allocates_nothing(name, tmp_path):
    written(to_c(trained(name)), tmp_path)
    command = [
        "arm-none-eabi-gcc",
        "-mcpu=cortex-m4",
        "-mthumb",
        *FLAGS,
        "-pedantic",
        "-c",
        "model.c",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    symbols = subprocess.check_output(["arm-none-eabi-nm", "model.o"], cwd=tmp_path, text=True)
    kinds = [line.split()[-2:] for line in symbols.splitlines()]
    called = {name for kind, name in kinds if kind == "U" and not name.startswith("__")}
    assert called <= {"memcpy", "memset", "strlen", "expf", "log1p", "copysign", "fabs"}
    assert {kind.lower() for kind, _ in kinds} <= {"t", "r", "u"}  # Nothing writable.


def test_what_is_kept_and_what_the_card_says(monkeypatch):
    model, rows = trained("tree"), awkward_rows(2).values
    unchecked = checked.checked_exports(model, rows, None, 0, 0.5)
    assert "model.c" in unchecked.files and "unchecked" in unchecked.notes[1]
    assert "642 of 642" in unchecked.notes[0]
    other = to_onnx(trained("tree", max_depth=1))
    monkeypatch.setattr(checked, "to_onnx", lambda *_: other)
    wrong = checked.checked_exports(model, rows, find_compiler(), 0, 0.5)
    assert "model.onnx" not in wrong.files and "not kept" in wrong.notes[0]
    refused = checked.checked_exports(trained("subspace_knn"), rows, None, 0, 0.5)
    assert not refused.files and "training rows" in refused.notes[0]


def test_a_network_is_exported_and_detects_without_pytorch(study, quick, flows, tmp_path):
    study.run(quick.replace("models=tree", "models=mlp,export.model=mlp"), pipeline="export")
    folder = study.folder / "data/09_detector"
    command = [sys.executable, "-X", "importtime", "-m", "floodwatch", "detect", "flows.csv"]
    run = subprocess.run([*command, "--model", folder], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "onnxruntime" in loaded and "torch" not in loaded
    labels = [row["label"] for row in csv.DictReader(run.stdout.splitlines())]
    assert (labels == flows["verdict"]).mean() > 0.7
    # The C example reads the same table, text column and all.
    assert "proto" in json.loads((folder / "detector.json").read_bytes())["categories"]
    subprocess.run([find_compiler(), *FLAGS, "example.c", "model.c", "-lm"], cwd=folder, check=True)
    table = flows.assign(proto=flows["proto"].str.upper()).to_csv(index=False)
    printed = subprocess.check_output([folder / "a.out"], input=table, text=True).split()
    model = OnnxModel((folder / "model.onnx").read_bytes())
    rows = flows.assign(proto=flows["proto"].map(category_code))[list(model.columns)].to_numpy()
    assert printed == [model.classes[at] for at in model.labels(rows)]


def test_a_predictor_of_a_new_kind_has_no_onnx_or_c_and_says_so():
    exports = checked_exports(
        Model(("a",), ("x", "y"), None, object()), np.zeros((1, 1)), None, 0, 0.5
    )
    assert exports.files == {} and "no ONNX or C" in exports.notes[0]
