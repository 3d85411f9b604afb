"""Scores to probabilities, by logistic regression over all pairs of a validation stay and a code; and conformal sets."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from heteromed.models.data import Floats, Stays
from heteromed.models.ranker import Ranker, log_sum_exp

_BINS_IN_A_UNIT = 64
_LOWEST = -40
# Below this share a pair weighs less, or the many unlikely codes would set the curve for the few that users see.
_LIKELY_SHARE, _LEAST_WEIGHT = 0.02, 0.02
_TOTAL_WEIGHT = 5


def calibrated(ranker: Ranker, validation: Stays, codes_in_a_stay: float) -> Ranker:
    # Millions of pairs fit in a fine histogram of their log shares.
    bins = -_LOWEST * _BINS_IN_A_UNIT + 1
    pairs, carried, covered = np.zeros((3, bins))
    truth = validation.links[:, ranker.vocabulary.first_diagnosis :]
    for rows, scores in ranker.scores(validation.links):
        places = np.minimum((log_sum_exp(scores) - scores) * _BINS_IN_A_UNIT, bins - 1).astype(np.intp)
        pairs += np.bincount(places.ravel(), minlength=bins)
        stay, code = truth[rows].nonzero()
        carried += np.bincount(places[stay, code], minlength=bins)
        covered += np.bincount(places[stay, code], 1 / validation.codes[rows][stay], bins)
    log_shares = -(np.arange(bins) + 0.5) / _BINS_IN_A_UNIT
    features = np.stack([log_shares, np.exp(log_shares), np.ones(bins)], axis=1)
    weights = np.clip(np.exp(log_shares) / _LIKELY_SHARE, _LEAST_WEIGHT, 1)
    # With few validation stays or none, a code's chance stays near its share times the codes in a stay.
    prior = np.array([1.0, 1.0, np.log(codes_in_a_stay)])

    def loss(line: Floats) -> tuple[float, Floats]:
        logits = features @ line
        softplus = np.logaddexp(0, logits)
        chances, away = np.exp(logits - softplus), line - prior
        # The weights must not keep the probabilities from adding up to the codes that stays carry.
        pull = _TOTAL_WEIGHT * (surplus := pairs @ chances - carried.sum()) / (carried.sum() + 1)
        errors = weights * (pairs * chances - carried) + 2 * pull * pairs * chances * (1 - chances)
        fit = weights @ (pairs * softplus - carried * logits)
        return fit + pull * surplus + away @ away, errors @ features + 2 * away

    # These bounds keep probabilities in the order of the scores.
    slope, bend, intercept = minimize(loss, prior, jac=True, bounds=[(0.01, None), (0, None), (None, None)]).x
    ranker = replace(ranker, slope=float(slope), bend=float(bend), intercept=float(intercept))
    # Conformal risk control: the next stay is counted as wholly missed.
    reached = np.searchsorted(covered.cumsum() / (len(validation) + 1), np.arange(100) / 100)
    edges = -(reached[reached < bins - 1] + 1) / _BINS_IN_A_UNIT
    return replace(ranker, thresholds=ranker.probabilities(edges).tolist())
