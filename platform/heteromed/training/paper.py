"""HeteroMed as published: Hosseini, Chen, Wu, Sun and Sarrafzadeh, CIKM 2018.

A coin chooses between a skip-gram step over one path type and a hinge step over (stay, true, false) triples.
The paper names no optimiser; row-wise Adagrad copes with hubs such as the two genders.
"""

import math

import numpy as np
import torch
from torch import Tensor

from heteromed.models.data import KIND_NUMBERS, Ints, TrainingData, only_columns, row_numbers
from heteromed.models.ranker import Ranker, shares_of_kind
from heteromed.models.settings import Settings
from heteromed.training.adamw import AdamW
from heteromed.training.bags import Bags, on_device, on_host, spread
from heteromed.training.skipgram import Noise, PathType, RowAdagrad, skipgram_step

_FEWEST_SUPERVISED_STEPS, _MOST_SUPERVISED_STEPS = 20, 600


class PaperTrainer:
    scores_are_log_shares = False
    least_gain = 0.001
    supervises_vectors = True

    @staticmethod
    def defaults(stays: int) -> dict[str, float]:
        return {
            "dimensions": 128,
            "epochs": 30,
            "patience": 3,
            "batch_size": 500,
            "learning_rate": 0.05,
            "weight_decay": round(0.01 * math.sqrt(50_000 / stays), 5),
            "negatives": 100,
            "negative_power": 0.75,
            "unsupervised_share": 0.8,
            "margin": 1.0,
        }

    def __init__(self, data: TrainingData, settings: Settings, device: torch.device) -> None:
        assert settings.dimensions and settings.batch_size and settings.learning_rate and settings.negatives
        assert settings.weight_decay is not None and settings.negative_power is not None
        assert settings.unsupervised_share is not None and settings.margin is not None
        self.vocabulary, self.inputs, self.device = data.vocabulary, settings.inputs, device
        self.batch_size, self.negatives, self.margin = (
            settings.batch_size,
            settings.negatives,
            settings.margin,
        )
        self.unsupervised_share = settings.unsupervised_share
        self.random = np.random.default_rng(settings.seed)
        links, kinds = data.train.links, data.vocabulary.kinds

        pairs = self.path_pairs(data)
        self.path_types = [PathType.of(it, settings.negative_power, device) for it in pairs]

        findings = only_columns(links, data.vocabulary.of_kinds(settings.inputs))
        self.findings = Bags.of(
            findings.indptr, findings.indices, device, shares_of_kind(findings, kinds[findings.indices])
        )
        self.kinds = on_device(kinds, device)
        truth = only_columns(links, np.arange(len(kinds)) >= data.vocabulary.first_diagnosis)
        self.truth = Bags.of(truth.indptr, truth.indices, device)
        self.stay_of_pair = row_numbers(truth)
        self.noise = Noise.of(truth.indices, settings.negative_power, device)

        rows = max(len(kinds), *(int(it.max()) + 1 for it in pairs))
        table = torch.randn(rows, settings.dimensions, device=device) / settings.dimensions
        self.rows = RowAdagrad(table, settings.learning_rate, settings.weight_decay)
        self.kind_weights = torch.ones(len(KIND_NUMBERS), device=device, requires_grad=True)
        self.kind_optimiser = AdamW([self.kind_weights], learning_rate=0.01)

    def path_pairs(self, data: TrainingData) -> list[Ints]:
        """Each kind's simple links, and the metapaths. Stays have rows of their own, after the concepts'."""
        links = data.train.links
        simple, kinds = (
            np.stack([links.shape[1] + row_numbers(links), links.indices], axis=1),
            data.vocabulary.kinds[links.indices],
        )
        return [*(simple[kinds == kind] for kind in np.unique(kinds)), *data.walks.values()]

    def epoch(self) -> Tensor:
        """On average, one pass over the supervised pairs."""
        supervised = np.clip(
            len(self.stay_of_pair) // self.batch_size, _FEWEST_SUPERVISED_STEPS, _MOST_SUPERVISED_STEPS
        )
        coins = (
            self.random.random(round(supervised / (1 - self.unsupervised_share))) < self.unsupervised_share
        )
        batches = iter(self.unsupervised_batches(int(coins.sum())))
        pairs = self.random.integers(len(self.stay_of_pair), size=int((~coins).sum()) * self.batch_size)
        findings, truth = (bags.reordered(self.stay_of_pair[pairs]) for bags in (self.findings, self.truth))
        positives = self.truth.rows[on_device(pairs, self.device)]
        total, done = torch.zeros((), device=self.device), 0
        for unsupervised in coins:
            if unsupervised:
                skipgram_step(self.rows, next(batches), self.batch_size)
            else:
                batch = slice(done, done := done + self.batch_size)
                total += self._supervised_step(findings[batch], truth[batch], positives[batch])
        return total / max(done, 1)

    def unsupervised_batches(self, steps: int) -> list[Tensor]:
        """Every path type and direction is equally likely."""
        counts = self.random.multinomial(steps, np.full(2 * len(self.path_types), 0.5 / len(self.path_types)))
        drawn = [
            rows
            for choice, count in enumerate(counts)
            for rows in self.path_types[choice // 2].draw(
                int(count), self.batch_size, self.negatives, choice % 2
            )
        ]
        return [drawn[place] for place in self.random.permutation(steps)]

    def _supervised_step(self, findings: Bags, truth: Bags, positives: Tensor) -> Tensor:
        concepts = self.rows.table[: len(self.vocabulary)]
        weights = findings.weights * self.kind_weights.index_select(0, self.kinds[findings.rows])
        stays = findings.sums(concepts, weights)
        negatives = self.noise.draw(self.negatives)
        rows = torch.cat([positives, negatives])
        diagnoses = concepts[rows].requires_grad_()
        true, false = diagnoses.split([len(positives), len(negatives)])
        hinges = (self.margin - torch.linalg.vecdot(stays, true).unsqueeze(1) + stays @ false.T).relu()
        # A stay's true code is never its negative.
        carried = torch.zeros_like(hinges).index_add_(
            0, truth.owners(), (truth.rows.unsqueeze(1) == negatives).float()
        )
        loss = (hinges * (1 - carried)).sum()
        of_stays, of_diagnoses, of_kinds = torch.autograd.grad(loss, [stays, diagnoses, self.kind_weights])
        self.kind_optimiser.step([of_kinds])
        if self.supervises_vectors:
            gradient = spread(len(concepts), (findings, weights.detach(), of_stays))
            self.rows.update_leading(gradient.index_add_(0, rows, of_diagnoses))
        return loss.detach() / self.negatives

    def ranker(self) -> Ranker:
        vectors, weights = on_host(self.rows.table[: len(self.vocabulary)]), on_host(self.kind_weights)
        return Ranker(
            vocabulary=self.vocabulary,
            vectors=vectors,
            lead_rows=np.arange(0),
            lead_vectors=vectors[:0],
            biases=np.zeros(len(self.vocabulary.diagnoses), np.float32),
            offset=np.zeros_like(vectors[0]),
            weights={kind: float(weights[KIND_NUMBERS[kind]]) for kind in self.inputs},
            pooling="mean",
            relu=False,
        )
