"""The GDS client, over our own connection."""

from collections.abc import Callable
from functools import partial
from typing import Any

from graphdatascience import GraphDataScience
from graphdatascience.error.unable_to_connect import UnableToConnectError

from heteromed_cypher.errors import ServerError
from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import uninterrupted
from heteromed_cypher.rows import Rows
from heteromed_cypher.statements import statement


class GdsClient:
    def __init__(self, graph: Graph) -> None:
        if not graph.read(statement("training/has_gds")).scalar():
            raise ServerError(
                f"Neo4j at {graph.address.uri} lacks the Graph Data Science plugin, which training needs. "
                "Install GDS 2.13 there, or unset NEO4J_URI to use the managed database."
            )
        self._graph = graph
        self.client = self._call(
            GraphDataScience, graph.driver, database=graph.address.database, arrow=False, show_progress=False
        )

    def read(self, cypher: str, /, **parameters: Any) -> Rows:
        # With auto_commit, the client would retry a dead server for ten minutes.
        frame = self._call(self.client.run_cypher, cypher, parameters, mode="READ", auto_commit=False)
        return Rows(list(frame.columns), list(frame.itertuples(index=False)))

    def _call[T](self, function: Callable[..., T], *arguments: Any, **options: Any) -> T:
        # The client opens its own sessions, which Ctrl-C would leave in the middle of a message.
        with self._graph.explaining_errors():
            try:
                return uninterrupted(partial(function, *arguments, **options))
            except UnableToConnectError as error:
                raise error.__context__ or error from None
