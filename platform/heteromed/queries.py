"""Read-only queries by name or in Cypher, with plain values in the result."""

import re
from collections.abc import Mapping
from typing import Any

from neo4j import graph as entities
from neo4j import time

from heteromed.publishing.catalogue import find_model
from heteromed_cypher.catalogue import query_named, query_names
from heteromed_cypher.errors import InputError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows

_MODEL_PROPERTY = re.compile(
    r"embedding|(vector|lead|padded|sketch|row|stays|with|shared)_\d+|sketch_centre|sketch_projection|offset|weights"
)


def listing() -> Rows:
    queries = map(query_named, query_names())
    return Rows(
        ["name", "title", "parameters"], [(it.name, it.title, ", ".join(it.example)) for it in queries]
    )


def is_name(text: str) -> bool:
    return re.fullmatch(r"[\w-]+", text) is not None


def run(graph: Graph, name_or_cypher: str, parameters: Mapping[str, Any]) -> Rows:
    cypher = name_or_cypher
    if is_name(name_or_cypher):
        query = query_named(name_or_cypher)
        cypher, parameters = query.text, query.completed(parameters)
        if query.task:
            find_model(graph, None, query.task).warn_of_caveats()
    elif not cypher.strip():
        raise InputError("Give a query's name or a Cypher statement.")
    rows = graph.read(cypher, parameters)
    return Rows(rows.columns, [[plain(value) for value in row] for row in rows.values])


def plain(value: Any) -> Any:
    """Whole nodes come without their vectors, which can still be asked for by name."""
    match value:
        case entities.Node() | entities.Relationship():
            return {key: plain(item) for key, item in value.items() if not _MODEL_PROPERTY.fullmatch(key)}
        case entities.Path():
            return [plain(node) for node in value.nodes]
        case time.Date() | time.DateTime() | time.Time():
            return value.to_native()
        case time.Duration():
            return value.iso_format()
        case list():
            return [plain(item) for item in value]
        case dict():
            return {key: plain(item) for key, item in value.items()}
    return value
