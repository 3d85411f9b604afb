"""Vectors onto nodes, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from heteromed.models.data import Concept, Floats, Ints, Vocabulary
from heteromed.models.ranker import Ranker
from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.schema import DIAGNOSIS
from heteromed_cypher.statements import statement

_NUMBERS_IN_A_TRANSACTION = 200_000


def write_vectors(graph: Graph, property: str, nodes: Ints, vectors: Floats) -> None:
    step = _NUMBERS_IN_A_TRANSACTION // vectors.shape[1]

    def write(start: int) -> None:
        rows = slice(start, start + step)
        cypher = statement("models/write_vectors")
        graph.write(cypher, property=property, nodes=nodes[rows].tolist(), vectors=vectors[rows].tolist())

    list(in_parallel(write, range(0, len(nodes), step)))


def write_properties(graph: Graph, nodes: Ints, columns: Mapping[str, Sequence[Any]], step: int) -> None:
    """The columns' names must be a model's own property names."""
    cypher = statement("models/write_properties", names=list(columns))

    def write(start: int) -> None:
        rows = slice(start, start + step)
        graph.write(cypher, nodes=nodes[rows].tolist(), columns=[list(it[rows]) for it in columns.values()])

    list(in_parallel(write, range(0, len(nodes), step)))


def padded(vectors: Floats) -> tuple[Floats, float]:
    """Each vector with a filler that gives all the same length, and that length."""
    squares = (vectors.astype(np.float64) ** 2).sum(axis=1)
    longest = squares.max(initial=0) + 1
    return np.column_stack([vectors, np.sqrt(longest - squares)]), float(np.sqrt(longest))


def ranker_properties(ranker: Ranker) -> dict[str, Any]:
    return {
        "dimensions": len(ranker.offset),
        "offset": ranker.offset.tolist(),
        "pooling": ranker.pooling,
        "relu": ranker.relu,
        "slope": ranker.slope,
        "bend": ranker.bend,
        "intercept": ranker.intercept,
        "thresholds": list(ranker.thresholds),
        **{f"weight_{kind}": weight for kind, weight in ranker.weights.items()},
    }


def read_ranker(
    graph: Graph, stored: dict[str, Any], only: Sequence[int] | None = None, ranked: str = DIAGNOSIS.name
) -> Ranker:
    """The ranker of a Model node's properties: whole, or for `only` these nodes. A treatment can be the `ranked` kind."""
    weights = {
        key.removeprefix("weight_"): value for key, value in stored.items() if key.startswith("weight_")
    }
    size = stored["dimensions"]

    def read(kinds: list[str]) -> Sequence[Sequence[Any]]:
        return graph.read(
            statement("models/read_vectors", only=only is not None),
            kinds=kinds,
            nodes=only,
            property=stored["property"],
            lead=stored["lead_property"],
            padded=stored["padded_property"],
            stays=stored["stays_property"],
        ).values

    by_node = {row[0]: row for rows in in_parallel(read, [list(weights), [ranked]]) for row in rows}
    vocabulary = Vocabulary(
        Concept(node, id, DIAGNOSIS.name if kind == ranked else kind, code, name, stays=stays)
        for node, id, kind, code, name, _, _, stays in by_node.values()
    )
    vectors, leads = ([by_node[concept.node][n] for concept in vocabulary.concepts] for n in (5, 6))
    return Ranker(
        vocabulary=vocabulary,
        vectors=np.array([vector[:size] for vector in vectors], np.float32).reshape(-1, size),
        lead_rows=np.flatnonzero([lead is not None for lead in leads]),
        lead_vectors=np.array([lead for lead in leads if lead is not None], np.float32).reshape(-1, size),
        biases=np.array([vector[size] for vector in vectors[vocabulary.first_diagnosis :]], np.float32),
        offset=np.array(stored["offset"], np.float32),
        weights=weights,
        **{key: stored[key] for key in ("pooling", "relu", "slope", "bend", "intercept", "thresholds")},
    )


def model_properties(graph: Graph, name: str) -> dict[str, Any]:
    properties: dict[str, Any] = graph.read(statement("models/properties"), name=name).scalar()
    return properties
