"""Stays' links, pulled as one list for each stay."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from heteromed.cohort import cohort_tests
from heteromed.models.data import Concept, Ints, Mask, Stays, Vocabulary
from heteromed.sampling.lists import NodeLists
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS, KINDS
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

Read = Callable[..., Rows]
_STAYS_IN_A_QUERY = 2000


@dataclass(frozen=True)
class PulledLinks:
    # Findings and treatments, and those of the findings that lead.
    concepts: NodeLists
    leads: NodeLists
    diagnoses: NodeLists
    # For each of `diagnoses`: its priority, or 0 without one.
    priorities: Ints
    # Findings left out because a cut-off was asked for and their hour is unknown.
    untimed: int

    @property
    def codes(self) -> Ints:
        return self.diagnoses.lengths

    @property
    def is_primary(self) -> Mask:
        """For each of `diagnoses`: whether it has its stay's best priority, or is the only one."""
        owners, last = self.diagnoses.owners, np.iinfo(np.int64).max
        best = np.full(len(self.codes), last)
        np.minimum.at(best, owners, np.where(self.priorities > 0, self.priorities, last))
        return (self.priorities == best[owners]) | (self.codes[owners] == 1)

    def warn_of_untimed(self, split: str) -> None:
        if self.untimed:
            log.warning(
                "%s findings of %s stays have no hour, and were left out.", f"{self.untimed:,}", split
            )

    def as_stays(self, vocabulary: Vocabulary) -> Stays:
        # A lead is in both matrices, which makes its entry LEAD.
        concepts, leads, diagnoses = (
            it.matrix(vocabulary) for it in (self.concepts, self.leads, self.diagnoses)
        )
        return Stays(concepts + leads + diagnoses, self.codes)


def pull_stays(read: Read, split: str | None, where: Sequence[str]) -> tuple[list[str], list[int]]:
    """The ids of a split's stays within a cohort, sorted, and their nodes."""
    ids, nodes = read(statement("training/stays"), split=split, tests=cohort_tests(where)).values[0]
    order = sorted(range(len(ids)), key=ids.__getitem__)
    return [ids[n] for n in order], [nodes[n] for n in order]


def pull_links(
    read: Read, stays: Sequence[int], kinds: Sequence[str], within: float | None = None
) -> PulledLinks:
    """`within` is the last hour whose findings count."""
    cypher = statement(
        "training/links",
        findings=[KINDS[kind] for kind in kinds if KINDS[kind].role == "finding"],
        others=[KINDS[kind] for kind in kinds if KINDS[kind].role == "treatment"],
        diagnoses=[DIAGNOSIS] if DIAGNOSIS.name in kinds else [],
        timed=within is not None,
    )

    def pull(start: int) -> tuple[list[NodeLists], int]:
        *lists, untimed = read(cypher, stays=stays[start : start + _STAYS_IN_A_QUERY], within=within).values[
            0
        ]
        return list(map(NodeLists.of, lists)), untimed

    parts = list(in_parallel(pull, range(0, len(stays), _STAYS_IN_A_QUERY)))
    concepts, leads, diagnoses, priorities = (
        NodeLists.joined([lists[n] for lists, _ in parts]) for n in range(4)
    )
    return PulledLinks(concepts, leads, diagnoses, priorities.nodes, sum(untimed for _, untimed in parts))


def pull_vocabulary(read: Read, nodes: Ints) -> Vocabulary:
    rows = read(statement("training/concepts"), nodes=np.flatnonzero(np.bincount(nodes)).tolist()).scalar()
    return Vocabulary(replace(Concept(*row), categories=sorted(row[-1])) for row in rows)
