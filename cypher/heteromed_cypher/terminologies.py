"""Terminologies that a database keeps, so that every later load and answer uses the same ones."""

from heteromed_cypher.graph import Graph
from heteromed_cypher.statements import statement


def stored_terminologies(graph: Graph, *names: str) -> dict[str, str]:
    return dict(map(tuple, graph.read(statement("load/terminologies"), names=list(names)).values))


def store_terminology(graph: Graph, name: str, text: str) -> None:
    """The caller must be the sole writer."""
    graph.write(statement("load/store_terminology"), name=name, text=text)
