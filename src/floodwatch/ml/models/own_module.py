"""A PyTorch module of the user's own, trained by our trainer."""

from typing import Any

from floodwatch.config.methods import OwnModel
from floodwatch.ml.models.interface import Learned, Training
from floodwatch.ml.models.networks.learners import facts_of, learn_network
from floodwatch.ml.models.networks.network import Network
from floodwatch.plugins import load


class OwnNetwork(Network):
    """A user's trained module as a predictor. Loading it imports the module's class."""

    @property
    def _streamlined(self) -> Any:
        return self.module  # Its forward may use its layers in any order.

    @staticmethod
    def _module_class(kind: str) -> Any:
        return load(kind)


def learn_own_module(training: Training, settings: OwnModel) -> Learned:
    def new(*_: Any) -> Network:
        return OwnNetwork.untrained(facts_of(settings.path, training, settings.arguments))

    return learn_network(training, settings, settings.path, new)
