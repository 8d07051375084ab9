"""Adam as one fused kernel call, whose whole state is tensors that a CUDA graph can reuse."""

from collections.abc import Iterable

import torch
from torch import Tensor


class Adam:
    """`torch.optim.Adam(fused=True)` without its bookkeeping, which outlasts a small network's step."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float,
        betas: tuple[float, float] = (0.9, 0.999),
        l2: float = 0,
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._betas, self._l2 = betas, l2
        device, total = (
            self.parameters[0].device,
            sum(parameter.numel() for parameter in self.parameters),
        )
        # On a GPU one block of threads takes up to 65,536 values of a tensor in turn, which leaves
        # the rest idle. Cut into pieces, the same tensors take a fraction of the time.
        self._piece = max(2_048, total // 24 // 4 * 4) if device.type == "cuda" else 0
        self._values = self._pieces(parameter.detach() for parameter in self.parameters)
        self._means, self._squares = (
            [torch.zeros_like(value) for value in self._values] for _ in range(2)
        )
        self.rate, self._count = torch.tensor(rate, device=device), torch.zeros((), device=device)

    def minimise(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        self._count += 1
        torch._fused_adam_(
            self._values,
            self._pieces(gradient.contiguous() for gradient in gradients),
            self._means,
            self._squares,
            [],
            [self._count] * len(self._values),
            lr=self.rate,
            beta1=self._betas[0],
            beta2=self._betas[1],
            weight_decay=self._l2,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

    def _pieces(self, tensors: Iterable[Tensor]) -> list[Tensor]:
        if not self._piece:
            return list(tensors)
        return [piece for tensor in tensors for piece in tensor.view(-1).split(self._piece)]

    def state(self) -> dict[str, Tensor]:
        """The live tensors: copying into them restores the optimiser."""
        tensors = [self.rate, self._count, *self._means, *self._squares]
        return {str(index): tensor for index, tensor in enumerate(tensors)}
