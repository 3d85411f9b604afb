"""A trained model: `score = bias + stay vector . diagnosis vector`. `queries/rank.cypher` does the same sums."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from heteromed.models.data import (
    KIND_NUMBERS,
    LEAD,
    Floats,
    Ints,
    Stays,
    Vocabulary,
    only_columns,
    row_numbers,
)
from heteromed.models.settings import Settings

Pooling = Literal["sum", "mean"]
# A model or baseline: every diagnosis's score, for a few stays at a time.
Scorer = Callable[[Stays], Iterator[tuple[slice, Floats]]]
_SCORES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Ranker:
    vocabulary: Vocabulary
    vectors: Floats
    # The rows of findings that have another vector when they lead, and those vectors.
    lead_rows: Ints
    lead_vectors: Floats
    biases: Floats
    offset: Floats
    weights: Mapping[str, float]
    pooling: Pooling
    relu: bool
    # probability = sigmoid(slope * log(share) + bend * share + intercept), where share = softmax(scores).
    # Without the bend, a code that takes nearly the whole share could never be called near certain.
    slope: float = 1.0
    bend: float = 0.0
    intercept: float = 0.0
    # Entry p is the least probability of a set that covers p% of a stay's codes, as far as any set does.
    thresholds: Sequence[float] = ()

    @property
    def diagnosis_vectors(self) -> Floats:
        return self.vectors[self.vocabulary.first_diagnosis :]

    def findings(self, links: csr_array) -> csr_array:
        return only_columns(links, self.vocabulary.of_kinds(self.weights))

    def stay_vectors(self, links: csr_array) -> Floats:
        sums: Floats = self._terms(links) @ self._inputs + self.offset
        return np.maximum(sums, 0) if self.relu else sums

    def contributions(self, links: csr_array, diagnosis: int) -> dict[int, float]:
        """For one stay, each finding's row and its term in the score."""
        terms, vector = self._terms(links), self.diagnosis_vectors[diagnosis]
        passed = vector * (self.stay_vectors(links)[0] > 0) if self.relu else vector
        return dict(
            zip(
                self.findings(links).indices, terms.data * (self._inputs[terms.indices] @ passed), strict=True
            )
        )

    def _terms(self, links: csr_array) -> csr_array:
        findings = self.findings(links)
        by_kind = np.array([self.weights.get(kind, 0) for kind in KIND_NUMBERS], np.float32)
        kinds = self.vocabulary.kinds[findings.indices]
        weights = by_kind[kinds] * (shares_of_kind(findings, kinds) if self.pooling == "mean" else 1)
        columns = with_lead_columns(findings, self.lead_rows)
        return csr_array((weights, columns, findings.indptr), (links.shape[0], len(self._inputs)))

    def scores(self, links: csr_array) -> Iterator[tuple[slice, Floats]]:
        """Every diagnosis's score, for a few stays at a time."""
        vectors = self.stay_vectors(links)
        for rows in in_parts(len(vectors), len(self.biases)):
            scores = vectors[rows] @ self.diagnosis_vectors.T
            scores += self.biases
            yield rows, scores

    def probabilities(self, log_shares: Floats) -> Floats:
        logits = self.slope * log_shares + self.bend * np.exp(log_shares) + self.intercept
        return 1 / (1 + np.exp(np.minimum(-logits, 80)))

    def chances(self, links: csr_array) -> Iterator[tuple[slice, Floats]]:
        """Every diagnosis's probability, for a few stays at a time."""
        for rows, scores in self.scores(links):
            yield rows, self.probabilities(scores - log_sum_exp(scores))

    @cached_property
    def _inputs(self) -> Floats:
        return np.concatenate([self.vectors, self.lead_vectors])


@dataclass(frozen=True)
class Fitted:
    ranker: Ranker
    # With the preset's choices filled in.
    settings: Settings
    validation_map: float | None
    history: list[dict[str, float]]


def in_parts(stays: int, diagnoses: int) -> Iterator[slice]:
    step = max(_SCORES_AT_ONCE // max(diagnoses, 1), 1)
    return (slice(start, min(start + step, stays)) for start in range(0, stays, step))


def shares_of_kind(findings: csr_array, kinds: Ints) -> Floats:
    """For each link, one over the number of its stay's findings of the same kind."""
    groups = row_numbers(findings) * len(KIND_NUMBERS) + kinds
    return (1 / np.bincount(groups)[groups]).astype(np.float32)


def with_lead_columns(findings: csr_array, lead_rows: Ints) -> Ints:
    """Each link's column, where the leading forms of `lead_rows` follow the vocabulary."""
    size = findings.shape[1]
    leading = np.arange(size)
    leading[lead_rows] = size + np.arange(len(lead_rows))
    return np.where(findings.data == LEAD, leading[findings.indices], findings.indices)


def log_sum_exp(scores: Floats) -> Floats:
    best = scores.max(axis=1, keepdims=True)
    return best + np.log(np.exp(scores - best).sum(axis=1, keepdims=True))


def top_columns(scores: Floats, top: int) -> Ints:
    """Each row's best columns, best first. Ties go to the lower column."""
    top = min(top, scores.shape[1])
    columns = np.sort(np.argpartition(scores, -top, axis=1)[:, -top:], axis=1)
    order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)
