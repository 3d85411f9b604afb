"""Ranking quality with intervals: in all, against each baseline, and broken down."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heteromed.cohort import PROPERTY_SPELLINGS
from heteromed.evaluation.intervals import Estimate
from heteromed.evaluation.study import Entrant, Study
from heteromed.models.data import Mask
from heteromed.models.metrics import stay_metrics
from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.rows import Row
from heteromed_cypher.schema import CHAPTERS, KINDS
from heteromed_cypher.statements import statement

BREAKDOWNS = ("sex", "age", "ethnicity", "chapter", "rarity", "recurrence")
_RARITIES = {
    0: "never in training",
    1: "in 1 to 9 training stays",
    10: "in 10 to 99",
    100: "in 100 to 999",
    1000: "in 1,000 or more",
}
_MOST_LEVELS = 30


def estimates(study: Study, entrant: Entrant, codes: Mask | None = None) -> dict[str, Estimate]:
    """Every metric: over all true codes, or over these alone and the stays that have one."""
    truth = study.truth if codes is None else study.truth.keeping(codes)
    among = truth.lengths > 0
    return study.resampler.means(stay_metrics(entrant.hits(truth)[among], truth.lengths[among]), among)


def summary_rows(
    study: Study, entrants: Sequence[Entrant], lead: str, codes: Mask | None = None
) -> list[Row]:
    """`gain` is the MAP@10 of the model named `lead`, less the row's."""
    found = {entrant.name: estimates(study, entrant, codes) for entrant in entrants}
    stays = len(study.truth) if codes is None else len(np.unique(study.truth.owners[codes]))
    rows = []
    for name, metrics in found.items():
        row: Row = {"model": name, "split": study.split, "stays": stays} | {
            key: it.value for key, it in metrics.items()
        }
        for key, estimate in metrics.items():
            row |= estimate.cells(key)
        gain = (found[lead]["map@10"] - metrics["map@10"]).cells("gain")
        rows.append(row | (dict.fromkeys(gain) if name == lead else gain))
    return rows


def difference_rows(study: Study, models: Sequence[Entrant], baselines: Sequence[Entrant]) -> list[Row]:
    found = {entrant.name: estimates(study, entrant) for entrant in (*models, *baselines)}
    return [
        {
            "model": model.name,
            "baseline": baseline.name,
            "metric": key,
            **(own - found[baseline.name][key]).cells("gain"),
        }
        for model in models
        for baseline in baselines
        for key, own in found[model.name].items()
    ]


def breakdown_rows(
    study: Study, entrants: Sequence[Entrant], lead: str, by: str, fewest: int = 1
) -> list[Row]:
    """Levels of fewer than `fewest` stays are pooled, with the next smallest if need be, so no subtraction tells them."""
    levels, owners = _levels(study, by), study.truth.owners
    sizes = {level: len(np.unique(owners[levels == level])) for level in np.unique(levels).tolist()}
    pooled: list[str] = []
    for level in sorted(sizes, key=sizes.__getitem__):
        in_pool = len(np.unique(owners[np.isin(levels, pooled)]))
        if sizes[level] < fewest or 0 < in_pool < fewest or len(sizes) - len(pooled) > _MOST_LEVELS:
            pooled.append(level)
    order = [it for it in _RARITIES.values() if it in sizes] if by == "rarity" else sizes
    masks = {level: levels == level for level in order if level not in pooled}
    if pooled:
        masks["other, smaller groups"] = np.isin(levels, pooled)
    return [
        {"by": by, "level": level} | row
        for level, codes in masks.items()
        for row in summary_rows(study, entrants, lead, codes)
    ]


def _levels(study: Study, by: str) -> np.ndarray:
    """The level of each true code: its own, or its stay's."""
    truth = study.truth
    if by == "recurrence":
        return np.where(study.earlier.holds(truth.owners, truth.nodes), "recurring", "new")
    if by == "rarity":
        counts = np.append(study.data.train.links.sum(axis=0), 0)[study.data.vocabulary.rows_of(truth.nodes)]
        return np.array(list(_RARITIES.values()))[np.searchsorted(list(_RARITIES), counts, "right") - 1]
    if by == "chapter":
        nodes, places = np.unique(truth.nodes, return_inverse=True)
        return np.array(study.groups_of(nodes, CHAPTERS)[1])[places]
    kind = KINDS.get(PROPERTY_SPELLINGS.get(by, by))
    kind = kind if kind and kind.demographic else None
    rows = study.graph.read(statement("training/levels", kind=kind), stays=study.nodes, property=by).scalar()
    values = [value for (value,) in rows]
    if not kind and not any(value is not None for value in values):
        known = [*BREAKDOWNS, *study.graph.read(statement("training/stay_properties")).column("key")]
        raise InputError(f"No scored stay has the property {by!r}. {choices_hint(by, dict.fromkeys(known))}")
    return np.array(_labelled(values))[truth.owners]


def _labelled(values: Sequence[Any]) -> list[str]:
    """Dates go by year, and numbers with many values by quarter of the stays."""
    values = [getattr(value, "year", value) for value in values]
    numbers = [value for value in values if isinstance(value, int | float)]
    if len(set(numbers)) > _MOST_LEVELS:
        cuts = np.unique(np.quantile(numbers, [0, 0.25, 0.5, 0.75], method="lower"))
        values = [f"from {cuts[cuts <= it][-1]:g}" if isinstance(it, int | float) else it for it in values]
    return ["unknown" if value is None else str(value) for value in values]
