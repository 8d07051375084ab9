"""A copy of a trained network that only predicts, and does less to give the same answers."""

from copy import deepcopy

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval

from floodwatch.ml.models.networks.layers import Convolution, Dropout


def streamlined(module: nn.Module) -> nn.Module:
    """A copy without dropout, and with batch norm folded into the layer before it."""
    module = deepcopy(module).eval().requires_grad_(False)
    for sequence in [layer for layer in module.modules() if isinstance(layer, nn.Sequential)]:
        layers: list[nn.Module] = []
        for layer in sequence:
            before = layers[-1] if layers else None
            if isinstance(layer, nn.BatchNorm1d) and isinstance(before, nn.Linear):
                layers[-1] = fuse_linear_bn_eval(before, layer)
            elif isinstance(layer, nn.BatchNorm1d) and isinstance(before, Convolution):
                layers[-1] = fuse_conv_bn_eval(before, layer)
            elif not isinstance(layer, Dropout):
                layers.append(layer)
        while len(sequence):
            sequence.pop(-1)
        sequence += nn.Sequential(*layers)
    return module
