"""Train any module that maps rows to logits: schedules, early stopping, best weights, resuming."""

import math
import time
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from floodwatch.config.methods import NetworkTraining
from floodwatch.ml.models.interface import Training
from floodwatch.ml.models.networks.batches import Batches
from floodwatch.ml.models.networks.checkpoint import Checkpoint
from floodwatch.ml.models.networks.device import fused, has_bfloat16, repeatable
from floodwatch.ml.models.networks.layers import Convolution
from floodwatch.ml.models.networks.optimiser import Adam
from floodwatch.ml.sampling import stratified_sample
from floodwatch.ml.scores import macro_f1
from floodwatch.progress import progress_bar

Epoch = dict[str, float]
_LEAST_BATCH, _LEAST_BATCHES = 16, 25
_WATCHED_ROWS, _WATCHED_AT_ONCE = 50_000, {"cpu": 512, "cuda": 8_192}
_WARM_UP_SHARE = 0.05
# The paper names these two rules, and gives no values.
_DECAY_PER_EPOCH, _PLATEAU_EPOCHS, _PLATEAU_FACTOR = 0.99, 3, 0.5


class DivergedError(ArithmeticError):
    pass


class Trainer:
    def __init__(
        self, module: nn.Module, training: Training, settings: NetworkTraining, device: torch.device
    ) -> None:
        self._module, self._training, self._settings, self._device = (
            module.to(device),
            training,
            settings,
            device,
        )
        # A small table gets smaller batches, or its epochs would be too few steps to learn from.
        rows = len(training.values)
        size = min(settings.batch, max(_LEAST_BATCH, rows // _LEAST_BATCHES), rows)
        self._batches = Batches(training.values, training.targets, size, device)
        self._epochs = settings.epochs
        if settings.max_steps:
            self._epochs = min(self._epochs, math.ceil(settings.max_steps / self._batches.count))
        self._optimiser = Adam(module.parameters(), settings.rate, l2=settings.l2)
        weights = training.class_weights
        self._weights = (
            None if weights is None else torch.tensor(weights, dtype=torch.float32, device=device)
        )
        self._loss, self._hits = torch.zeros((), device=device), torch.zeros(size, device=device)
        self._bfloat16 = settings.bfloat16 and has_bfloat16(device)
        watched = stratified_sample(training.tuning_targets, _WATCHED_ROWS, training.seed)
        self._watched = torch.as_tensor(training.tuning_values[watched]).to(device)
        self._truth = training.tuning_targets[watched]
        # Only sequences have enough elementwise work to gain from fusing.
        has_sequences = any(isinstance(layer, Convolution) for layer in module.modules())
        self._forward = (
            fused(module, device, self._epochs * self._batches.count) if has_sequences else module
        )
        # Weakly, as a cycle would hold the rows and the weights until the collector next ran.
        step = weakref.WeakMethod(self._step)
        self._run_step = repeatable(lambda: step()(), device)  # type: ignore[misc]

    def train(self) -> dict[str, Any]:
        """Leaves the module with its best weights, and returns what happened."""
        weights = self._module.state_dict()
        best = {name: weight.clone() for name, weight in weights.items()}
        checkpoint = Checkpoint(
            self._training.checkpoint, weights=weights, best=best, adam=self._optimiser.state()
        )
        history: list[Epoch] = checkpoint.restore() or []
        resumed = len(history)
        with progress_bar(
            "Training",
            self._epochs * self._batches.count,
            "step",
            initial=resumed * self._batches.count,
        ) as bar:
            while len(history) < self._epochs and not self._is_stale(history):
                started = time.perf_counter()
                epoch = self.run_epoch(history, bar.update) | self._validate()
                history.append(epoch | {"seconds": time.perf_counter() - started})
                if not math.isfinite(epoch["loss"] + epoch["validation_loss"]):
                    raise DivergedError(
                        f"the loss became NaN or infinite in epoch {len(history)}. "
                        "Lower the rate, or scale the columns."
                    )
                if self._best_epoch(history) == len(history):
                    for name, tensor in weights.items():
                        best[name].copy_(tensor)
                checkpoint.save_if_due(history)
                bar.set_postfix_str(
                    f"validation macro-F1 {epoch['validation_macro_f1']:.3f}", refresh=False
                )
        self._module.load_state_dict(best)
        return {
            "epochs": len(history),
            "best_epoch": self._best_epoch(history),
            "resumed_epochs": resumed,
            "device": self._device.type,
            "history": {name: [epoch[name] for epoch in history] for name in history[0]},
        }

    def run_epoch(self, history: list[Epoch], advance: Any = int) -> Epoch:
        # Seeded by its number, so that a resumed training goes on as an unbroken one would.
        torch.manual_seed(self._training.seed * 100_003 + len(history) + 1)
        self._module.train()
        self._loss.zero_()
        self._hits.zero_()
        rates, last = self._rates(history), None
        for index in self._batches:
            if rates[index] != last:
                self._optimiser.rate.fill_(last := rates[index])
            self._run_step()
            advance(1)
        count = self._batches.count
        return {
            "loss": float(self._loss) / count,
            "accuracy": float(self._hits.mean()) / count,
            "rate": rates[-1],
        }

    def _step(self) -> None:
        values, targets = self._batches.take()
        with torch.autocast(self._device.type, torch.bfloat16, self._bfloat16, cache_enabled=False):
            logits = self._forward(values)
        loss = functional.cross_entropy(logits.float(), targets, self._weights)
        self._optimiser.minimise(loss)
        self._loss += loss.detach()
        self._hits += logits.argmax(dim=1) == targets

    def _rates(self, history: list[Epoch]) -> list[float]:
        """The rate at each step of the next epoch."""
        count, top = self._batches.count, self._settings.rate
        if self._settings.schedule == "cosine":
            done = (len(history) + (np.arange(count) // 8 * 8 + 1) / count) / self._epochs
            return (
                top * np.minimum(done / _WARM_UP_SHARE, 1) * (1 + np.cos(np.pi * done)) / 2
            ).tolist()
        if not history:
            return [top] * count
        waited = len(history) - 1 - int(np.argmin([epoch["validation_loss"] for epoch in history]))
        on_plateau = waited > 0 and waited % _PLATEAU_EPOCHS == 0
        return [
            history[-1]["rate"] * _DECAY_PER_EPOCH * (_PLATEAU_FACTOR if on_plateau else 1)
        ] * count

    @torch.no_grad()
    def _validate(self) -> Epoch:
        self._module.eval()
        chunks = self._watched.split(_WATCHED_AT_ONCE[self._device.type])
        logits: Tensor = torch.cat([self._module(chunk) for chunk in chunks])
        truth, predicted = (
            torch.as_tensor(self._truth).long().to(self._device),
            logits.argmax(dim=1).cpu().numpy(),
        )
        return {
            "validation_loss": float(functional.cross_entropy(logits, truth, self._weights)),
            "validation_accuracy": float((predicted == self._truth).mean()),
            "validation_macro_f1": macro_f1(self._truth, predicted, self._training.class_count),
        }

    def _best_epoch(self, history: list[Epoch]) -> int:
        """The number of the best epoch, from 1. Loss settles a tie in macro-F1."""
        by_score = self._settings.watch == "macro_f1"
        merits = [
            (epoch["validation_macro_f1"] * by_score, -epoch["validation_loss"])
            for epoch in history
        ]
        return merits.index(max(merits)) + 1

    def _is_stale(self, history: list[Epoch]) -> bool:
        return bool(history) and len(history) - self._best_epoch(history) >= self._settings.patience
