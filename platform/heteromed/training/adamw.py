"""AdamW through torch's functional form. Its optimiser classes spend seconds importing the compiler."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, weights: Sequence[Tensor], learning_rate: float, weight_decay: float = 0) -> None:
        self.weights, self.learning_rate, self.weight_decay = list(weights), learning_rate, weight_decay
        self._means = [torch.zeros_like(it) for it in weights]
        self._squares = [torch.zeros_like(it) for it in weights]
        self._steps = [torch.zeros((), device=it.device) for it in weights]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        adamw(
            self.weights, list(gradients), self._means, self._squares, [], self._steps,
            fused=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.98, eps=1e-8,
            lr=self.learning_rate, weight_decay=self.weight_decay,
        )  # fmt: skip
