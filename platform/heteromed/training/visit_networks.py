"""The networks that predict a next visit. Each reads a window's last visit and those before it, and no later one."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from heteromed.models.data import Floats, Ints
from heteromed.models.settings import Settings
from heteromed.models.visits import Visits
from heteromed.training.bags import Bags, on_device

_HEADS, _TIME_FEATURES, _WIDTH = 4, 7, 32


class VisitNetwork(nn.Module):
    def __init__(self, words: Tensor, tokens: int, classes: int, settings: Settings) -> None:
        super().__init__()
        assert settings.history
        self.history = settings.history
        self.words = nn.Parameter(words.clone(), requires_grad=settings.embedding == "scratch")

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(logits, targets)

    def tensor(self, array: Floats | Ints) -> Tensor:
        return on_device(array, self.words.device)

    def pooled(self, links: csr_array, table: Tensor, power: float) -> Tensor:
        """Each row's sum, divided by its number of entries to this power."""
        lengths = np.diff(links.indptr)
        weights = np.repeat(np.maximum(lengths, 1.0) ** -power, lengths)
        return Bags.of(links.indptr, links.indices, self.words.device, weights).sums(table)


class PaperNetwork(VisitNetwork):
    """Mean code vectors with demographics, into an LSTM of 300 units and two dense layers of 20."""

    def __init__(self, words: Tensor, tokens: int, classes: int, settings: Settings) -> None:
        super().__init__(words, tokens, classes, settings)
        self.lstm = nn.LSTM(words.shape[1] + tokens, 300, batch_first=True)
        self.dense = nn.Sequential(
            nn.Linear(300, 20), nn.ReLU(), nn.Linear(20, 20), nn.ReLU(), nn.Linear(20, classes)
        )

    def forward(self, visits: Visits, windows: Ints) -> Tensor:
        back = np.arange(self.history)[::-1]
        present = back < visits.depths[windows, None]
        rows = np.where(present, windows[:, None] - back, windows[:, None]).ravel()
        vectors = torch.cat(
            [self.pooled(visits.words[rows], self.words, 1), self.tensor(visits.tokens[rows].toarray())], 1
        )
        sequences = vectors.unflatten(0, present.shape) * self.tensor(present.astype(np.float32))[..., None]
        return self.dense(self.lstm(sequences)[0][:, -1])

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """With the article's activity penalties. Its L1 term is constant on a softmax."""
        return super().loss(logits, targets) + 0.01 * logits.softmax(1).square().sum(1).mean()


class AttentionNetwork(VisitNetwork):
    """Attention over the whole history, whose weights vote for each earlier visit's own classes.

    One small network turns a class's votes into its score, for all classes alike, so repeating is learned once.
    """

    def __init__(self, words: Tensor, tokens: int, classes: int, settings: Settings) -> None:
        super().__init__(words, tokens, classes, settings)
        assert settings.dimensions and settings.dropout is not None
        size = settings.dimensions
        self.tokens, self.leads, self.classes = (
            nn.Parameter(torch.randn(rows, size) * 0.02) for rows in (tokens, tokens, classes)
        )
        self.from_words = nn.Linear(2 * words.shape[1], size)
        self.dropout = nn.Dropout(settings.dropout)
        self.from_visit = nn.Linear(size, 2 * _HEADS)
        self.from_time = nn.Sequential(nn.Linear(_TIME_FEATURES, 16), nn.ReLU(), nn.Linear(16, 2 * _HEADS))
        context = 2 * size + 2 * classes + 3
        self.direct, self.for_votes = nn.Linear(context, classes), nn.Linear(context, _WIDTH)
        self.if_backwards = nn.Linear(context, classes)
        self.of_class = nn.Parameter(torch.randn(classes, _WIDTH) * 0.1)
        self.from_votes, self.score = nn.Linear(2 * _HEADS + 6, _WIDTH), nn.Linear(_WIDTH, 1)
        nn.init.zeros_(self.direct.weight)

    def forward(self, visits: Visits, windows: Ints) -> Tensor:
        owners, back = visits.histories(windows, self.history)
        rows, places = np.unique(entries := windows[owners] - back, return_inverse=True)
        owner, classes, latest = (
            self.tensor(owners),
            self.tensor(visits.classes[entries]),
            self.tensor(np.flatnonzero(back == 0)),
        )
        vectors = self._visit_vectors(visits, rows).index_select(0, self.tensor(places))
        times = self.tensor(_times(visits, entries, windows[owners], back))

        def summed(values: Tensor) -> Tensor:
            return values.new_zeros(len(windows), *values.shape[1:]).index_add(0, owner, values)

        # Half of the heads share out one vote. The others count, so that many visits weigh more than few.
        sharing, counting = (self.from_visit(vectors) + self.from_time(times)).chunk(2, dim=1)
        sharing = (
            6 * torch.tanh(sharing / 6) - times[:, :1] * torch.arange(_HEADS, device=times.device)
        ).exp()
        sharing = sharing / summed(sharing).index_select(0, owner)
        weights = torch.cat([sharing, counting.sigmoid(), times[:, 1:3]], dim=1)
        count = len(self.classes)
        votes = weights.new_zeros(len(windows) * count, weights.shape[1]).index_add(
            0, owner * count + classes, weights
        )
        others = self.tensor(visits.all_classes[entries].toarray())
        by_others = [summed(others * weights[:, n, None]) for n in (1, _HEADS, 2 * _HEADS)]
        votes = torch.cat(
            [votes.unflatten(0, (-1, count)), torch.stack([*by_others, by_others[1].sign()], dim=2)], dim=2
        )

        known = summed(
            torch.stack(
                [torch.ones_like(times[:, 0]), times[:, 2] * times[:, 3], times[:, 1] * others.sum(1)], 1
            )
        )
        attended = summed(vectors * sharing[:, 1:2])
        context = torch.cat(
            [vectors[latest], attended, votes[..., 1], votes[..., 2 * _HEADS + 2], known.log1p()], dim=1
        )
        hidden = self.from_votes(votes.log1p() * 2) + self.for_votes(context)[:, None] + self.of_class
        logits = self.direct(context) + self.score(nn.functional.gelu(hidden)).squeeze(2)
        return logits + self.if_backwards(context) if visits.backwards else logits

    def _visit_vectors(self, visits: Visits, rows: Ints) -> Tensor:
        words = visits.words[rows]
        firsts = words.indptr[:-1][has_words := np.diff(words.indptr) > 0]
        first = csr_array(
            (np.ones(len(firsts)), words.indices[firsts], np.append(0, has_words.cumsum())), words.shape
        )
        coded = self.from_words(
            torch.cat([self.pooled(words, self.words, 0.5), self.pooled(first, self.words, 0)], dim=1)
        )
        others = self.pooled(visits.tokens[rows], self.tokens, 0.25) + self.pooled(
            visits.leads[rows], self.leads, 0
        )
        return self.dropout(coded + others + self.classes[self.tensor(visits.classes[rows])])


def _times(visits: Visits, entries: Ints, lasts: Ints, back: Ints) -> Floats:
    """Where each visit lies from its window's last one."""
    days = visits.days[lasts] - visits.days[entries]
    months = np.log1p(np.nan_to_num(days).clip(0) / 30)
    same_class = visits.classes[entries] == visits.classes[lasts]
    return np.column_stack(
        [np.log1p(back), back == 0, back == 1, months, days == 0, np.isnan(days), same_class]
    )


NETWORKS: dict[str, type[VisitNetwork]] = {"default": AttentionNetwork, "paper": PaperNetwork}
