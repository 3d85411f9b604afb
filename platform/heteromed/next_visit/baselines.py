"""What a next-visit model must beat. Each gives the chances of every class after some windows."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from heteromed.models.data import Floats, Ints
from heteromed.models.visits import Visits

_MOST_WINDOWS = 100_000
_PENALTIES = (1000 / 3, 50, 10)


def commonest(train: Visits, visits: Visits, windows: Ints) -> Floats:
    return np.tile(_shares(train), (len(windows), 1))


def repeat(train: Visits, visits: Visits, windows: Ints) -> Floats:
    """The last class, as often as training visits repeat it, and otherwise the usual mix."""
    again = (np.trace(train.transitions()) + 1) / (len(train.windows) + 2)
    lasts = np.eye(train.class_count)[visits.classes[windows]]
    # However seldom it comes true, the last class stays the prediction.
    again = max(again, _shares(train).max() / (1 + _shares(train).max()) + 1e-6)
    return again * lasts + (1 - again) * _shares(train)


def markov(train: Visits, visits: Visits, windows: Ints) -> Floats:
    counts = train.transitions() + 5 * _shares(train)
    return (counts / counts.sum(axis=1, keepdims=True))[visits.classes[windows]]


def logistic(train: Visits, visits: Visits, windows: Ints) -> Floats:
    """The penalty is chosen on the last fifth of the training windows."""
    from sklearn.linear_model import LogisticRegression

    sample = train.windows[:: len(train.windows) // _MOST_WINDOWS + 1]
    features, targets, cut = train.features(sample), train.classes[sample + 1], len(sample) * 4 // 5
    if len(np.unique(targets[:cut])) < 2:
        return commonest(train, visits, windows)

    def chances(penalty: float, fitted: slice, asked: csr_array) -> Floats:
        model = LogisticRegression(alpha=penalty, tol=1e-3, max_iter=300).fit(
            features[fitted], targets[fitted]
        )
        table = np.tile(0.001 * _shares(train), (asked.shape[0], 1))
        table[:, model.classes_] += 0.999 * model.predict_proba(asked)
        return table

    def likelihood(penalty: float) -> float:
        table = chances(penalty, slice(cut), features[cut:])
        return float(np.log(table[np.arange(len(table)), targets[cut:]]).sum())

    return chances(max(_PENALTIES, key=likelihood), slice(None), visits.features(windows))


def _shares(train: Visits) -> Floats:
    counts = np.bincount(train.targets, minlength=train.class_count) + 0.5
    return counts / counts.sum()


BASELINES: dict[str, Callable[[Visits, Visits, Ints], Floats]] = {
    "commonest": commonest,
    "repeat": repeat,
    "markov": markov,
    "logistic": logistic,
}
