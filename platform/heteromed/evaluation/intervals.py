"""95% intervals by resampling patients, whose stays are not independent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.stats import rankdata

from heteromed.models.data import Floats, Ints, Mask

_DRAWS = 1000
# More patients than this are drawn in blocks, which leaves the variance as it is and bounds the time.
_MOST_BLOCKS = 4000


@dataclass(frozen=True)
class Estimate:
    value: float
    # The value in each resampling. Differences of one resampler's estimates are thus paired.
    draws: Floats

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.draws - other.draws)

    @classmethod
    def mean(cls, estimates: Sequence[Estimate]) -> Estimate:
        return cls(
            float(np.mean([it.value for it in estimates])), np.mean([it.draws for it in estimates], axis=0)
        )

    def cells(self, name: str) -> dict[str, float]:
        low, high = np.percentile(self.draws, [2.5, 97.5])
        return {name: self.value, f"{name}_low": float(low), f"{name}_high": float(high)}


class Resampler:
    def __init__(self, patients: Ints) -> None:
        """`patients` numbers the patient of each case, in an order that does not depend on loading."""
        blocks = np.unique(patients, return_inverse=True)[1] % _MOST_BLOCKS
        count = int(blocks.max()) + 1
        self._members = csr_array((np.ones(len(blocks)), (blocks, np.arange(len(blocks)))))
        drawn = (
            np.random.default_rng(0).integers(count, size=(_DRAWS, count))
            + np.arange(_DRAWS)[:, None] * count
        )
        self._weights = (
            np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float64)
        )

    def means(self, columns: Mapping[str, Floats | Mask], among: Mask | None = None) -> dict[str, Estimate]:
        """The mean of each column, which has a value for each case, or for each of those `among`."""
        members = self._members if among is None else self._members[:, np.flatnonzero(among)]
        values = np.column_stack(list(columns.values()))
        means = values.mean(axis=0, dtype=np.float64)
        sums, counts = self._weights @ (members @ values), self._weights @ members.sum(axis=1)
        # A resampling may miss a small group altogether.
        draws = np.where(counts[:, None] > 0, sums / np.maximum(counts, 1)[:, None], means)
        return {name: Estimate(float(means[n]), draws[:, n]) for n, name in enumerate(columns)}

    def auroc(self, truth: Mask, scores: Floats) -> Estimate:
        """Resamples each case's share of rightly ordered pairs (DeLong's placements), so no draw needs a sort."""
        ranks = rankdata(scores)
        of_true = (ranks[truth] - rankdata(scores[truth])) / (~truth).sum()
        of_false = 1 - (ranks[~truth] - rankdata(scores[~truth])) / truth.sum()
        one, other = self.means({"it": of_true}, truth)["it"], self.means({"it": of_false}, ~truth)["it"]
        return Estimate(one.value, (one.draws + other.draws - one.value).clip(0, 1))
