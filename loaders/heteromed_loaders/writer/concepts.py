"""Concepts, the ICD tree and groups, which must exist before any link."""

from dataclasses import asdict
from typing import Any

import polars as pl

from heteromed_cypher.graph import Graph, Transaction
from heteromed_cypher.schema import CCSR, DIAGNOSIS, KINDS
from heteromed_cypher.statements import statement
from heteromed_cypher.terminologies import stored_terminologies
from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import ICD_SYSTEMS
from heteromed_loaders.terminology.groups import Group, Grouper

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
        rows = of_kind.to_dicts()
        if kind == DIAGNOSIS.name and of_kind["system"].is_in(ICD_SYSTEMS).any():
            groups = _add_memberships(rows, stored_terminologies(graph, CCSR).get(CCSR))
            graph.write(statement("load/groups"), groups=groups)
        for batch in (rows[start : start + _BATCH_ROWS] for start in range(0, len(rows), _BATCH_ROWS)):
            created = graph.write(cypher, concepts=batch).scalar()
            nodes.update(zip((row["id"] for row in batch), created, strict=True))
    return pl.Series([nodes[id] for id in concepts["id"]], dtype=pl.Int64)


def regroup(transaction: Transaction, ccsr: str) -> None:
    """Keep this CCSR table, and put every diagnosis in its groups by it."""
    rows = transaction.run(statement("load/diagnoses")).dicts()
    transaction.run(statement("load/groups"), groups=_add_memberships(rows, ccsr))
    transaction.run(statement("load/regroup"), concepts=rows)
    transaction.run(statement("load/store_terminology"), name=CCSR, text=ccsr)


def _add_memberships(diagnoses: list[dict[str, Any]], ccsr: str | None) -> list[dict[str, Any]]:
    """Returns the groups that they name."""
    grouper, named = Grouper(ccsr), set[Group]()
    for row in diagnoses:
        memberships = dict(grouper.groups_of(row["system"], row["code"]))
        row["groups"] = [{"id": group.id, "default": default} for group, default in memberships.items()]
        named.update(memberships)
    return [asdict(group) | {"id": group.id} for group in sorted(named, key=lambda group: group.id)]
