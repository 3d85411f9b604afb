"""Stays and concepts as arrays, in an order that depends on their ids alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt
from scipy.sparse import csr_array

from heteromed_cypher.schema import DIAGNOSIS, KINDS

Floats = npt.NDArray[np.floating[Any]]
Ints = npt.NDArray[np.integer[Any]]
Mask = npt.NDArray[np.bool_]

KIND_NUMBERS = {name: number for number, name in enumerate(KINDS)}
# The entries of a links matrix. A lead is the finding that its source lists first: the main complaint.
LINKED, LEAD = 1, 2


@dataclass(frozen=True)
class Concept:
    node: int
    id: str
    kind: str
    code: str
    name: str
    categories: Sequence[str] = ()


class Vocabulary:
    """Concepts by kind and id. Diagnoses come last."""

    def __init__(self, concepts: Iterable[Concept]) -> None:
        self.concepts = sorted(concepts, key=lambda it: (it.kind == DIAGNOSIS.name, it.kind, it.id))
        self.nodes = np.array([concept.node for concept in self.concepts], np.int64)
        self.kinds = np.array([KIND_NUMBERS[concept.kind] for concept in self.concepts], np.int64)
        self.first_diagnosis = len(self) - int(self.of_kinds([DIAGNOSIS.name]).sum())

    def __len__(self) -> int:
        return len(self.concepts)

    @property
    def diagnoses(self) -> list[Concept]:
        return self.concepts[self.first_diagnosis :]

    def of_kinds(self, kinds: Iterable[str]) -> Mask:
        return np.isin(self.kinds, [KIND_NUMBERS[kind] for kind in kinds])

    def rows_of(self, nodes: Ints) -> Ints:
        """Each graph node's row, or -1 for one outside the vocabulary."""
        return self._row_of_node[np.minimum(nodes, len(self._row_of_node) - 1)]

    @cached_property
    def _row_of_node(self) -> Ints:
        rows = np.full(self.nodes.max(initial=0) + 2, -1, np.int32)
        rows[self.nodes] = np.arange(len(self))
        return rows


@dataclass(frozen=True)
class Stays:
    """`links` is stays by vocabulary. `codes` counts each stay's diagnoses, also those outside the vocabulary."""

    links: csr_array
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Mask | Ints) -> "Stays":
        return Stays(self.links[rows], self.codes[rows])


@dataclass(frozen=True)
class TrainingData:
    vocabulary: Vocabulary
    train: Stays
    validation: Stays
    # For each metapath, the steps of its walks as rows of (source, target).
    walks: dict[str, Ints]

    @property
    def diagnosis_counts(self) -> Ints:
        counts = np.bincount(self.train.links.indices, minlength=len(self.vocabulary))
        return counts[self.vocabulary.first_diagnosis :]


def only_columns(links: csr_array, wanted: Mask) -> csr_array:
    """The same shape, without the links to other concepts."""
    kept = wanted[links.indices]
    offsets = np.concatenate([[0], np.cumsum(kept)])[links.indptr]
    return csr_array((links.data[kept], links.indices[kept], offsets), links.shape)


def row_numbers(matrix: csr_array) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
