"""From a file to the graph. The copy is built out of sight, and one transaction puts it in the old graph's place."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from heteromed.backups.archive import Reader
from heteromed.backups.save import stored_schema
from heteromed.backups.values import Vector, decoded
from heteromed.progress import progress
from heteromed.publishing import catalogue
from heteromed_cypher.errors import InputError
from heteromed_cypher.graph import Graph, Transaction
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.statements import statement
from heteromed_cypher.writing import delete_hidden

_CREATE = re.compile(r"CREATE (CONSTRAINT|\w+ INDEX) `([^`]|``)+`")
# The labels of some nodes, and the ids that they have now.
_Written = list[tuple[list[str], list[int]]]


def check_target(graph: Graph, *, replace: bool, managed: bool) -> None:
    nodes, foreign = graph.read(statement("admin/contents")).values[0]
    if foreign and not managed:
        raise InputError(
            f"Neo4j at {graph.address.uri} holds {foreign:,} nodes that HeteroMed did not write, and will not "
            "replace. Restore into an empty database, or unset NEO4J_URI to use the managed one."
        )
    if nodes and not replace:
        raise InputError(
            "This database is not empty. Restore into another --home, or add --replace to erase what it holds."
        )


def restore(graph: Graph, backup: Reader, *, managed: bool) -> None:
    """The caller must be the sole writer. After an interruption, the next writer deletes what is out of sight."""
    with progress("Restoring", len(backup)) as advance:
        written = _write_hidden(graph, backup, advance)
    _create_schema(graph, next(backup.parts("schema")))

    def switch(transaction: Transaction) -> None:
        transaction.run(statement("admin/hide"), everything=managed)
        for labels, nodes in written:
            transaction.run(statement("admin/reveal"), labels=labels, nodes=nodes)

    graph.transact(switch)
    delete_hidden(graph)


def _write_hidden(graph: Graph, backup: Reader, advance: Callable[[int], None]) -> _Written:
    written: _Written = []
    new_ids: dict[int, int] = {}
    for part, nodes in in_parallel(lambda part: (part, _write_nodes(graph, part)), backup.parts("nodes")):
        new_ids.update(zip(part["ids"], nodes, strict=True))
        written.append((part["labels"], nodes))
        advance(1)
    for _ in in_parallel(partial(_write_links, graph, new_ids), backup.parts("links")):
        advance(1)
    return written


def _write_nodes(graph: Graph, part: dict[str, Any]) -> list[int]:
    maps = _decoded(part["properties"])
    vectors = [{key: it.pop(key) for key in list(it) if isinstance(it[key], Vector)} for it in maps]
    return graph.write(statement("admin/write_nodes"), properties=maps, vectors=vectors).scalar()


def _write_links(graph: Graph, new_ids: dict[int, int], part: list[dict[str, Any]]) -> None:
    def write(links: dict[str, Any], transaction: Transaction) -> None:
        # Each node is looked up once, and links name it by its place in that list.
        nodes, places = np.unique([links["sources"], links["targets"]], return_inverse=True)
        sources, targets = places.reshape(2, -1).tolist()
        transaction.run(
            statement("admin/write_links"),
            nodes=[new_ids[node] for node in nodes.tolist()],
            type=links["type"],
            sources=sources,
            targets=targets,
            properties=_decoded(links["properties"]),
        )

    for links in part:
        graph.transact(partial(write, links))


def _decoded(maps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{key: decoded(value) for key, value in properties.items()} for properties in maps]


def _create_schema(graph: Graph, wanted: dict[str, str]) -> None:
    catalogue.sweep(graph)
    present = stored_schema(graph)
    clashing = {name for name in present.keys() & wanted.keys() if present[name] != wanted[name]}
    # Both graphs may have a model of the same number, with vectors of different lengths.
    for model in catalogue.all_models(graph):
        if clashing.intersection(model.names.values()):
            catalogue.drop(graph, model)
    for name in wanted.keys() - stored_schema(graph).keys():
        if not (head := _CREATE.match(wanted[name])):
            raise InputError(
                f"The backup's entry for {name!r} creates no index or constraint. Try another copy."
            )
        graph.write(f"{head[0]} IF NOT EXISTS{wanted[name][head.end() :]}")
    graph.read(statement("admin/await_indexes"))
