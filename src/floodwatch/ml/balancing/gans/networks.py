"""The five GANs. Each is a generator, a critic and two losses, for a stack of members."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from floodwatch.ml.balancing.gans.stacked import (
    Embedding,
    GraphAttention,
    LeakyReLU,
    Linear,
    Seeds,
    hidden_layers,
)


class Batch(NamedTuple):
    """Real rows, and what a generator may be told about each. The first axis is the member."""

    rows: Tensor
    targets: Tensor
    neighbours: Tensor
    linked: Tensor


@dataclass(frozen=True)
class Stage:
    epochs: int
    fading_epochs: int = 0  # The first of them, in which a new layer fades in.


class Gan(nn.Module):
    """The plain GAN, and what the others share. Losses are per member, by part."""

    critic_steps = 1

    def __init__(self, seeds: Seeds, columns: int, classes: int, settings: Any) -> None:
        super().__init__()
        self.members, self.columns, self.settings = len(seeds), columns, settings
        self.generator, self.critic = nn.ModuleDict(), nn.ModuleDict()
        self._build(seeds, classes)

    def _build(self, seeds: Seeds, classes: int) -> None:
        self._build_plain(seeds, self.settings.noise, self.columns)

    def _build_plain(self, seeds: Seeds, generator_inputs: int, critic_inputs: int) -> None:
        generator_widths, critic_widths = (
            [generator_inputs, *self.settings.generator],
            [critic_inputs, *self.settings.critic],
        )
        self.generator.update(
            {
                "body": hidden_layers(seeds, generator_widths),
                "head": Linear(seeds, generator_widths[-1], self.columns),
            }
        )
        body = hidden_layers(seeds, critic_widths, self.settings.dropout)
        self.critic.update({"body": body, "head": Linear(seeds, critic_widths[-1], 1)})

    def stages(self) -> list[Stage]:
        return [Stage(self.settings.epochs)]

    def enter(self, stage: int, faded_in: float) -> None:
        """Called before each epoch."""

    def noise(self, batch: Batch) -> Tensor:
        shape = batch.rows.shape[1], self.settings.noise
        return torch.randn(shape, device=batch.rows.device).expand(self.members, *shape)

    def generate(self, noise: Tensor, batch: Batch) -> Tensor:
        return self._bounded(self.generator["head"](self.generator["body"](noise)))

    def _bounded(self, rows: Tensor) -> Tensor:
        return rows.tanh() if self.settings.space == "pca" else rows

    def features(self, rows: Tensor, batch: Batch) -> Tensor:
        return self.critic["body"](rows)

    def score(self, rows: Tensor, batch: Batch) -> Tensor:
        """How real each row looks, as (members, rows)."""
        return self.critic["head"](self.features(rows, batch))[..., 0]

    def real(self, batch: Batch) -> Tensor:
        return batch.rows

    def _scores(self, generated: Tensor, batch: Batch) -> tuple[Tensor, ...]:
        """The critic's scores of the real rows and of the generated ones, in one pass."""
        twice = Batch(*(torch.cat([part, part], dim=1) for part in batch))
        return self.score(
            self._blurred(torch.cat([self.real(batch), generated], dim=1)), twice
        ).chunk(2, dim=1)

    def _blurred(self, rows: Tensor) -> Tensor:
        """Add noise to the critic's input, so that it cannot memorise a few real rows."""
        blur = self.settings.blur
        return rows + blur * torch.randn(rows.shape[1:], device=rows.device) if blur else rows

    def critic_losses(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            generated = self.generate(self.noise(batch), batch)
        real, fake = self._scores(generated, batch)
        return {"critic": (functional.softplus(-real) + functional.softplus(fake)).mean(dim=1)}

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        generated = self._blurred(self.generate(self.noise(batch), batch))
        return {"generator": functional.softplus(-self.score(generated, batch)).mean(dim=1)}


class WassersteinGan(Gan):
    """A residual generator with learnable noise, against a critic whose gradient is penalised."""

    def _build(self, seeds: Seeds, classes: int) -> None:
        self.critic_steps, (first, *others) = self.settings.critic_steps, self.settings.generator
        critic_widths = [self.columns, *self.settings.critic]
        self.generator.update({"first": Linear(seeds, self.settings.noise, first)})
        self.generator["blocks"] = nn.ModuleList(_Residual(seeds, first, width) for width in others)
        self.generator["head"] = Linear(seeds, first, self.columns)
        body = hidden_layers(seeds, critic_widths, self.settings.dropout, norm=True)
        self.critic.update({"body": body, "head": Linear(seeds, critic_widths[-1], 1)})

    def generate(self, noise: Tensor, batch: Batch) -> Tensor:
        hidden = functional.leaky_relu(self.generator["first"](noise), 0.2)
        for block in self.generator["blocks"].children():
            hidden = block(hidden)
        return self._bounded(self.generator["head"](hidden))

    def critic_losses(self, batch: Batch) -> dict[str, Tensor]:
        with torch.no_grad():
            generated = self.generate(self.noise(batch), batch)
        real, fake = self._scores(generated, batch)
        share = torch.rand(generated.shape[1], 1, device=generated.device)
        between = self._blurred(torch.lerp(batch.rows, generated, share)).requires_grad_()
        (slope,) = torch.autograd.grad(self.score(between, batch).sum(), between, create_graph=True)
        penalty = (slope.norm(dim=2) - 1).square().mean(dim=1)
        return {
            "critic": (fake - real).mean(dim=1),
            "gradient penalty": self.settings.penalty * penalty,
        }

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        noise = self.noise(batch)
        generated = self.generate(noise, batch)
        features = self.features(self._blurred(generated), batch)
        with torch.no_grad():
            real = self.features(self._blurred(batch.rows), batch)
        moved = (generated - generated.roll(1, dims=1)).norm(dim=2) / (
            (noise - noise.roll(1, dims=1)).norm(dim=2) + 1e-8
        )
        mismatch = (features.mean(dim=1) - real.mean(dim=1)).square() + (
            features.var(dim=1) - real.var(dim=1)
        ).square()
        return {
            "generator": -self.critic["head"](features).mean(dim=(1, 2)),
            "diversity": -self.settings.diversity * moved.mean(dim=1),
            "feature matching": self.settings.feature_matching * mismatch.sum(dim=1),
        }


class _Residual(nn.Module):
    def __init__(self, seeds: Seeds, width: int, inner: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Linear(seeds, width, inner), LeakyReLU(), Linear(seeds, inner, width)
        )
        self.noise_scale = nn.Parameter(torch.full((len(seeds), 1, width), 0.01))

    def forward(self, hidden: Tensor) -> Tensor:
        return (
            hidden
            + self.body(hidden)
            + self.noise_scale * torch.randn(hidden.shape[1:], device=hidden.device)
        )


class ProgressiveGan(Gan):
    """It first learns rows averaged down to a few columns. Each stage fades in a layer and more columns."""

    faded_in: Tensor

    def _build(self, seeds: Seeds, classes: int) -> None:
        self.widths = [*sorted({w for w in self.settings.widths if w < self.columns}), self.columns]
        generator_widths, critic_widths = (
            [self.settings.noise, *self.settings.generator],
            self.settings.critic,
        )
        self.generator.update(
            {
                "body": hidden_layers(seeds, generator_widths),
                "grown": nn.ModuleList(
                    hidden_layers(seeds, [generator_widths[-1]] * 2) for _ in self.widths[1:]
                ),
                "heads": nn.ModuleList(
                    Linear(seeds, generator_widths[-1], width) for width in self.widths
                ),
            }
        )
        self.critic.update(
            {
                "entries": nn.ModuleList(
                    hidden_layers(seeds, [width, critic_widths[0]]) for width in self.widths
                ),
                "grown": nn.ModuleList(
                    hidden_layers(seeds, [critic_widths[0]] * 2) for _ in self.widths[1:]
                ),
                "body": hidden_layers(seeds, critic_widths, self.settings.dropout),
                "head": Linear(seeds, critic_widths[-1], 1),
            }
        )
        self.stage = len(self.widths) - 1
        self.register_buffer("faded_in", torch.ones(()), persistent=False)

    def stages(self) -> list[Stage]:
        """The last stage runs for `epochs`, and each before it for `stage_epochs`."""
        stable = [*[self.settings.stage_epochs] * (len(self.widths) - 1), self.settings.epochs]
        fading = [0, *[self.settings.fade_epochs] * (len(self.widths) - 1)]
        return [Stage(epochs + fade, fade) for epochs, fade in zip(stable, fading, strict=True)]

    def enter(self, stage: int, faded_in: float) -> None:
        self.stage = stage
        self.faded_in.fill_(faded_in)

    def real(self, batch: Batch) -> Tensor:
        rows = _resized(batch.rows, self.widths[self.stage])
        return (
            self._blended(_resized(rows, self.widths[self.stage - 1]), rows) if self.stage else rows
        )

    def generate(self, noise: Tensor, batch: Batch) -> Tensor:
        generator: Any = self.generator
        hidden = before = generator["body"](noise)
        for layer in generator["grown"][: self.stage]:
            before, hidden = hidden, hidden + layer(hidden)
        rows = self._bounded(generator["heads"][self.stage](hidden))
        return (
            self._blended(self._bounded(generator["heads"][self.stage - 1](before)), rows)
            if self.stage
            else rows
        )

    def features(self, rows: Tensor, batch: Batch) -> Tensor:
        critic: Any = self.critic
        hidden = critic["entries"][self.stage](rows)
        for stage in range(self.stage, 0, -1):
            hidden = hidden + critic["grown"][stage - 1](hidden)
            if stage == self.stage:
                coarse = critic["entries"][stage - 1](_resized(rows, self.widths[stage - 1]))
                hidden = torch.lerp(coarse, hidden, self.faded_in)
        return critic["body"](hidden)

    def _blended(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return torch.lerp(_resized(coarse, fine.shape[2]), fine, self.faded_in)


def _resized(rows: Tensor, width: int) -> Tensor:
    """Neighbouring columns averaged into fewer, or repeated into more."""
    if rows.shape[2] == width:
        return rows
    return rows @ functional.adaptive_avg_pool1d(
        torch.eye(rows.shape[2], device=rows.device), width
    )


class ConditionalGan(Gan):
    """One model for all the rare classes: both networks are told the class."""

    def _build(self, seeds: Seeds, classes: int) -> None:
        width = self.settings.embedding
        self._build_plain(seeds, self.settings.noise + width, self.columns + width)
        self.generator["classes"], self.critic["classes"] = (
            Embedding(seeds, classes, width) for _ in range(2)
        )

    def generate(self, noise: Tensor, batch: Batch) -> Tensor:
        return super().generate(
            torch.cat([noise, self.generator["classes"](batch.targets)], dim=2), batch
        )

    def features(self, rows: Tensor, batch: Batch) -> Tensor:
        return super().features(
            torch.cat([rows, self.critic["classes"](batch.targets)], dim=2), batch
        )


class GraphGan(Gan):
    """It makes a flow for a place in the traffic graph: both networks attend to the real flows there."""

    def _build(self, seeds: Seeds, classes: int) -> None:
        self._build_plain(seeds, self.settings.noise, self.columns)
        for network, width in (
            (self.generator, self.settings.generator[-1]),
            (self.critic, self.settings.critic[-1]),
        ):
            layers = (
                GraphAttention(seeds, width, self.columns, self.settings.heads) for _ in range(2)
            )
            network["attention"] = nn.ModuleList(layers)

    def generate(self, noise: Tensor, batch: Batch) -> Tensor:
        return self._bounded(self.generator["head"](self._attended(self.generator, noise, batch)))

    def features(self, rows: Tensor, batch: Batch) -> Tensor:
        return self._attended(self.critic, rows, batch)

    def _attended(self, network: nn.ModuleDict, inputs: Tensor, batch: Batch) -> Tensor:
        nodes = network["body"](inputs)
        for layer in network["attention"].children():
            nodes = layer(nodes, batch.neighbours, batch.linked)
        return nodes


KINDS: dict[str, type[Gan]] = {
    "gan": Gan,
    "wgan_gp": WassersteinGan,
    "pgan": ProgressiveGan,
    "cgan": ConditionalGan,
    "graphgan": GraphGan,
}
