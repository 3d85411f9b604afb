"""Lists of table rows, one for each stay, kept on the device."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from heteromed.models.data import Floats, Ints


@dataclass(frozen=True)
class Bags:
    """The host keeps its own copy of the offsets, so cutting a batch never waits for the device."""

    rows: Tensor
    weights: Tensor
    offsets: Tensor
    host_offsets: Ints

    @classmethod
    def of(cls, offsets: Ints, rows: Ints, device: torch.device, weights: Floats | None = None) -> Bags:
        weights = np.ones(len(rows)) if weights is None else weights
        return cls(on_device(rows, device), on_device(weights, device), on_device(offsets, device), offsets)

    def __len__(self) -> int:
        return len(self.host_offsets) - 1

    def reordered(self, order: Ints) -> Bags:
        lengths = np.diff(self.host_offsets)[order]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        device, total = self.rows.device, int(offsets[-1])
        shifts = on_device(self.host_offsets[order] - offsets[:-1], device)
        places = shifts.repeat_interleave(on_device(lengths, device), output_size=total) + torch.arange(
            total, device=device
        )
        return Bags(self.rows[places], self.weights[places], on_device(offsets, device), offsets)

    def __getitem__(self, bags: slice) -> Bags:
        ends = slice(bags.start, bags.stop + 1)
        host_offsets = self.host_offsets[ends]
        first, last = int(host_offsets[0]), int(host_offsets[-1])
        return Bags(
            self.rows[first:last], self.weights[first:last], self.offsets[ends] - first, host_offsets - first
        )

    def owners(self) -> Tensor:
        """The bag of each entry."""
        return torch.repeat_interleave(self.offsets.diff(), output_size=len(self.rows))

    def sums(self, table: Tensor, weights: Tensor | None = None) -> Tensor:
        weights = self.weights if weights is None else weights
        return torch.nn.functional.embedding_bag(
            self.rows, table, self.offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        )


def spread(table_rows: int, *uses: tuple[Bags, Tensor, Tensor]) -> Tensor:
    """A table's gradient, from each use's bags, their weights, and the gradient of their sums.

    This is again a sum of bags: for each row of the table, of the bags that held it.
    """
    firsts = np.cumsum([0, *(len(bags) for bags, _, _ in uses)])
    owners = torch.cat(
        [bags.owners() + int(first) for (bags, _, _), first in zip(uses, firsts, strict=False)]
    )
    rows, order = torch.cat([bags.rows for bags, _, _ in uses]).sort(stable=True)
    return torch.nn.functional.embedding_bag(
        owners[order],
        torch.cat([of_sums for _, _, of_sums in uses]),
        torch.searchsorted(rows, torch.arange(table_rows, device=rows.device)),
        mode="sum",
        per_sample_weights=torch.cat([weights for _, weights, _ in uses])[order],
    )


def on_device(array: Floats | Ints, device: torch.device) -> Tensor:
    return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else torch.int64, device=device)


def on_host(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy().copy()
