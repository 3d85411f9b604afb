"""Skip-gram with negative sampling over typed pairs: the published method's unsupervised step."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from heteromed.models.data import Floats, Ints
from heteromed.training.bags import on_device


@dataclass(frozen=True)
class Noise:
    """Draws table rows by their degree to a power."""

    rows: Tensor
    cumulative_shares: Tensor

    @classmethod
    def of(cls, occurrences: Ints, power: float, device: torch.device) -> Noise:
        degrees = np.bincount(occurrences)
        rows = np.flatnonzero(degrees)
        weights: Floats = np.cumsum(degrees[rows].astype(np.float64) ** power)
        return cls(on_device(rows, device), on_device(weights[:-1] / weights[-1], device))

    def draw(self, *shape: int) -> Tensor:
        return self.rows[
            torch.searchsorted(self.cumulative_shares, torch.rand(shape, device=self.rows.device))
        ]


@dataclass(frozen=True)
class PathType:
    """The pairs of table rows that one simple link or metapath joins, and the noise for either end."""

    pairs: Tensor
    noise: tuple[Noise, Noise]

    @classmethod
    def of(cls, pairs: Ints, power: float, device: torch.device) -> PathType:
        return cls(
            on_device(pairs, device),
            (Noise.of(pairs[:, 0], power, device), Noise.of(pairs[:, 1], power, device)),
        )

    def draw(self, steps: int, pairs: int, negatives: int, target_end: int) -> Tensor:
        """For each step: the rows of its sources, then of their targets, then of the negatives that they share."""
        drawn = self.pairs[torch.randint(len(self.pairs), (steps, pairs), device=self.pairs.device)]
        noise = self.noise[target_end].draw(steps, negatives)
        return torch.cat([drawn[..., 1 - target_end], drawn[..., target_end], noise], dim=1)


class RowAdagrad:
    """A table whose rows each have their own step size, and are only touched when they are used."""

    def __init__(self, table: Tensor, learning_rate: float, weight_decay: float) -> None:
        self.table, self.learning_rate, self.weight_decay = table, learning_rate, weight_decay
        self.squares = torch.full((len(table),), 1e-3, device=table.device)

    def update(self, rows: Tensor, vectors: Tensor, gradients: Tensor) -> None:
        """`vectors` are the rows as they were read. Rows may repeat. `gradients` is overwritten."""
        gradients.add_(vectors, alpha=self.weight_decay)
        self.squares.index_add_(0, rows, torch.linalg.vector_norm(gradients, dim=1).square_())
        rates = self.squares.index_select(0, rows).rsqrt_().mul_(-self.learning_rate)
        self.table.index_add_(0, rows, gradients.mul_(rates.unsqueeze(1)))

    def update_leading(self, gradient: Tensor) -> None:
        """The same for the table's first rows, from a gradient that is zero where they were not used."""
        vectors, squares = self.table[: len(gradient)], self.squares[: len(gradient)]
        sizes = torch.linalg.vector_norm(gradient, dim=1)
        squares += sizes.square()
        rates = (sizes.sign() * squares.rsqrt() * -self.learning_rate).unsqueeze(1)
        vectors.addcmul_(gradient.add_(vectors, alpha=self.weight_decay), rates)


def skipgram_step(optimiser: RowAdagrad, rows: Tensor, pairs: int) -> None:
    """Shared negatives make the gradient three matrix products, which are written out here."""
    vectors = optimiser.table.index_select(0, rows)
    gradients = torch.empty_like(vectors)
    sizes = [pairs, pairs, len(rows) - 2 * pairs]
    (sources, targets, negatives), (of_sources, of_targets, of_negatives) = (
        vectors.split(sizes),
        gradients.split(sizes),
    )
    # Without this bias the vectors are spent on making every product negative, and learn no more than chance.
    bias = -math.log(len(negatives))
    pull = torch.linalg.vecdot(sources, targets).add_(bias).sigmoid_().sub_(1).unsqueeze(1)
    push = (sources @ negatives.T).add_(bias).sigmoid_()
    torch.mul(targets, pull, out=of_sources).addmm_(push, negatives)
    torch.mul(sources, pull, out=of_targets)
    torch.mm(push.T, sources, out=of_negatives)
    optimiser.update(rows, vectors, gradients)
