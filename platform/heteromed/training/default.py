"""The default preset: a softmax over all diagnoses, from the rectified sum of a stay's finding vectors.

One table holds a row for each concept, each leading form of a finding, and each ICD category. A diagnosis's
vector is its own row plus its categories', so rare codes borrow from their relatives. Treatments and metapath
walks add contrastive losses, which place drugs, labs and symptoms near each other.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from heteromed.models.data import LEAD, Concept, Ints, TrainingData, only_columns, row_numbers
from heteromed.models.ranker import Ranker, with_lead_columns
from heteromed.models.settings import Settings
from heteromed.training.adamw import AdamW
from heteromed.training.bags import Bags, on_device, on_host, spread

_FINDING_DROPOUT = 0.1
_SPARSE_STAYS, _KEPT_IF_SPARSE = 0.2, 0.2
_SIDE_LOSS_WEIGHT = 0.1
_CATEGORY_WEIGHT = 0.5
_SIDE_PAIRS = 256
_FEWEST_STEPS_IN_AN_EPOCH = 30
_STEPS_BETWEEN_AVERAGES = 4
# The running average reaches back over about one step in this many.
_AVERAGE_RECENCY = 5


class DefaultTrainer:
    scores_are_log_shares = True
    least_gain = 0.003

    @staticmethod
    def defaults(stays: int) -> dict[str, float]:
        return {
            "dimensions": 256,
            "epochs": 30,
            "patience": 2,
            "batch_size": int(np.clip(2 ** round(math.log2(2 * math.sqrt(stays))), 32, 512)),
            "learning_rate": 0.003,
            "weight_decay": round(0.3 * (50_000 / max(stays, 300)) ** 0.55, 3),
            "dropout": 0.5,
        }

    def __init__(self, data: TrainingData, settings: Settings, device: torch.device) -> None:
        assert settings.dimensions and settings.batch_size and settings.learning_rate
        assert settings.dropout is not None and settings.weight_decay is not None
        self.vocabulary, self.settings, self.device = data.vocabulary, settings, device
        self.batch_size, self.dropout = settings.batch_size, settings.dropout
        self.random = np.random.default_rng(settings.seed)
        links, size = data.train.links, len(data.vocabulary)

        findings = only_columns(links, data.vocabulary.of_kinds(settings.inputs))
        self.lead_rows = np.unique(findings.indices[findings.data == LEAD])
        self.findings = _finding_bags(findings, self.lead_rows, device)
        truth = links[:, data.vocabulary.first_diagnosis :]
        self.truth = Bags.of(truth.indptr, truth.indices, device, 1 / data.train.codes[row_numbers(truth)])
        treatments = only_columns(links, data.vocabulary.of_kinds(settings.treatments))
        self.treatments = Bags.of(treatments.indptr, treatments.indices, device)
        self.lineages, rows = _lineage_bags(
            data.vocabulary.diagnoses, size, size + len(self.lead_rows), device
        )
        self.walks = [on_device(pairs, device) for pairs in data.walks.values()]

        self.table = torch.randn(rows, settings.dimensions, device=device) * 0.05
        self.table[data.vocabulary.first_diagnosis :] *= 0.3
        self.offset = torch.zeros(settings.dimensions, device=device, requires_grad=True)
        counts = data.diagnosis_counts
        self.biases = on_device(np.log(counts / counts.sum()), device).requires_grad_()
        self.sharpness = torch.zeros(len(self.walks), device=device, requires_grad=True)
        self.table_optimiser = AdamW([self.table], settings.learning_rate, settings.weight_decay)
        self.other_optimiser = AdamW([self.offset, self.biases, self.sharpness], settings.learning_rate)
        # What is published is a running average, which is better than any one step's weights.
        self.averages = [weights.detach().clone() for weights in (self.table, self.offset, self.biases)]
        self.steps = 0

    def epoch(self) -> Tensor:
        stays = len(self.findings)
        passes = math.ceil(_FEWEST_STEPS_IN_AN_EPOCH * min(self.batch_size, stays) / stays)
        order = np.concatenate([self.random.permutation(stays) for _ in range(passes)])
        shuffled = [bags.reordered(order) for bags in (self.findings, self.truth, self.treatments)]
        steps = math.ceil(len(order) / self.batch_size)
        cuts = np.linspace(0, len(order), steps + 1).astype(int)
        total = torch.zeros((), device=self.device)
        for step in range(steps):
            total += self._step(*(bags[cuts[step] : cuts[step + 1]] for bags in shuffled))
            self.steps += 1
            if self.steps % _STEPS_BETWEEN_AVERAGES == 0:
                self._average()
        return total / steps

    def _average(self) -> None:
        share = min(_STEPS_BETWEEN_AVERAGES * _AVERAGE_RECENCY / self.steps, 1)
        for average, weights in zip(self.averages, (self.table, self.offset, self.biases), strict=True):
            average.lerp_(weights.detach(), share)

    def _step(self, findings: Bags, truth: Bags, treatments: Bags) -> Tensor:
        """Autograd stops at the gathered rows: a gradient the size of the table for each gather is slow."""
        kept = _thinned(findings)
        sums = findings.sums(self.table, kept).requires_grad_()
        diagnoses = self.lineages.sums(self.table).requires_grad_()
        stays = _dropped_out((sums + self.offset).relu(), self.dropout)
        scores = torch.addmm(self.biases, stays, diagnoses.T)
        # The gradient of the cross entropy is the predicted shares less the true ones.
        errors = scores.detach().softmax(dim=1)
        true_cells = truth.owners() * errors.shape[1] + truth.rows
        true_shares = errors.view(-1)[true_cells]
        errors.view(-1)[true_cells] = true_shares - truth.weights
        side_loss, side_rows, side_vectors = self._side_loss(stays, treatments)

        of_sums, of_diagnoses, of_side, *of_others = torch.autograd.grad(
            [scores, side_loss],
            [sums, diagnoses, side_vectors, *self.other_optimiser.weights],
            [errors, torch.full_like(side_loss, _SIDE_LOSS_WEIGHT * len(findings))],
            materialize_grads=True,
        )
        uses = (findings, kept, of_sums), (self.lineages, self.lineages.weights, of_diagnoses)
        self.table_optimiser.step([spread(len(self.table), *uses).index_add_(0, side_rows, of_side)])
        self.other_optimiser.step(of_others)
        return -(true_shares.clamp_min(1e-30).log() @ truth.weights) / len(findings)

    def _side_loss(self, stays: Tensor, treatments: Bags) -> tuple[Tensor, Tensor, Tensor]:
        """The loss of some treatments and of some steps of one metapath, with its rows and their vectors."""
        count = min(len(treatments.rows), _SIDE_PAIRS)
        drawn = torch.randint(max(len(treatments.rows), 1), (count,), device=self.device)
        rows = treatments.rows[drawn]
        if self.walks:
            pairs = self.walks[number := self.steps % len(self.walks)]
            rows = torch.cat([rows, *pairs[torch.randint(len(pairs), (_SIDE_PAIRS,), device=self.device)].T])
        vectors = self.table[rows].requires_grad_()
        loss = _contrast(stays.index_select(0, treatments.owners()[drawn]), vectors[:count])
        if self.walks:
            sources, targets = vectors[count:].chunk(2)
            loss = loss + _contrast(sources * self.sharpness[number].exp(), targets)
        return loss, rows, vectors

    def ranker(self) -> Ranker:
        table, offset, biases = self.averages
        vectors, size = on_host(table), len(self.vocabulary)
        # A softmax ignores what all diagnoses share. Without it, a finding's term says "more than usual".
        diagnoses = self.lineages.sums(table)
        vectors[self.vocabulary.first_diagnosis : size] = on_host(diagnoses - diagnoses.mean(dim=0))
        return Ranker(
            vocabulary=self.vocabulary,
            vectors=vectors[:size],
            lead_rows=self.lead_rows,
            lead_vectors=vectors[self.lead_rows] + vectors[size : size + len(self.lead_rows)],
            biases=on_host(biases),
            offset=on_host(offset),
            weights=dict.fromkeys(self.settings.inputs, 1.0),
            pooling="sum",
            relu=True,
        )


def _thinned(findings: Bags) -> Tensor:
    """The findings' weights for one step. A few stays lose most of theirs, as if they had been typed by hand."""
    is_sparse = torch.rand(len(findings), device=findings.rows.device) < _SPARSE_STAYS
    few = findings.weights * (torch.rand_like(findings.weights) < _KEPT_IF_SPARSE)
    return torch.where(is_sparse[findings.owners()], few, _dropped_out(findings.weights, _FINDING_DROPOUT))


def _dropped_out(values: Tensor, share: float) -> Tensor:
    return values * torch.rand_like(values).ge_(share).div_(1 - share)


def _contrast(anchors: Tensor, partners: Tensor) -> Tensor:
    """Each anchor must pick its own partner from all those in the batch, which are thus drawn by degree."""
    own = torch.arange(len(anchors), device=anchors.device)
    return functional.cross_entropy(anchors @ partners.T, own, reduction="sum") / _SIDE_PAIRS


def _finding_bags(findings: csr_array, lead_rows: Ints, device: torch.device) -> Bags:
    """A leading finding counts with its own row and with its leading form's."""
    leads = csr_array(
        (findings.data == LEAD, with_lead_columns(findings, lead_rows), findings.indptr.copy()),
        (findings.shape[0], findings.shape[1] + len(lead_rows)),
    )
    leads.eliminate_zeros()
    both = leads + csr_array((findings.data > 0, findings.indices, findings.indptr), leads.shape)
    return Bags.of(both.indptr, both.indices, device)


def _lineage_bags(
    diagnoses: Sequence[Concept], end: int, first_free_row: int, device: torch.device
) -> tuple[Bags, int]:
    """The rows that make up each diagnosis's vector, and how many rows the table needs."""
    ids, members = np.unique([category for it in diagnoses for category in it.categories], return_counts=True)
    # A category with one member would only repeat that member's own row.
    row_of = {id: first_free_row + n for n, id in enumerate(ids[members > 1])}
    lineages = [
        [own, *(row_of[id] for id in it.categories if id in row_of)]
        for own, it in enumerate(diagnoses, end - len(diagnoses))
    ]
    rows = np.concatenate(lineages)
    offsets = np.cumsum([0, *map(len, lineages)])
    return Bags.of(offsets, rows, device, np.where(rows < end, 1.0, _CATEGORY_WEIGHT)), first_free_row + len(
        row_of
    )
