"""A GAN as a balancer: train a generator for each rare class, then draw valid rows from it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from floodwatch.ml.balancing.gans.codec import RankCodec
from floodwatch.ml.balancing.gans.members import Member, members_of
from floodwatch.ml.balancing.gans.training import Stack, Trained, train_members
from floodwatch.ml.balancing.interface import Balanced, Imbalanced
from floodwatch.ml.balancing.simple import copies_of
from floodwatch.ml.balancing.validity import Rules
from floodwatch.ml.models.networks.device import choose_device, computing_on

_LEAST_DRAWN, _DRAWN_AT_ONCE = 2_000, 4_096
_MOST_MEMBERS = {
    "cpu": 12,
    "cuda": 128,
}  # In one stack; more would outgrow the cache or the memory.


def grow_with_gan(task: Imbalanced, settings: Any) -> Balanced:
    (trained,) = train_generators([task], settings, "auto", torch.get_num_threads())
    return generate(task, settings, trained)


def train_generators(
    tasks: Iterable[Imbalanced], settings: Any, device_name: str, threads: int
) -> list[list[Trained]]:
    """Train each task's generators. Those of the same shape are trained together."""
    device = choose_device(device_name)
    members: list[list[Member]] = []
    alike: dict[tuple[int, int], list[Member]] = {}
    for task in tasks:  # One at a time, as a task holds all its fold's rows and a member few.
        members.append(members_of(task, settings, Rules.of(task.rows)))
        for member in members[-1]:
            alike.setdefault((member.rows.shape[1], task.class_count), []).append(member)
    trained = {}
    for (_, class_count), group in alike.items():
        for start in range(0, len(group), _MOST_MEMBERS[device.type]):
            stack = group[start : start + _MOST_MEMBERS[device.type]]
            results = train_members(stack, class_count, settings, device, threads)
            for member, result in zip(stack, results, strict=True):
                result.details.update(classes=list(member.codecs), graph=member.graph)
                trained[id(member)] = result
    return [[trained[id(member)] for member in fitted] for fitted in members]


def generate(task: Imbalanced, settings: Any, trained: Sequence[Trained]) -> Balanced:
    """Generate the rare classes' rows. A class with no generator or too few valid rows gets copies."""
    rules, wanted = Rules.of(task.rows), task.wanted
    synthetic = copies_of(task.rows, wanted, task.seed)
    values, copied = synthetic.values.copy(), wanted.copy()
    with computing_on(torch.device("cpu"), 1, task.seed), torch.no_grad():
        for member, fitted in zip(members_of(task, settings, rules), trained, strict=True):
            stack = Stack([member], task.class_count, settings, torch.device("cpu"))
            stack.gan.load_state_dict(
                {name: torch.tensor(array) for name, array in fitted.weights.items()}
            )
            stack.gan.eval()
            for target in member.codecs:
                rows = _draw(stack, member, target, int(wanted[target]), settings, rules)
                values[np.flatnonzero(synthetic.targets == target)[: len(rows)]] = rows
                copied[target] -= len(rows)
    return Balanced(replace(synthetic, values=values), details={"copied_rows": copied.tolist()})


def _draw(
    stack: Stack, member: Member, target: int, count: int, settings: Any, rules: Rules
) -> np.ndarray:
    """Draw rows from a generator, and drop the share that the critic finds least real."""
    places = torch.as_tensor(np.flatnonzero(member.targets == target))
    drawn = places[
        torch.randint(len(places), (max(_LEAST_DRAWN, int(1.2 * count / settings.keep_share)),))
    ]
    pieces = []
    for batch in map(stack.batch, drawn.split(_DRAWN_AT_ONCE)):
        rows = stack.gan.generate(stack.gan.noise(batch), batch)
        pieces.append((rows.numpy(), stack.gan.score(rows, batch).numpy()))
    encoded, scores = (
        np.concatenate([piece[0] for piece in part]) for part in zip(*pieces, strict=True)
    )
    encoded, codec = (
        encoded[scores >= np.quantile(scores, 1 - settings.keep_share)],
        member.codecs[target],
    )
    if not isinstance(codec, RankCodec):
        return codec.decode(encoded)[:count]
    values = rules.mended(codec.decode_by_rank(encoded))
    return values[~rules.broken_by(values)][:count]
