"""Vectors for diagnosis codes, from training patients and the ICD tree alone."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import torch
from scipy.sparse import coo_array, csr_array
from torch import Tensor
from torch.nn import functional

from heteromed.models.data import row_numbers, shared_pairs, walk_steps
from heteromed.models.visits import VisitData
from heteromed.training.adamw import AdamW
from heteromed.training.bags import on_device
from heteromed.training.skipgram import PathType, RowAdagrad, skipgram_step

_CPU = torch.device("cpu")
_NEGATIVES, _MOST_CONTEXTS, _WORD2VEC_STEPS = 5, 1000, 60
_BATCH = 500
_POINCARE_DIMENSIONS = 16


def word2vec(sentences: csr_array, dimensions: int) -> Tensor:
    """Skip-gram with a window of one and five negatives.

    Its loss depends on the counts of neighbouring pairs alone, so each step takes the whole corpus at once, with the
    negatives' expectation in place of draws. The time hardly grows with the number of visits.
    """
    owners, words, size = row_numbers(sentences), sentences.indices, sentences.shape[1]
    beside = owners[1:] == owners[:-1]
    counts = coo_array(
        (np.ones(beside.sum(), np.float32), (words[1:][beside], words[:-1][beside])), (size, size)
    ).tocsr()
    counts += counts.T
    contexts = np.argsort(-counts.sum(axis=0), kind="stable")[:_MOST_CONTEXTS]
    pairs = torch.tensor(counts[:, contexts].toarray())
    noise = pairs.sum(0) ** 0.75
    trials = pairs + _NEGATIVES * torch.outer(pairs.sum(1), noise / noise.sum().clamp_min(1))
    vectors, of_contexts = (torch.randn(rows, dimensions) * 0.1 / dimensions**0.5 for rows in pairs.shape)
    optimiser = AdamW([vectors, of_contexts], learning_rate=0.5 / dimensions**0.5 / 2)
    for _ in range(_WORD2VEC_STEPS):
        errors = (vectors @ of_contexts.T).sigmoid_().mul_(trials).sub_(pairs)
        optimiser.step([errors @ of_contexts + vectors, errors.T @ vectors + of_contexts])
    return vectors


def graph_vectors(data: VisitData, dimensions: int) -> Tensor:
    """HeteroMed's unsupervised step over visits' links, and over the paths from diagnosis to visit to diagnosis."""
    words, tokens, random = data.train.words, data.train.tokens, np.random.default_rng(0)
    size, first_visit = words.shape[1], words.shape[1] + tokens.shape[1]
    every = np.ones(size, bool)
    pairs = [
        np.stack([first_visit + row_numbers(words), words.indices], axis=1),
        np.stack([first_visit + row_numbers(tokens), size + tokens.indices], axis=1),
        shared_pairs(words, every, every, walk_steps(words.shape[0]), random),
    ]
    types = [PathType.of(it, 0.75, _CPU) for it in pairs if len(it)]
    rows = RowAdagrad(torch.randn(first_visit + words.shape[0], dimensions) / dimensions, 0.1, 0.001)
    for step in range(int(np.clip(20 * words.nnz // _BATCH, 300, 10_000))):
        skipgram_step(rows, types[step // 2 % len(types)].draw(1, _BATCH, 100, step % 2)[0], _BATCH)
    return rows.table[:size].clone()


def poincare(data: VisitData, dimensions: int) -> Tensor:
    """Nickel and Kiela (2017) on the ICD tree. Points are kept in the tangent space at the centre, where means hold."""
    size = len(data.lineages)
    row_of = {
        id: size + n for n, id in enumerate(sorted({id for lineage in data.lineages for id in lineage}))
    }
    lines = ([word, *map(row_of.__getitem__, lineage)] for word, lineage in enumerate(data.lineages))
    related = on_device(
        np.array(sorted({pair for line in lines for pair in combinations(line, 2)}), np.int64), _CPU
    )
    tangents = (
        torch.randn(size + len(row_of), min(dimensions, _POINCARE_DIMENSIONS)) * 0.01
    ).requires_grad_()
    optimiser = AdamW([tangents], learning_rate=0.03)
    for _ in range(int(np.clip(30 * len(related) // _BATCH, 200, 2000)) if len(related) else 0):
        pairs = related[torch.randint(len(related), (_BATCH,))]
        one, other, noise = (
            _on_ball(tangents[it]) for it in (*pairs.T, torch.randint(len(tangents), (1, 50)))
        )
        distances = _distance(one[:, None], torch.cat([other[:, None], noise.expand(_BATCH, -1, -1)], dim=1))
        loss = functional.cross_entropy(-distances, torch.zeros(_BATCH, dtype=torch.int64))
        optimiser.step(torch.autograd.grad(loss, [tangents]))
    return tangents.detach()[:size]


def _on_ball(tangents: Tensor) -> Tensor:
    lengths = tangents.norm(dim=-1, keepdim=True).clamp_min(1e-6)
    return tangents / lengths * lengths.clamp_max(4).tanh()


def _distance(one: Tensor, other: Tensor) -> Tensor:
    room = (1 - one.square().sum(-1)) * (1 - other.square().sum(-1))
    return torch.acosh(1 + 1e-6 + 2 * (one - other).square().sum(-1) / room)


CODE_VECTORS: dict[str, Callable[[VisitData, int], Tensor]] = {
    "word2vec": lambda data, dimensions: word2vec(data.train.words, dimensions),
    "graph": graph_vectors,
    "poincare": poincare,
    "scratch": lambda data, dimensions: torch.randn(data.train.words.shape[1], dimensions) * 0.02,
}
