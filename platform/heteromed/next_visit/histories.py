"""Patients' visits from the graph, in order."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from heteromed.cohort import cohort_tests, refuse_unknown_properties
from heteromed.models.data import Floats, Ints
from heteromed.models.settings import Settings
from heteromed.models.visits import VisitData, Visits
from heteromed.next_visit.classes import ClassMap
from heteromed.next_visit.codebook import Codebook, Concepts
from heteromed.sampling.links import PulledLinks, Read, pull_links
from heteromed.sampling.lists import NodeLists
from heteromed_cypher.errors import NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.schema import DIAGNOSIS, KINDS, TRAIN, VALIDATION
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

_PATIENTS_IN_A_QUERY = 2000
_NEVER = -(1 << 62)


@dataclass(frozen=True)
class Histories:
    """Each patient's stays, before any model has read them."""

    stays: NodeLists
    days: Floats
    links: PulledLinks
    unordered: int

    @classmethod
    def pulled(
        cls, read: Read, patients: Sequence[int], settings: Settings, with_unused: bool = False
    ) -> Histories:
        cypher, tests = statement("next_visit/visits"), cohort_tests(settings.where)

        def pull(start: int) -> tuple[NodeLists, NodeLists, int]:
            batch = patients[start : start + _PATIENTS_IN_A_QUERY]
            stays, seconds, unordered = read(
                cypher, patients=batch, tests=tests, with_unused=with_unused, never=_NEVER
            ).values[0]
            return NodeLists.of(stays), NodeLists.of(seconds), unordered

        parts = list(in_parallel(pull, range(0, len(patients), _PATIENTS_IN_A_QUERY)))
        stays, seconds = NodeLists.joined([it[0] for it in parts]), NodeLists.joined([it[1] for it in parts])
        days = np.where(seconds.nodes == _NEVER, np.nan, seconds.nodes / 86_400)
        return cls(
            stays, days, pull_links(read, stays.nodes.tolist(), list(KINDS)), sum(part[2] for part in parts)
        )

    def concept_rows(self, concepts: Concepts) -> Ints:
        return concepts.rows_of(np.append(self.links.concepts.nodes, self.links.diagnoses.nodes))

    def as_visits(self, codebook: Codebook) -> Visits:
        """Only stays whose primary diagnosis has a class. Without priorities, the code that sorts first is primary."""
        coded, count = self.links.diagnoses, len(self.days)
        rows = codebook.concepts.rows_of(coded.nodes)
        rows = rows[
            np.lexsort(
                [rows, np.where(self.links.priorities > 0, self.links.priorities, 1 << 40), coded.owners]
            )
        ]
        is_first = np.diff(coded.owners, prepend=-1) > 0
        classes = np.full(count, -1)
        classes[coded.owners[is_first]] = codebook.class_of[rows[is_first]]
        kept = classes >= 0

        def matrix(owners: Ints, columns: Ints, width: int) -> csr_array:
            """Columns keep their order."""
            offsets = np.searchsorted(owners[columns >= 0], np.arange(count + 1))
            return csr_array(
                (np.ones(offsets[-1], np.float32), columns[columns >= 0], offsets), (count, width)
            )[kept]

        def tokens(owners: Ints, concepts: Ints) -> csr_array:
            return matrix(owners, concepts, len(codebook.class_of)) @ codebook.tokens_of

        others = self.links.concepts
        every = tokens(coded.owners, rows) + tokens(others.owners, codebook.concepts.rows_of(others.nodes))
        all_classes = matrix(coded.owners, codebook.class_of[rows], len(codebook.classes))
        return Visits(
            patients=self.stays.owners[kept],
            nodes=self.stays.nodes[kept],
            days=self.days[kept],
            classes=classes[kept],
            all_classes=_as_flags(all_classes),
            words=matrix(coded.owners, codebook.word_of[rows], len(codebook.words)),
            tokens=_as_flags(every),
            leads=_as_flags(tokens(coded.owners[is_first], rows[is_first])),
        )


def _as_flags(counts: csr_array) -> csr_array:
    counts.sum_duplicates()
    return counts.sign()


def patients_of(read: Read, split: str | None, most: int | None = None, advice: str = "") -> list[int]:
    """In order of id. Beyond `most`, an even sample."""
    nodes = read(statement("next_visit/patients"), split=split).scalar()
    if most is None or len(nodes) <= most:
        return nodes
    log.warning("Using %s of the %s %s patients.%s", f"{most:,}", f"{len(nodes):,}", split, advice)
    return np.array(nodes)[np.arange(most) * len(nodes) // most].tolist()


def pull_histories(read: Read, settings: Settings) -> tuple[Histories, Histories]:
    """Those of training patients and of validation patients."""
    train, validation = (
        Histories.pulled(
            read, patients_of(read, split, settings.patients, " Raise --patients for more."), settings
        )
        for split in (TRAIN, VALIDATION)
    )
    return train, validation


def visit_data(
    graph: Graph, settings: Settings, classes: ClassMap, train: Histories, validation: Histories
) -> tuple[Codebook, VisitData]:
    concepts = Concepts(graph.read, settings, classes)
    if not len(train.links.diagnoses.nodes) and not train.unordered:
        refuse_unknown_properties(graph, settings.where)
        raise NotFoundError(
            f"No training stay has a diagnosis. Load events of kind {DIAGNOSIS.name}, or widen --where."
        )
    codebook = Codebook.fitted(concepts, train.concept_rows(concepts))
    visits = train.as_visits(codebook)
    if len(train.links.diagnoses.nodes) and not len(visits):
        raise NotFoundError(
            f"--classes {classes.name} needs ICD-9 or ICD-10 codes. Give your own with --classes FILE."
        )
    if not len(visits.windows):
        why = (
            f" {train.unordered:,} patients have several, but no dates or positions to order them."
            if train.unordered
            else ""
        )
        raise NotFoundError(
            f"No training patient has repeat visits with diagnoses, so there is no next visit to learn.{why} "
            "Load stays with their `patient`, and their `start` or `position`."
        )
    if train.unordered:
        log.warning(
            "%s training patients' stays have no known order, and were left out.", f"{train.unordered:,}"
        )
    if lost := len(train.days) - len(visits):
        log.warning("%s training stays have no diagnosis with a class, and were left out.", f"{lost:,}")
    if (
        unranked := len(train.links.codes)
        - int((train.links.codes == 0).sum())
        - len(np.unique(train.links.diagnoses.owners[train.links.is_primary]))
    ):
        log.warning(
            "%s training stays mark no diagnosis as primary, so the code that sorts first gives their class.",
            f"{unranked:,}",
        )
    return codebook, VisitData(visits, validation.as_visits(codebook), codebook.lineages)
