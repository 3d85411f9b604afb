"""One writer at a time, on any server."""

import getpass
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import neo4j

from heteromed_cypher.errors import QueryError, ServerError
from heteromed_cypher.graph import Graph, Transaction
from heteromed_cypher.schema import FORMAT_VERSION
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")


@contextmanager
def sole_writer(graph: Graph, command: str) -> Iterator[None]:
    """Wait for other writers, then keep them out.

    The lock belongs to an open transaction, so the server frees it however the client ends.
    """
    _ensure_schema(graph)
    others = graph.read(statement("schema/writers")).column("writer")
    if others:
        log.warning("Waiting for %s to finish.", others[0])
    writer = f"`{command}` (user {getpass.getuser()}, process {os.getpid()})"
    with graph.session() as session:
        transaction = session.begin_transaction(metadata={"heteromed_writer": writer}, timeout=0)
        transaction.run(statement("schema/lock")).consume()
        unguarded = graph.before_writing
        graph.before_writing = partial(_require_lock, transaction, threading.Lock())
        try:
            delete_hidden(graph)
            # Closing the session rolls the transaction back.
            yield
        finally:
            graph.before_writing = unguarded


def _require_lock(transaction: neo4j.Transaction, turn: threading.Lock) -> None:
    """After a restart the driver would reconnect, and write on although others may have written meanwhile."""
    try:
        with turn:
            transaction.run(statement("schema/lock")).consume()
    except (neo4j.exceptions.DriverError, neo4j.exceptions.Neo4jError) as error:
        raise ServerError(
            "Neo4j was stopped, or the connection to it broke, while this command was writing. "
            "Nothing is half written. Run the command again."
        ) from error


def delete_hidden(graph: Graph) -> None:
    """Delete what a restore has put out of sight: the graph that it replaced, or its own unfinished copy."""
    if not graph.read(statement("admin/any_hidden")).scalar():
        return
    in_use = graph.read(statement("admin/indexes_in_use")).scalar()
    for index in graph.read(statement("admin/model_indexes")).column("name"):
        if index not in in_use:
            graph.write(statement("models/drop_index", index=index))
    for step in statement("admin/delete_hidden").split(";"):
        graph.write(step)


def _ensure_schema(graph: Graph) -> None:
    if graph.read(statement("schema/format_version")).scalar() is not None:
        return
    constraints = statement("schema/constraints").split(";")

    def create(transaction: Transaction) -> None:
        for text in filter(str.strip, constraints):
            transaction.run(text)

    try:
        graph.transact(create)
    except QueryError:
        # There is no lock yet, so another first writer may just have made the same constraints.
        graph.transact(create)
    graph.write(statement("schema/create_meta"), version=FORMAT_VERSION)
