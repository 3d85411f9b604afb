"""Vectors in two dimensions."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from heteromed.models.data import Floats

# With fewer different vectors, there is nothing to draw.
FEWEST_POINTS = 5


def pca(vectors: Floats, dimensions: int = 2) -> Floats:
    return PCA(dimensions, random_state=0).fit_transform(vectors)


def t_sne(vectors: Floats) -> Floats:
    """Equal vectors are placed once."""
    distinct, places = np.unique(vectors, axis=0, return_inverse=True)
    perplexity = min(30, (len(distinct) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=500, angle=0.8, random_state=0).fit_transform(distinct)[
        places
    ]


def huddles(points: Floats, fewest: int) -> list[Floats]:
    """Groups of neighbouring points, each of `fewest` or more and under twice as many."""
    if fewest == 1:
        return list(points[:, None])
    if (groups := len(points) // fewest) < 2:
        return [points] * groups
    ordered = points[np.argsort(points[:, points.var(axis=0).argmax()], kind="stable")]
    cut = len(points) * (groups // 2) // groups
    return huddles(ordered[:cut], fewest) + huddles(ordered[cut:], fewest)
