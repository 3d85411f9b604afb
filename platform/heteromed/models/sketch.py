"""Short stay vectors for similarity search. Stays are alike when their findings lead to like scores."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from heteromed.models.data import Floats, TrainingData
from heteromed.models.ranker import Ranker

_DIMENSIONS = 48
_SAMPLE = 20_000


@dataclass(frozen=True)
class Sketcher:
    centre: Floats
    projection: Floats

    @classmethod
    def fitted(cls, ranker: Ranker, data: TrainingData) -> Sketcher:
        """The principal components of training stays' scores, with common diagnoses counting for more."""
        sample = data.train[:: len(data.train) // _SAMPLE + 1]
        vectors = ranker.stay_vectors(sample.links).astype(np.float64)
        centre = vectors.mean(axis=0)
        weights = np.sqrt(data.diagnosis_counts)
        diagnoses = ranker.diagnosis_vectors - np.average(ranker.diagnosis_vectors, axis=0, weights=weights)
        sizes, axes = np.linalg.eigh(diagnoses.T @ (diagnoses * weights[:, None]) / weights.sum())
        as_scores = axes * np.sqrt(np.maximum(sizes, 0))
        spread = (vectors - centre) @ as_scores
        components = np.linalg.eigh(spread.T @ spread).eigenvectors[:, ::-1][:, :_DIMENSIONS]
        return cls(centre.astype(np.float32), (as_scores @ components).astype(np.float32))

    def sketches(self, ranker: Ranker, links: csr_array) -> Floats:
        # The small constant keeps the cosine defined for a stay that sits on the centre.
        return (ranker.stay_vectors(links) - self.centre) @ self.projection + np.float32(1e-6)
