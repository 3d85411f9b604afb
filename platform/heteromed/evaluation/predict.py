"""What `rank` gives, for a whole split in one pass."""

import logging
from collections.abc import Sequence

import numpy as np

from heteromed.models.ranker import log_sum_exp, top_columns
from heteromed.publishing.catalogue import Model
from heteromed.publishing.vectors import model_properties, read_ranker
from heteromed.sampling.links import pull_links, pull_stays
from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

COLUMNS = ("stay", "rank", "code", "name", "probability", "score")


def predict(graph: Graph, model: Model, named: Sequence[str], split: str | None, top: int) -> Rows:
    ids, nodes = chosen_stays(graph, model, named, split)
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


def chosen_stays(
    graph: Graph, model: Model, named: Sequence[str], split: str | None
) -> tuple[list[str], list[int]]:
    if not named:
        ids, nodes = pull_stays(graph.read, split, model.settings.where)
        if not ids:
            raise NotFoundError(f"Model {model.name} has no {split} stays to rank. Choose another --split.")
        return ids, nodes
    if split:
        raise InputError("Give either stays or --split.")
    ids = list(dict.fromkeys(named))
    node_of = {row[0]: row[1] for row in graph.read(statement("status/stays_named"), ids=ids).values}
    if missing := [id for id in ids if id not in node_of]:
        raise NotFoundError(
            f"There is no stay {missing[0]!r}. Use the id from your file, with any --prefix of its load."
        )
    return ids, [node_of[id] for id in ids]
