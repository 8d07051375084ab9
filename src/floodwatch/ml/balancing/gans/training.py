"""The GANs' training loop. It trains a stack of members at once, each with its own early stopping."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from floodwatch.ml.balancing.gans.graph import NONE
from floodwatch.ml.balancing.gans.members import TABLE_ROWS, Member
from floodwatch.ml.balancing.gans.networks import KINDS, Batch, Gan
from floodwatch.ml.models.networks.device import computing_on, repeatable
from floodwatch.ml.models.networks.optimiser import Adam
from floodwatch.ml.models.networks.trainer import DivergedError
from floodwatch.progress import progress_bar

_WATCHED_ROWS = 512


@dataclass(frozen=True)
class Trained:
    weights: dict[str, np.ndarray]  # Of a stack of one.
    details: dict[str, Any]


class Stack:
    """Members' tables on the device, and the GAN that is sized for them."""

    def __init__(
        self, members: Sequence[Member], class_count: int, settings: Any, device: torch.device
    ) -> None:
        self.rows, self.targets, self.neighbours = (
            torch.as_tensor(np.stack([getattr(member, part) for member in members])).to(device)
            for part in ("rows", "targets", "neighbours")
        )
        seeds = [torch.Generator().manual_seed(member.seed) for member in members]
        self.gan: Gan = KINDS[settings.kind](seeds, self.rows.shape[2], class_count, settings).to(
            device
        )

    def batch(self, indices: Tensor) -> Batch:
        near = self.neighbours[:, indices]
        spread = near.clamp(min=0).flatten(1)[..., None].expand(-1, -1, self.rows.shape[2])
        neighbours = self.rows.gather(1, spread).view(*near.shape, self.rows.shape[2])
        return Batch(self.rows[:, indices], self.targets[:, indices], neighbours, near != NONE)

    def random_batch(self, size: int) -> Batch:
        return self.batch(torch.randint(TABLE_ROWS, (size,), device=self.rows.device))


def train_members(
    members: Sequence[Member], class_count: int, settings: Any, device: torch.device, threads: int
) -> list[Trained]:
    with computing_on(device, threads, seed=0):
        return _Loop(Stack(members, class_count, settings, device), settings, device).run()


class _Loop:
    def __init__(self, stack: Stack, settings: Any, device: torch.device) -> None:
        self._stack, self._gan, self._settings, self._device = stack, stack.gan, settings, device
        betas = (settings.momentum, settings.variance_momentum)
        self._generator = Adam(stack.gan.generator.parameters(), settings.rate, betas)
        self._critic = Adam(stack.gan.critic.parameters(), settings.rate, betas)
        self._weights = [parameter.detach() for parameter in stack.gan.parameters()]
        # A GAN's weights circle around good ones, so their running mean makes the better rows.
        self._mean, self._best = ([weight.clone() for weight in self._weights] for _ in range(2))
        self._losses: dict[str, Tensor] = {}
        self._history: dict[str, list[list[float]]] = {}
        self._least = np.full(stack.gan.members, np.inf)
        self._best_epoch, self._last_epoch = (np.zeros(stack.gan.members, int) for _ in range(2))

    def run(self) -> list[Trained]:
        stages, epoch = self._gan.stages(), 0
        total = sum(stage.epochs for stage in stages)
        with progress_bar(self._settings.kind, total, "epoch") as bar:
            for number, stage in enumerate(stages):
                step = repeatable(self._step, self._device)
                for own_epoch in range(1, stage.epochs + 1):
                    self._gan.enter(number, min(1, own_epoch / (stage.fading_epochs + 1)))
                    self._run_epoch(step, epoch / total)
                    epoch += 1
                    bar.update()
                    grown = number == len(stages) - 1 and own_epoch > stage.fading_epochs
                    if grown and self._all_are_stale(epoch):
                        break
        if not np.isfinite(self._least).all():
            raise DivergedError("the GAN's rows became NaN or infinite. Lower its rate.")
        return [self._trained(member) for member in range(self._gan.members)]

    def _run_epoch(self, step: Any, done: float) -> None:
        decay = (1 + math.cos(math.pi * done)) / 2 if self._settings.cosine else 1
        for optimiser in (self._generator, self._critic):
            optimiser.rate.fill_(self._settings.rate * decay)
        for _ in range(self._settings.steps_per_epoch):
            step()
        for name, loss in self._losses.items():
            self._history.setdefault(name, []).append(
                (loss / self._settings.steps_per_epoch).tolist()
            )
            loss.zero_()

    def _step(self) -> None:
        for _ in range(self._gan.critic_steps):
            batch = self._stack.random_batch(self._settings.batch)
            losses = self._gan.critic_losses(batch)
            self._critic.minimise(torch.stack(list(losses.values())).sum())
        generator_losses = self._gan.generator_losses(batch)
        self._generator.minimise(torch.stack(list(generator_losses.values())).sum())
        torch._foreach_lerp_(self._mean, self._weights, 1 - self._settings.averaging)
        for name, loss in (losses | generator_losses).items():
            if name not in self._losses:
                self._losses[name] = torch.zeros_like(loss)
            self._losses[name] += loss.detach()

    @torch.no_grad()
    def _all_are_stale(self, epoch: int) -> bool:
        """Keep each member's best weights so far, and return whether all have stopped improving."""
        live = [weight.clone() for weight in self._weights]
        torch._foreach_copy_(self._weights, self._mean)
        batch = self._stack.batch(
            torch.arange(0, TABLE_ROWS, TABLE_ROWS // _WATCHED_ROWS + 1, device=self._device)
        )
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            torch.manual_seed(
                1
            )  # The same noise each time, so that epochs differ by their weights alone.
            synthetic = self._gan.generate(self._gan.noise(batch), batch)
        torch._foreach_copy_(self._weights, live)
        distance = _energy_distance(synthetic, batch.rows).cpu().numpy()
        running = (self._best_epoch == 0) | (epoch - self._best_epoch <= self._settings.patience)
        better = running & (distance < self._least)
        self._least[better], self._best_epoch[better], self._last_epoch[running] = (
            distance[better],
            epoch,
            epoch,
        )
        chosen = torch.as_tensor(np.flatnonzero(better), device=self._device)
        for best, mean in zip(self._best, self._mean, strict=True):
            best[chosen] = mean[chosen]
        return bool((epoch - self._best_epoch >= self._settings.patience).all())

    def _trained(self, member: int) -> Trained:
        names = (name for name, _ in self._gan.named_parameters())
        weights = {
            name: best[member : member + 1].cpu().numpy()
            for name, best in zip(names, self._best, strict=True)
        }
        epochs = int(self._last_epoch[member])
        return Trained(
            weights,
            {
                "epochs": epochs,
                "best_epoch": int(self._best_epoch[member]),
                "parameter_count": sum(weight.size for weight in weights.values()),
                "losses": {
                    name: [
                        round(epoch[member], 5) if math.isfinite(epoch[member]) else None
                        for epoch in history[:epochs]
                    ]
                    for name, history in self._history.items()
                },
            },
        )


def _energy_distance(synthetic: Tensor, real: Tensor) -> Tensor:
    """The energy distance between two sets of rows, which is 0 if they have one distribution."""

    def mean_distance(first: Tensor, second: Tensor) -> Tensor:
        return torch.cdist(first, second).mean(dim=(1, 2))

    return (
        2 * mean_distance(synthetic, real)
        - mean_distance(synthetic, synthetic)
        - mean_distance(real, real)
    )
