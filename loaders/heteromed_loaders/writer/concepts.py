"""Concepts and the ICD tree, which must exist before any link."""

import polars as pl

from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import KINDS
from heteromed_cypher.statements import statement
from heteromed_loaders.terminology import icd

_BATCH_ROWS = 10_000


def write_concepts(graph: Graph, concepts: pl.DataFrame) -> pl.Series:
    """Create what is missing, and return each concept's node."""
    stored = pl.DataFrame(
        [
            row
            for batch in concepts.iter_slices(_BATCH_ROWS)
            for row in graph.read(statement("load/stored_concepts"), ids=batch["id"].to_list()).values
        ],
        schema={"id": pl.String, "node": pl.Int64, "stored_name": pl.String},
        orient="row",
    )
    concepts = concepts.join(stored, on="id", how="left", maintain_order="left")
    nodes = dict(stored.select("id", "node").rows())

    renamed = concepts.filter(pl.col("name") != pl.col("stored_name"))
    if len(renamed):
        graph.write(statement("load/rename_concepts"), concepts=renamed.select("node", "name").to_dicts())

    new = concepts.filter(pl.col("node").is_null()).drop("node", "stored_name")
    if new["category"].is_not_null().any():
        graph.write(statement("load/categories"), categories=icd.categories_above(new).to_dicts())
    for (kind,), of_kind in new.group_by("kind", maintain_order=True):
        cypher = statement("load/create_concepts", kind=KINDS[str(kind)])
        for batch in of_kind.iter_slices(_BATCH_ROWS):
            created = graph.write(cypher, concepts=batch.to_dicts()).scalar()
            nodes.update(zip(batch["id"], created, strict=True))
    return pl.Series([nodes[id] for id in concepts["id"]], dtype=pl.Int64)
