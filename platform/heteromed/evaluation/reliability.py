"""Whether probabilities and conformal sets keep their word."""

import numpy as np

from heteromed.evaluation.study import Study
from heteromed.models.data import Floats, Mask
from heteromed.models.metrics import hits_of
from heteromed.models.ranker import top_columns
from heteromed.publishing.catalogue import Model
from heteromed_cypher.rows import Row

_BINS = 10
_PERCENTS = (30, 50, 70, 80, 90, 95)


def calibration_rows(study: Study, model: Model) -> list[Row]:
    """The reliability curve of each stay's top ten."""
    ranker, stays = study.ranker(model)
    columns, chances = [], []
    for _, part in ranker.chances(stays.links):
        columns.append(top_columns(part, 10))
        chances.append(np.take_along_axis(part, columns[-1], axis=1))
    hits = hits_of(stays, np.concatenate(columns) + ranker.vocabulary.first_diagnosis)
    return [{"model": model.name} | row for row in reliability(np.concatenate(chances).ravel(), hits.ravel())]


def reliability(chances: Floats, came_true: Mask) -> list[Row]:
    """A row for each tenth of probability, and one for `all`, whose error is their mean by weight."""
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)

    def row(label: str, among: Mask) -> Row:
        predicted, observed = float(chances[among].mean(dtype=np.float64)), float(came_true[among].mean())
        counted = {"bin": label, "predictions": int(among.sum())}
        return counted | {"predicted": predicted, "observed": observed, "error": abs(predicted - observed)}

    rows = [row(f"{n / _BINS:.1f} to {(n + 1) / _BINS:.1f}", bins == n) for n in np.unique(bins)]
    return [
        *rows,
        row("all", bins >= 0) | {"error": sum(it["error"] * it["predictions"] for it in rows) / len(bins)},
    ]


def coverage_rows(study: Study, model: Model) -> list[Row]:
    ranker, stays = study.ranker(model)
    truth = stays.links[:, ranker.vocabulary.first_diagnosis :]
    percents = [percent for percent in _PERCENTS if percent < len(ranker.thresholds)]
    covered, sizes = np.zeros((2, len(percents), len(stays)))
    for rows, chances in ranker.chances(stays.links):
        for n, percent in enumerate(percents):
            chosen = chances >= ranker.thresholds[percent]
            sizes[n, rows], covered[n, rows] = chosen.sum(axis=1), truth[rows].multiply(chosen).sum(axis=1)
    return [
        {"model": model.name, "asked": percent / 100}
        | study.resampler.means({"it": covered[n] / stays.codes})["it"].cells("covered")
        | {"median_size": float(np.median(sizes[n]))}
        for n, percent in enumerate(percents)
    ]
