"""The GDS client, over our own connection."""

from typing import Any

from graphdatascience import GraphDataScience

from heteromed_cypher.errors import ServerError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.statements import statement


class GdsClient:
    def __init__(self, graph: Graph) -> None:
        # Asked first, because the client would retry a dead server for ten minutes.
        if not graph.read(statement("training/has_gds")).scalar():
            raise ServerError(
                f"Neo4j at {graph.address.uri} lacks the Graph Data Science plugin, which training needs. "
                "Install GDS 2.13 there, or unset NEO4J_URI to use the managed database."
            )
        self._graph = graph
        with graph.explaining_errors():
            self.client = GraphDataScience(
                graph.driver, database=graph.address.database, arrow=False, show_progress=False
            )

    def read(self, cypher: str, /, **parameters: Any) -> Rows:
        with self._graph.explaining_errors():
            frame = self.client.run_cypher(cypher, parameters, mode="READ", auto_commit=True)
        return Rows(list(frame.columns), list(frame.itertuples(index=False)))
