"""From the graph to a file. Nothing here names a label or a property, so whatever is stored is saved."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from heteromed.backups import archive
from heteromed.backups.values import encoded
from heteromed.private_files import private_file
from heteromed.progress import progress
from heteromed_cypher.errors import QueryError
from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.statements import statement

_LINKS_IN_A_PART = 40_000
# A node with its vectors is about as large as this many links.
_NODE_WEIGHT = 20


def save(graph: Graph, path: Path) -> None:
    """The caller must be the sole writer, so that all parts show the same moment."""
    batches = [
        (labels, batch)
        for labels, nodes, degrees in graph.read(statement("admin/outline")).values
        for batch in _batches(nodes, degrees)
    ]
    known = {node for _, batch in batches for node in batch}
    version = graph.read(statement("schema/format_version")).scalar()
    with (
        private_file(path) as file,
        archive.writing(file, version) as parts,
        progress("Saving", len(batches)) as advance,
    ):
        parts.add("schema", stored_schema(graph))
        # So that `forget` can tell quickly which backups hold a patient.
        parts.add("patients", {row[0]: row[1] for row in graph.read(statement("admin/patients")).values})
        for nodes, links in in_parallel(partial(_read, graph), batches):
            if not all(known.issuperset(of_type["targets"]) for of_type in links):
                raise QueryError(
                    "Another program changed the graph meanwhile, so no backup was written. Run it again."
                )
            parts.add("nodes", nodes)
            parts.add("links", links)
            advance(1)


def stored_schema(graph: Graph) -> dict[str, str]:
    """The statement that creates each constraint and index, by name."""
    return {
        row[0]: row[1]
        for what in ("constraints", "indexes")
        for row in graph.read(statement(f"admin/{what}")).values
    }


def _batches(nodes: Sequence[int], degrees: Sequence[int]) -> Iterator[list[int]]:
    batch: list[int] = []
    size = 0
    for node, degree in zip(nodes, degrees, strict=True):
        if size >= _LINKS_IN_A_PART:
            yield batch
            batch, size = [], 0
        batch.append(node)
        size += degree + _NODE_WEIGHT
    yield batch


def _read(graph: Graph, batch: tuple[list[str], list[int]]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    labels, nodes = batch
    ids, properties = graph.read(statement("admin/read_nodes"), nodes=nodes).values[0]
    links = graph.read(statement("admin/read_links"), nodes=nodes).dicts()
    return (
        {"labels": labels, "ids": ids, "properties": _encoded(properties)},
        [of_type | {"properties": _encoded(of_type["properties"])} for of_type in links],
    )


def _encoded(maps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{key: encoded(value) for key, value in properties.items()} for properties in maps]
