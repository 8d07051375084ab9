"""Labelled windows from many short scenes, each a new network with at most one attack."""

import numpy as np

from floodwatch.simulation.catalogue import Attack, dataset_classes
from floodwatch.simulation.devices import DEVICES, housekeeping
from floodwatch.simulation.wire import Span, join
from floodwatch.traffic.columns import LINK_WINDOW as WINDOW
from floodwatch.traffic.link_features import link_windows

BENIGN = "BenignTraffic"
_BENIGN_SHARE = 3
_SCENE_PACKETS = 1_200
# Windows of one scene are alike, and would flatter a random split, so each scene gives few.
_WINDOWS_PER_SCENE = 3
_LEAST_ATTACK_SHARE = 0.2


def simulate_scene(random: np.random.Generator, attack: Attack | None) -> np.ndarray:
    """A scene's packets in time order. The attack's are marked in the field `attack`."""
    draw = Span(random, 0)
    present = [DEVICES[index] for index in random.integers(len(DEVICES), size=draw.pick(1, 2, 3))]
    senders = [(make, draw.between(low, high)) for make, low, high in present]
    senders.append((housekeeping, draw.between(1, 40)))
    if attack and attack.dataset_class:
        senders.append((attack.make, draw.between(*attack.dataset_class.rates)))
    span = Span(random, _SCENE_PACKETS / sum(rate for _, rate in senders))
    parts = [make(span, rate) for make, rate in senders]
    if attack:
        parts[-1]["attack"] = 1
    packets = join(*parts)
    return packets[packets["time"] < span.seconds]


def simulate_windows(rows: int, seed: int) -> tuple[np.ndarray, list[str]]:
    """About `rows` windows in the columns of `LINK_COLUMNS`, and the label of each."""
    random = np.random.default_rng(seed)
    attacks = {named.label: attack for named, attack in dataset_classes()}
    shares = {BENIGN: _BENIGN_SHARE} | {named.label: named.share for named, _ in dataset_classes()}
    windows: list[np.ndarray] = []
    labels: list[str] = []
    for label, share in shares.items():
        labels += [label] * round(rows * share / sum(shares.values()))
        while len(windows) < len(labels):
            windows.extend(_windows_of_scene(random, attacks.get(label)))
        del windows[len(labels) :]
    return np.array(windows), labels


def _windows_of_scene(random: np.random.Generator, attack: Attack | None) -> np.ndarray:
    packets = simulate_scene(random, attack)
    whole = len(packets) // WINDOW
    attack_share = packets["attack"][: whole * WINDOW].reshape(whole, WINDOW).mean(axis=1)
    usable = np.flatnonzero(attack_share >= (_LEAST_ATTACK_SHARE if attack else 0))
    return link_windows(packets, WINDOW)[random.permutation(usable)[:_WINDOWS_PER_SCENE]]
