"""Models as a user would write them."""

import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import NearestCentroid
from torch import nn


class Tiny(nn.Sequential):
    def __init__(self, columns, classes, hidden):
        super().__init__(nn.Linear(columns, hidden), nn.Tanh(), nn.Linear(hidden, classes))


class OutOfMemory(Tiny):
    def forward(self, values):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 80.00 GiB")


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = NearestCentroid().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)
