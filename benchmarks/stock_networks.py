"""Paper 1's networks from PyTorch's own layers, and the loop that most people write for them."""

import time

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from floodwatch.ml.scores import macro_f1


def dnn(columns, classes):
    hidden = [
        (nn.Linear(inputs, 256), nn.ReLU(), nn.Dropout(0.3)) for inputs in (columns, 256, 256)
    ]
    return nn.Sequential(*(layer for block in hidden for layer in block), nn.Linear(256, classes))


def cnn(columns, classes):
    blocks = [
        (
            nn.Conv1d(inputs, outputs, 3, padding=1),
            nn.BatchNorm1d(outputs),
            nn.ReLU(),
            nn.Dropout1d(0.3),
        )
        for inputs, outputs in ((1, 128), (128, 256))
    ]
    pooling = nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(256, classes)
    return nn.Sequential(nn.Unflatten(1, (1, columns)), *blocks[0], *blocks[1], *pooling)


class Transformer(nn.Module):
    def __init__(self, columns, classes):
        super().__init__()
        self.embedding = nn.Conv1d(1, 64, 3, padding=1)
        angles = torch.arange(columns)[:, None] * torch.logspace(0, -4, 33)[:32]
        self.register_buffer(
            "positions", torch.dstack([angles.sin(), angles.cos()]).flatten(1), False
        )
        self.block = nn.TransformerEncoderLayer(64, 4, 256, 0.3, batch_first=True)
        self.head = nn.Linear(64, classes)

    def forward(self, values):
        sequence = self.embedding(values[:, None]).transpose(1, 2) + self.positions
        return self.head(self.block(sequence).mean(dim=1))


STOCK = {"dnn": dnn, "cnn": cnn, "transformer": Transformer}


class UsualLoop:
    """Eager float32, a shuffled DataLoader, default Adam, and the loss read at each step."""

    def __init__(self, name, training, settings, device):
        torch.manual_seed(training.seed)
        self.module = STOCK[name](training.values.shape[1], training.class_count).to(device)
        self.optimiser = torch.optim.Adam(
            self.module.parameters(), settings.rate, weight_decay=settings.l2
        )
        rows = TensorDataset(torch.tensor(training.values), torch.tensor(training.targets))
        self.loader = DataLoader(rows, settings.batch, shuffle=True)
        self.training, self.settings, self.device = training, settings, device

    def epoch(self):
        self.module.train()
        for values, targets in self.loader:
            self.optimiser.zero_grad()
            loss = nn.functional.cross_entropy(
                self.module(values.to(self.device)), targets.to(self.device)
            )
            loss.backward()
            self.optimiser.step()
            loss.item()

    def train(self):
        """With the paper's schedule and stopping rule. Each epoch's seconds, loss and macro-F1."""
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self.optimiser, factor=0.5, patience=2, threshold=0
        )
        values = torch.tensor(self.training.tuning_values, device=self.device)
        truth, history = self.training.tuning_targets, []
        for epoch in range(self.settings.epochs):
            started = time.perf_counter()
            self.epoch()
            with torch.no_grad():
                logits = torch.cat([self.module.eval()(chunk) for chunk in values.split(512)]).cpu()
            loss = nn.functional.cross_entropy(logits, torch.tensor(truth)).item()
            score = macro_f1(truth, logits.argmax(dim=1).numpy(), self.training.class_count)
            history.append((time.perf_counter() - started, loss, score))
            plateau.step(loss)
            self.optimiser.param_groups[0]["lr"] *= 0.99
            if (
                epoch - min(range(epoch + 1), key=lambda epoch: history[epoch][1])
                >= self.settings.patience
            ):
                break
        return history
