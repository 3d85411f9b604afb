"""What `rank` gives, for a whole split in one pass."""

import logging

import numpy as np

from heteromed.models.ranker import log_sum_exp, top_columns
from heteromed.publishing.catalogue import Model
from heteromed.publishing.vectors import model_properties, read_ranker
from heteromed.sampling.links import pull_links, pull_stays
from heteromed_cypher.errors import NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows

log = logging.getLogger("heteromed")

COLUMNS = ("stay", "rank", "code", "name", "probability", "score")


def predict(graph: Graph, model: Model, split: str | None, top: int) -> Rows:
    ids, nodes = pull_stays(graph.read, split, model.settings.where)
    if not ids:
        raise NotFoundError(f"Model {model.name} has no {split} stays to rank. Choose another --split.")
    ranker = read_ranker(graph, model_properties(graph, model.name))
    pulled = pull_links(graph.read, nodes, model.settings.inputs, model.settings.within)
    pulled.warn_of_untimed("these")
    links = pulled.as_stays(ranker.vocabulary).links
    rankable = np.diff(links.indptr) > 0
    if not rankable.all():
        log.warning(
            "%s stays have no finding that the model knows, and were left out.", f"{(~rankable).sum():,}"
        )

    stays = np.array(ids, object)[rankable]
    codes, names = np.array([(it.code, it.name) for it in ranker.vocabulary.diagnoses], object).T
    values: list[tuple[object, ...]] = []
    for rows, scores in ranker.scores(links[rankable]):
        columns = top_columns(scores, top)
        best = np.take_along_axis(scores, columns, axis=1).astype(np.float64)
        probabilities = ranker.probabilities(best - log_sum_exp(scores))
        ranks = np.arange(1, columns.shape[1] + 1)
        cells = np.broadcast_arrays(
            stays[rows, None], ranks, codes[columns], names[columns], probabilities, best
        )
        values += zip(*(column.ravel().tolist() for column in cells), strict=True)
    return Rows(COLUMNS, values)
