"""The three baselines of the HeteroMed paper."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from heteromed.models.data import Floats, Ints, Stays, TrainingData, only_columns, row_numbers, shared_pairs
from heteromed.models.metrics import hits_of, summary
from heteromed.models.ranker import Scorer, in_parts, top_columns
from heteromed.models.settings import Settings
from heteromed.training.adamw import AdamW
from heteromed.training.bags import Bags, on_host
from heteromed.training.loop import fit
from heteromed.training.paper import PaperTrainer
from heteromed.training.stopping import Stopper, repeatable
from heteromed_cypher.schema import KINDS

_CPU = torch.device("cpu")
_MED2VEC_DIMENSIONS, _MED2VEC_BATCH = 100, 256


class _Unsupervised(PaperTrainer):
    """Diagnoses teach only the weights of the kinds."""

    supervises_vectors = False


class _SkipGram(_Unsupervised):
    def path_pairs(self, data: TrainingData) -> list[Ints]:
        """A stay is one sentence, and the window is all of it. Contexts have rows of their own."""
        links, anything = data.train.links, np.ones(len(data.vocabulary), bool)
        pairs = shared_pairs(links, anything, anything, min(10 * links.nnz, 5_000_000), self.random)
        return [pairs + np.array([0, len(anything)])]


def unsupervised(
    data: TrainingData, settings: Settings, variant: type[PaperTrainer] = _Unsupervised
) -> Scorer:
    ranker = fit(data, Settings(preset="paper", inputs=settings.inputs), _CPU, variant=variant).ranker
    return lambda stays: ranker.scores(stays.links)


def skip_gram(data: TrainingData, settings: Settings) -> Scorer:
    return unsupervised(data, settings, _SkipGram)


class _Med2vec(nn.Module):
    """Choi et al., KDD 2016, with its softmax turned to the stay's own diagnoses."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__()
        demographic = data.vocabulary.of_kinds(kind for kind in settings.inputs if KINDS[kind].demographic)
        self.inputs = (data.vocabulary.of_kinds(settings.inputs) & ~demographic, demographic)
        self.codes, self.demographics = (
            nn.Parameter(torch.randn(len(demographic), _MED2VEC_DIMENSIONS) * 0.05) for _ in self.inputs
        )
        self.code_bias = nn.Parameter(torch.zeros(_MED2VEC_DIMENSIONS))
        self.visit = nn.Linear(_MED2VEC_DIMENSIONS, _MED2VEC_DIMENSIONS)
        self.output = nn.Linear(_MED2VEC_DIMENSIONS, len(data.vocabulary.diagnoses))

    def forward(self, stays: Stays) -> Tensor:
        parts = (only_columns(stays.links, wanted) for wanted in self.inputs)
        codes, demographics = (Bags.of(it.indptr, it.indices, _CPU) for it in parts)
        hidden = (codes.sums(self.codes) + self.code_bias).relu()
        return self.output((self.visit(hidden) + demographics.sums(self.demographics)).relu())

    def loss(self, stays: Stays, first_diagnosis: int, random: np.random.Generator) -> Tensor:
        truth = stays.links[:, first_diagnosis:]
        owners = row_numbers(truth)
        of_visits = (
            -self(stays).log_softmax(1)[owners, truth.indices] @ torch.tensor(1 / stays.codes[owners]).float()
        )
        pairs = shared_pairs(stays.links, self.inputs[0], self.inputs[0], len(stays), random)
        one, other = self.codes[torch.tensor(pairs.T)].relu()
        return of_visits + nn.functional.cross_entropy(
            one @ other.T, torch.arange(len(pairs)), reduction="sum"
        )


def med2vec(data: TrainingData, settings: Settings) -> Scorer:
    def scores(stays: Stays) -> Iterator[tuple[slice, Floats]]:
        for rows in in_parts(len(stays), len(data.vocabulary.diagnoses)):
            yield rows, on_host(network(stays[rows]))

    random, first, watched = np.random.default_rng(0), data.vocabulary.first_diagnosis, data.validation[:5000]
    with repeatable(0, _CPU):
        network, stopper = _Med2vec(data, settings), Stopper[dict[str, Tensor]](patience=3, least_gain=0.001)
        optimiser = AdamW(list(network.parameters()), 0.003, 0.05)
        for epoch in range(40):
            for _ in range(max(len(data.train) // _MED2VEC_BATCH, 20)):
                loss = network.loss(
                    data.train[random.integers(len(data.train), size=_MED2VEC_BATCH)], first, random
                )
                optimiser.step(torch.autograd.grad(loss, optimiser.weights))
            leaders = [top_columns(part, 10) + first for _, part in scores(watched)]
            merit = (
                summary(hits_of(watched, np.concatenate(leaders)), watched.codes)["map@10"]
                if leaders
                else epoch
            )
            if stopper.is_done(merit, {name: it.clone() for name, it in network.state_dict().items()}):
                break
    network.load_state_dict(stopper.best)
    return scores
