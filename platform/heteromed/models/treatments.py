"""The chance of each treatment, by ridge regression on the stay vector. It fits in a second, under either preset."""

import numpy as np

from heteromed.models.data import Floats, Ints, TrainingData
from heteromed.models.ranker import Ranker

_MOST_STAYS = 100_000
# The penalty weighs as much as this many stays.
_PENALTY_STAYS = 300


def treatment_lines(ranker: Ranker, data: TrainingData, rows: Ints) -> Floats:
    """For these rows of the vocabulary: a weight for each dimension of the stay vector, and then a bias."""
    links = data.train[:: len(data.train) // _MOST_STAYS + 1].links
    given, vectors = links[:, rows] > 0, ranker.stay_vectors(links)
    centre = vectors.mean(axis=0)
    vectors -= centre
    gram = (vectors.T @ vectors).astype(np.float64)
    gram += np.eye(len(gram)) * (_PENALTY_STAYS * gram.diagonal().mean() / len(vectors) + 1e-9)
    weights = np.linalg.solve(gram, (given.T @ vectors).T).T
    return np.column_stack([weights, given.mean(axis=0) - weights @ centre])
