"""Ranking quality. A true code that the model has never seen counts as a miss."""

from typing import Any

import numpy as np

from heteromed.models.data import Floats, Ints, Mask, Stays
from heteromed.models.ranker import Ranker, top_columns

CUTOFFS = (3, 5, 10)


def hits_of(stays: Stays, columns: Ints) -> Mask:
    """Whether each stay has the concepts in its row of `columns`."""
    rows = np.repeat(np.arange(len(stays)), columns.shape[1])
    return np.reshape(stays.links[rows, columns.ravel()], columns.shape) > 0


def ranker_hits(ranker: Ranker, stays: Stays) -> Mask:
    best = [top_columns(scores, max(CUTOFFS)) for _, scores in ranker.scores(stays.links)]
    return hits_of(stays, np.concatenate(best) + ranker.vocabulary.first_diagnosis)


def average_precision(hits: Mask, codes: Ints, k: int) -> Floats:
    """For each stay, divided by min(k, true codes), so that a perfect ranking gets 1."""
    hits = hits[:, :k]
    precisions = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return (precisions * hits).sum(axis=1) / np.minimum(codes, k)


def stay_metrics(hits: Mask, codes: Ints) -> dict[str, Floats]:
    return dict[str, Any](
        {f"map@{k}": average_precision(hits, codes, k) for k in CUTOFFS}
        | {f"recall@{k}": hits[:, :k].sum(axis=1) / codes for k in CUTOFFS}
        | {f"hit@{k}": hits[:, :k].any(axis=1).astype(np.float64) for k in CUTOFFS}
    )


def summary(hits: Mask, codes: Ints) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in stay_metrics(hits, codes).items()}
