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
    # How many training stays have it, once a model is published.
    stays: int = 0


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
        """Each graph node's row, or -1 for one outside the vocabulary, and for the node -1."""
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
    # How often each diagnosis was coded at the patient's earlier stays. Only one baseline asks for it.
    earlier: csr_array | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Mask | Ints) -> Stays:
        return Stays(self.links[rows], self.codes[rows])


@dataclass(frozen=True)
class TrainingData:
    vocabulary: Vocabulary
    train: Stays
    validation: Stays
    # For each metapath, the steps of its walks as rows of (source, target).
    walks: dict[str, Ints]
    # What users of a model made from this must be told.
    caveats: Sequence[str] = ()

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


def shared_pairs(
    links: csr_array, sources: Mask, targets: Mask, count: int, random: np.random.Generator
) -> Ints:
    """Pairs of concepts drawn by the number of stays that they share, as the steps of GDS's walks are."""
    ones, others = only_columns(links, sources), only_columns(links, targets)
    paths = np.diff(ones.indptr).astype(np.float64) * np.diff(others.indptr)
    if not paths.any():
        return np.zeros((0, 2), np.int64)
    stays = random.choice(len(paths), count, p=paths / paths.sum())
    pairs = np.stack(
        [it.indices[random.integers(it.indptr[stays], it.indptr[stays + 1])] for it in (ones, others)], 1
    )
    return pairs[pairs[:, 0] != pairs[:, 1]]


def drawn_walks(
    train: Stays, vocabulary: Vocabulary, metapaths: Iterable[str], seed: int = 0
) -> dict[str, Ints]:
    """Walks for experiments, which must not build metapaths. A metapath without pairs is left out."""
    random, walks = np.random.default_rng(seed), {}
    for name in metapaths:
        sources, targets = (vocabulary.of_kinds([kind]) for kind in name.split("-"))
        walks[name] = shared_pairs(train.links, sources, targets, walk_steps(len(train)), random)
    return {name: pairs for name, pairs in walks.items() if len(pairs)}


def walk_steps(stays: int) -> int:
    return int(np.clip(5 * stays, 20_000, 500_000))
