"""Stays' links, pulled as one list for each stay."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from heteromed.cohort import cohort_tests
from heteromed.models.data import LINKED, Concept, Ints, Stays, Vocabulary
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS, KINDS
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

Read = Callable[..., Rows]
_STAYS_IN_A_QUERY = 2000


@dataclass(frozen=True)
class NodeLists:
    """A list of graph nodes for each stay, laid end to end."""

    lengths: Ints
    nodes: Ints

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "NodeLists":
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        return cls(lengths, np.fromiter(chain.from_iterable(lists), np.int64, lengths.sum()))

    @classmethod
    def joined(cls, parts: Sequence["NodeLists"]) -> "NodeLists":
        parts = parts or [cls.of([])]
        return cls(np.concatenate([it.lengths for it in parts]), np.concatenate([it.nodes for it in parts]))

    def matrix(self, vocabulary: Vocabulary) -> csr_array:
        columns = vocabulary.rows_of(self.nodes)
        known = columns >= 0
        offsets = np.concatenate([[0], np.cumsum(known)])[np.concatenate([[0], np.cumsum(self.lengths)])]
        entries = np.full(offsets[-1], LINKED, np.int8)
        matrix = csr_array((entries, columns[known], offsets), (len(self.lengths), len(vocabulary)))
        matrix.sort_indices()
        return matrix


@dataclass(frozen=True)
class PulledLinks:
    concepts: NodeLists
    leads: NodeLists
    codes: Ints
    # Findings left out because a cut-off was asked for and their hour is unknown.
    untimed: int

    def warn_of_untimed(self, split: str) -> None:
        if self.untimed:
            log.warning(
                "%s findings of %s stays have no hour, and were left out.", f"{self.untimed:,}", split
            )

    def as_stays(self, vocabulary: Vocabulary) -> Stays:
        # A lead is in both matrices, which makes its entry LEAD.
        return Stays(self.concepts.matrix(vocabulary) + self.leads.matrix(vocabulary), self.codes)


def pull_stays(read: Read, split: str | None, where: Sequence[str]) -> tuple[list[str], list[int]]:
    """The ids of a split's stays within a cohort, sorted, and their nodes."""
    ids, nodes = read(statement("training/stays"), split=split, tests=cohort_tests(where)).values[0]
    order = sorted(range(len(ids)), key=ids.__getitem__)
    return [ids[n] for n in order], [nodes[n] for n in order]


def pull_links(read: Read, stays: Sequence[int], kinds: Sequence[str], within: float | None) -> PulledLinks:
    """`within` is the last hour whose findings count."""
    cypher = statement(
        "training/links",
        findings=[KINDS[kind] for kind in kinds if KINDS[kind].role == "finding"],
        others=[KINDS[kind] for kind in kinds if KINDS[kind].role != "finding"],
        diagnosis=DIAGNOSIS,
        timed=within is not None,
    )

    def pull(start: int) -> tuple[NodeLists, NodeLists, list[int], int]:
        concepts, leads, codes, untimed = read(
            cypher, stays=stays[start : start + _STAYS_IN_A_QUERY], within=within
        ).values[0]
        return NodeLists.of(concepts), NodeLists.of(leads), codes, untimed

    parts = list(in_parallel(pull, range(0, len(stays), _STAYS_IN_A_QUERY)))
    return PulledLinks(
        NodeLists.joined([part[0] for part in parts]),
        NodeLists.joined([part[1] for part in parts]),
        np.array([count for part in parts for count in part[2]], np.int64),
        sum(part[3] for part in parts),
    )


def pull_vocabulary(read: Read, nodes: Ints) -> Vocabulary:
    rows = read(statement("training/concepts"), nodes=np.flatnonzero(np.bincount(nodes)).tolist()).scalar()
    return Vocabulary(replace(Concept(*row), categories=sorted(row[-1])) for row in rows)
