"""Models beside the popularity baseline, on the same stays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heteromed.models.data import Mask, Stays, Vocabulary
from heteromed.models.metrics import hits_of, ranker_hits, summary
from heteromed.publishing.catalogue import BASELINE, Model
from heteromed.publishing.vectors import model_properties, read_ranker
from heteromed.sampling.links import pull_links, pull_stays
from heteromed_cypher.errors import NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS


def evaluate(graph: Graph, models: Sequence[Model], split: str) -> Rows:
    rows: list[dict[str, Any]] = []
    for cohort in dict.fromkeys(tuple(model.settings.where) for model in models):
        _, nodes = pull_stays(graph.read, split, cohort)
        suffix = f" ({' and '.join(cohort)})" if cohort else ""
        baseline = []
        for model in (model for model in models if tuple(model.settings.where) == cohort):
            ranker = read_ranker(graph, model_properties(graph, model.name))
            pulled = pull_links(
                graph.read, nodes, [*model.settings.inputs, DIAGNOSIS.name], model.settings.within
            )
            pulled.warn_of_untimed(split)
            stays = pulled.as_stays(ranker.vocabulary)[pulled.codes > 0]
            if len(stays):
                rows.append(_row(model.name, split, stays, ranker_hits(ranker, stays)))
                # Models of one cohort share a baseline: that of the newest.
                baseline = [
                    _row(BASELINE + suffix, split, stays, _popularity_hits(model, ranker.vocabulary, stays))
                ]
        rows += baseline
    if not rows:
        raise NotFoundError(
            f"No {split} stay has a diagnosis to score. Load some, or choose another --split."
        )
    return Rows.of(list(rows[0]), rows)


def _popularity_hits(model: Model, vocabulary: Vocabulary, stays: Stays) -> Mask:
    row_of = {concept.id: row for row, concept in enumerate(vocabulary.concepts)}
    return hits_of(stays, np.tile([row_of[id] for id in model.commonest], (len(stays), 1)))


def _row(name: str, split: str, stays: Stays, hits: Mask) -> dict[str, Any]:
    return {"model": name, "split": split, "stays": len(stays), **summary(hits, stays.codes)}
