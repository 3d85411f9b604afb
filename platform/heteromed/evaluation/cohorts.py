"""Finding the stays of each of the 20 disease groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import average_precision_score

from heteromed.evaluation.intervals import Estimate
from heteromed.evaluation.study import Study
from heteromed.models.data import Floats
from heteromed.publishing.catalogue import Model
from heteromed_cypher.errors import NotFoundError
from heteromed_cypher.rows import Row
from heteromed_cypher.schema import DISEASE_GROUPS

MEAN = "mean"
# In a split of 1,000 stays or more. A smaller one must make do with 3%.
_FEWEST_CASES = 30


def cohort_rows(study: Study, models: Sequence[Model], baselines: Sequence[str]) -> list[Row]:
    """A model of codes scores a group by the sum of its codes' probabilities. Baselines are fitted to the groups."""
    try:
        grouped = Study(study.graph, replace(study.settings, target=DISEASE_GROUPS), study.split)
    except NotFoundError as error:
        raise NotFoundError(
            f"Disease groups need ICD-9 or ICD-10 diagnoses, and no {study.split} stay has one."
        ) from error
    vocabulary = grouped.data.vocabulary
    truth = grouped.truth.matrix(vocabulary)[:, vocabulary.first_diagnosis :].toarray() > 0
    fewest = min(_FEWEST_CASES, max(len(truth) * _FEWEST_CASES // 1000, 2))
    scored = np.flatnonzero(np.minimum(truth.sum(axis=0), (~truth).sum(axis=0)) >= fewest)
    if not len(scored):
        raise NotFoundError(
            f"No disease group has {fewest} {study.split} stays with it and {fewest} without."
        )
    scores = {model.name: _summed(grouped, model) for model in models}
    scores |= {
        name: np.concatenate([part for _, part in grouped.baseline_scores(name)]) for name in baselines
    }

    rows = []
    for name, table in scores.items():
        aurocs = [grouped.resampler.auroc(truth[:, n], table[:, n]) for n in scored]
        auprcs = [float(average_precision_score(truth[:, n], table[:, n])) for n in scored]
        rows += [
            {
                "model": name,
                "group": vocabulary.diagnoses[n].name,
                "stays": int(truth[:, n].sum()),
                **auroc.cells("auroc"),
                "auprc": auprc,
            }
            for n, auroc, auprc in zip(scored, aurocs, auprcs, strict=True)
        ]
        mean = Estimate.mean(aurocs).cells("auroc")
        rows.append(
            {"model": name, "group": MEAN, "stays": len(truth), **mean, "auprc": float(np.mean(auprcs))}
        )
    return sorted(rows, key=lambda row: (row["group"] == MEAN, row["group"]))


def _summed(grouped: Study, model: Model) -> Floats:
    ranker, stays = grouped.ranker(model)
    groups, own = grouped.data.vocabulary, ranker.vocabulary
    columns = (
        groups.rows_of(grouped.groups_of(own.nodes[own.first_diagnosis :], DISEASE_GROUPS)[0])
        - groups.first_diagnosis
    )
    (members,) = np.nonzero(columns >= 0)
    shape = len(columns), len(groups.diagnoses)
    membership = csr_array((np.ones(len(members), np.float32), (members, columns[members])), shape).toarray()
    return np.concatenate([chances @ membership for _, chances in ranker.chances(stays.links)])
