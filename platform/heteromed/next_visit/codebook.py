"""How a next-visit model reads the graph's concepts. Its words, tokens and classes come from training visits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from heteromed.models.data import Ints
from heteromed.models.settings import Settings
from heteromed.next_visit.classes import OTHER, ClassMap
from heteromed.sampling.links import Read
from heteromed_cypher.schema import CATEGORIES, CCSR, CHAPTERS, DIAGNOSIS, KINDS
from heteromed_cypher.statements import statement


@dataclass(frozen=True)
class Reading:
    """One concept. A diagnosis has a word and a class; anything may have tokens."""

    word: str | None
    tokens: Sequence[str]
    class_code: str | None
    lineage: Sequence[str]


class Concepts:
    """Every concept of the graph, in order of id."""

    def __init__(self, read: Read, settings: Settings, classes: ClassMap) -> None:
        rows = read(statement("next_visit/concepts")).scalar()
        self.class_map, self._nodes = classes, np.array([row[0] for row in rows], np.int64)
        self.names = {code: name for row in rows for scheme, code, _, name in row[5] if scheme == CHAPTERS}
        self.systems = [row[3] for row in rows]
        is_paper = settings.preset == "paper"
        by_ccsr = is_paper and settings.embedding in ("word2vec", "scratch")

        def reading(
            id: str, kind: str, system: str, code: str, groups: list[list[str]], lineage: list[str]
        ) -> Reading:
            if kind != DIAGNOSIS.name:
                return Reading(None, [id] * (KINDS[kind].demographic or not is_paper), None, ())
            ids = {scheme: group for scheme, _, group, _ in groups}
            # Beside fitted code vectors, groups would blur what those vectors are worth.
            tokens = [
                ids[it]
                for it in (CATEGORIES, CCSR)
                if it in ids and not is_paper and settings.embedding == "scratch"
            ]
            class_code = classes.class_of(system, code, {group[0]: group[1] for group in groups})
            return Reading(ids.get(CCSR, id) if by_ccsr else id, tokens, class_code, sorted(lineage))

        self.readings = [reading(*row[1:]) for row in rows]

    def rows_of(self, nodes: Ints) -> Ints:
        order = np.argsort(self._nodes)
        return order[np.searchsorted(self._nodes, nodes, sorter=order)]


@dataclass(frozen=True)
class Codebook:
    concepts: Concepts
    words: Sequence[str]
    tokens: Sequence[str]
    classes: Sequence[str]

    @classmethod
    def fitted(cls, concepts: Concepts, rows: Ints) -> Codebook:
        """From the concepts' `rows` in training visits, with repeats."""
        seen = [concepts.readings[row] for row in np.flatnonzero(np.bincount(rows))]
        classes = {it.class_code for it in seen if it.class_code} | set(concepts.class_map.fixed_classes)
        words, tokens = {it.word for it in seen if it.word}, {token for it in seen for token in it.tokens}
        return cls(
            concepts, sorted(words), sorted(tokens), sorted(classes, key=lambda code: (code == OTHER, code))
        )

    @property
    def class_names(self) -> list[str]:
        return [self.concepts.names.get(code, code) for code in self.classes]

    @property
    def lineages(self) -> list[list[str]]:
        of_word = {it.word: list(it.lineage) for it in self.concepts.readings}
        return [of_word[word] for word in self.words]

    @cached_property
    def word_of(self) -> Ints:
        """For each concept, or -1."""
        numbers = _numbers(self.words)
        return np.array([numbers.get(it.word or "", -1) for it in self.concepts.readings])

    @cached_property
    def class_of(self) -> Ints:
        """For each concept, or -1. A class that training never saw counts as other."""
        numbers = _numbers(self.classes)
        return np.array(
            [
                numbers.get(it.class_code, numbers[OTHER]) if it.class_code else -1
                for it in self.concepts.readings
            ]
        )

    @cached_property
    def tokens_of(self) -> csr_array:
        numbers = _numbers(self.tokens)
        lists = [[numbers[token] for token in it.tokens if token in numbers] for it in self.concepts.readings]
        columns = np.array([column for of_concept in lists for column in of_concept], np.int64)
        offsets = np.cumsum([0, *map(len, lists)])
        return csr_array(
            (np.ones(len(columns), np.float32), columns, offsets), (len(lists), max(len(self.tokens), 1))
        )


def _numbers(ids: Iterable[str]) -> Mapping[str, int]:
    return {id: number for number, id in enumerate(ids)}
