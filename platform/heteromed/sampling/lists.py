"""A list of graph nodes for each stay, laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from heteromed.models.data import LINKED, Ints, Mask, Vocabulary


@dataclass(frozen=True)
class NodeLists:
    lengths: Ints
    nodes: Ints

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> NodeLists:
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        return cls(lengths, np.fromiter(chain.from_iterable(lists), np.int64, lengths.sum()))

    @classmethod
    def joined(cls, parts: Sequence[NodeLists]) -> NodeLists:
        parts = parts or [cls.of([])]
        return cls(np.concatenate([it.lengths for it in parts]), np.concatenate([it.nodes for it in parts]))

    @classmethod
    def of_pairs(cls, owners: Ints, nodes: Ints, stays: int) -> NodeLists:
        """Without repeats, and without the node -1."""
        pairs = np.unique((owners << 32 | nodes)[nodes >= 0])
        return cls(np.bincount(pairs >> 32, minlength=stays), pairs & (1 << 32) - 1)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, stays: Mask) -> NodeLists:
        return NodeLists(self.lengths[stays], self.nodes[np.repeat(stays, self.lengths)])

    @cached_property
    def owners(self) -> Ints:
        """The stay of each entry."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def keeping(self, entries: Mask) -> NodeLists:
        ends = np.concatenate([[0], np.cumsum(entries)])[np.concatenate([[0], np.cumsum(self.lengths)])]
        return NodeLists(np.diff(ends), self.nodes[entries])

    def holds(self, owners: Ints, nodes: Ints) -> Mask:
        return np.isin(owners << 32 | nodes, self.owners << 32 | self.nodes)

    def matrix(self, vocabulary: Vocabulary) -> csr_array:
        columns = vocabulary.rows_of(self.nodes)
        offsets = np.concatenate([[0], np.cumsum(self.keeping(columns >= 0).lengths)])
        entries = np.full(offsets[-1], LINKED, np.int8)
        matrix = csr_array((entries, columns[columns >= 0], offsets), (len(self), len(vocabulary)))
        matrix.sort_indices()
        return matrix
