import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.datasets import make_classification
from torch import nn

from floodwatch.config.defaults import default_section
from floodwatch.ml.models.interface import Training
from floodwatch.ml.models.networks import batches, checkpoint, device, trainer
from floodwatch.ml.models.networks.architectures import EncoderBlock
from floodwatch.ml.models.networks.layers import Bins, Convolution, Dropout, bin_edges
from floodwatch.ml.models.networks.learners import learn_dense, learn_transformer, new_network
from floodwatch.ml.models.networks.optimiser import Adam

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(params=DEVICES)
def training(request):
    values, targets = make_classification(
        1200, 8, n_informative=5, n_classes=3, class_sep=2, random_state=0
    )
    values = values.astype(np.float32)
    return Training(
        values[:900], targets[:900], None, values[900:], targets[900:], 3, 0, 1, request.param
    )


def small(**changes):
    return default_section(
        "model.dnn", **{"layers": [32], "epochs": 6, "bins": 4, "rate": 0.02} | changes
    )


@pytest.mark.parametrize(
    ("inputs", "dilation", "causal"), [(1, 1, False), (5, 1, False), (5, 4, True)]
)
def test_convolution_is_pytorchs(inputs, dilation, causal):
    layer, values = Convolution(inputs, 7, dilation, causal), torch.randn(4, 11, inputs)
    padded = nn.functional.pad(values.transpose(1, 2), (2 * dilation, 0) if causal else (1, 1))
    torch.testing.assert_close(layer(values), nn.Conv1d.forward(layer, padded).transpose(1, 2))


@pytest.mark.parametrize("rate", [0, 1e-9])  # The second takes the path that has dropout.
def test_the_encoder_block_is_pytorchs(rate):
    ours, stock = (
        EncoderBlock(16, 4, 32, rate),
        nn.TransformerEncoderLayer(16, 4, 32, 0, batch_first=True),
    )
    for mine, theirs in zip(ours.parameters(), stock.parameters(), strict=True):
        theirs.data = mine.data.normal_(0, 0.3)
    values = torch.randn(3, 9, 16)
    torch.testing.assert_close(ours(values), stock(values))


def test_dropout_keeps_the_mean_and_draws_new_masks():
    layer, ones = Dropout(0.3), torch.ones(128, 26, 64)
    first, second = layer(ones), layer(ones)
    assert (first == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.09, abs=0.01)
    assert Dropout(0.3, whole_channels=True)(ones).std(dim=1).max() < 1e-6
    assert layer.eval()(ones) is ones


def test_bins():
    edges = bin_edges(np.array([[0, 0, 7], [1, 0, 7], [3, 1, 7]], np.float32), 2)
    layer = Bins([len(column_edges) - 1 for column_edges in edges])
    layer.place(edges)
    assert layer(torch.tensor([[2.0, 1, 7], [-5, 0, 7]])).tolist() == [[1, 0.5, 1, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize("where", DEVICES)
def test_adam_is_pytorchs(where):
    ours, stock = nn.Linear(300, 200, device=where), nn.Linear(300, 200, device=where)
    stock.load_state_dict(ours.state_dict())
    mine, theirs = (
        Adam(ours.parameters(), 0.01, l2=0.1),
        torch.optim.Adam(stock.parameters(), 0.01, weight_decay=0.1),
    )
    for values in torch.randn(5, 8, 300, device=where):
        mine.minimise(ours(values).square().mean())
        theirs.zero_grad()
        stock(values).square().mean().backward()
        theirs.step()
    torch.testing.assert_close(ours.weight, stock.weight, atol=1e-3, rtol=0)


def test_the_papers_networks_have_its_sizes(training):
    def size(name, kind):
        network = new_network(training, default_section(f"model.{name}", "paper_deep"), kind)
        network.module.eval()
        return network.size()

    weights = 8 * 256 + 2 * 256 * 256 + 256 * 3
    assert size("dnn", "Dense") == {
        "parameter_count": weights + 3 * 256 + 3,
        "operation_count": 2 * weights,
    }
    assert size("cnn", "Cnn")["operation_count"] == 2 * (8 * 3 * (128 + 128 * 256) + 256 * 3)
    per_position = 3 * 64 + 4 * 64 * 64 + 2 * 8 * 64 + 2 * 64 * 256
    assert size("transformer", "Transformer")["operation_count"] == 2 * (8 * per_position + 64 * 3)


def test_it_stops_early_and_keeps_the_best_weights(training):
    noisy = replace(training, targets=np.random.default_rng(0).permutation(training.targets))
    learned = learn_dense(noisy, small(epochs=100, patience=5, watch="loss", schedule="plateau"))
    history = learned.details["history"]
    assert learned.details["epochs"] == learned.details["best_epoch"] + 5 < 100
    probabilities = learned.predictor.probabilities(training.tuning_values)
    loss = -np.log(probabilities[np.arange(300), training.tuning_targets]).mean()
    assert loss == pytest.approx(min(history["validation_loss"]), abs=1e-3)
    assert history["rate"][-1] < history["rate"][0] / 2


def test_a_killed_training_resumes_to_the_same_weights(training, tmp_path, monkeypatch):
    unbroken = learn_dense(training, small()).predictor.to_stored()[0]
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN", 0)
    training, run_epoch = (
        replace(training, checkpoint=tmp_path / "checkpoint"),
        trainer.Trainer.run_epoch,
    )

    def dies_in_the_fourth(self, history, advance):
        if len(history) == 3:
            raise KeyboardInterrupt
        return run_epoch(self, history, advance)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer.Trainer, "run_epoch", dies_in_the_fourth)
        learn_dense(training, small())
    resumed = learn_dense(training, small())
    assert (resumed.details["resumed_epochs"], resumed.details["epochs"]) == (3, 6)
    np.testing.assert_equal(resumed.predictor.to_stored()[0], unbroken)


def test_streamed_rows_train_as_resident_ones_do(training, monkeypatch):
    resident = learn_dense(training, small()).predictor.to_stored()[0]
    monkeypatch.setattr(batches, "_BUFFER_BYTES", 5_000)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (0, 0))
    np.testing.assert_equal(learn_dense(training, small()).predictor.to_stored()[0], resident)


def test_bfloat16_keeps_the_score(training, monkeypatch):
    monkeypatch.setattr(trainer, "has_bfloat16", lambda _: True)
    scores = [
        learn_transformer(
            training, default_section("model.transformer", epochs=3, dropout=0.1, bfloat16=flag)
        )
        for flag in (False, True)
    ]
    full, half = (score.details["history"]["validation_loss"][-1] for score in scores)
    assert full != half == pytest.approx(full, abs=0.1)


def test_training_leaves_pytorch_as_it_was(training):
    before = torch.get_rng_state(), torch.get_num_threads()
    learn_dense(training, small(epochs=1)).predictor.labels(training.values, threads=2)
    assert torch.equal(torch.get_rng_state(), before[0]) and torch.get_num_threads() == before[1]
    assert np.float32(1e-40) * np.float32(2) > 0


@pytest.mark.parametrize("where", DEVICES[-1:])
def test_a_step_that_cannot_be_captured_runs_as_it_is(where, monkeypatch, caplog):
    if where == "cpu":  # There, making a graph fails by itself.
        monkeypatch.setattr(device._Graphed, "_warm_up", lambda self: self._step())
    monkeypatch.setattr(device.log, "handlers", [caplog.handler])
    total, seen = torch.zeros((), device=where), []
    step = device._Graphed(
        lambda: seen.append((total.add_(1) + torch.rand_like(total)).floor().item())
    )
    for _ in range(6):
        step()
    assert seen == [1, 2, 3, 4, 5, 6] and "no CUDA graph" in caplog.text


def test_a_trainer_is_freed_without_the_garbage_collector(training):
    network = new_network(training, small(), "Dense")
    gc.disable()
    try:
        finished = trainer.Trainer(network.module, training, small(), torch.device(training.device))
        finished.train()
        reference = weakref.ref(finished)
        del finished
        assert reference() is None
    finally:
        gc.enable()


def test_a_damaged_checkpoint_is_passed_over(training, tmp_path):
    (tmp_path / "state").write_bytes(b"cut sho")
    learned = learn_dense(replace(training, checkpoint=tmp_path / "state"), small())
    assert learned.details["resumed_epochs"] == 0
