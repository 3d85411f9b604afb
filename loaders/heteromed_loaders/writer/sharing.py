"""Links of a stay and kind that several sources supply, such as symptoms from triage and from notes.

There is still one link for each stay and concept. Its `claims` keep what each source said, so that any
source can be reloaded, in any order, and leave the same graph.
"""

import json
from collections import defaultdict
from typing import Any

import polars as pl

from heteromed_cypher.graph import Transaction
from heteromed_cypher.schema import Kind
from heteromed_cypher.statements import statement

_COLUMNS = {"hour": pl.Float64, "value": pl.Float64, "priority": pl.Int64}


def merge_with_others(
    transaction: Transaction, kind: Kind, source: str, shared: pl.DataFrame, links: pl.DataFrame
) -> pl.DataFrame:
    """`links` of `node` and `concept`, joined by what the `others` of the `shared` stays have said."""
    others = dict(shared.select("node", "others").rows())
    claims: dict[tuple[int, int], dict[str, list[Any]]] = defaultdict(dict)
    stored = transaction.run(statement("load/stored_links", kind=kind), stays=list(others))
    for stay, concept, hour, value, priority, text in stored.values:
        # Links have no claims while their kind has one source.
        said = json.loads(text) if text else {others[stay][0]: [hour, value, priority]}
        if said := {name: claim for name, claim in said.items() if name != source}:
            claims[stay, concept] = said
    is_shared = pl.col("node").is_in(list(others))
    for stay, concept, *claim in links.filter(is_shared).select("node", "concept", *_COLUMNS).iter_rows():
        claims[stay, concept][source] = claim

    supplied = set(links["node"])
    rows = [
        (
            stay,
            concept,
            *_combined(said),
            json.dumps(said, sort_keys=True) if stay in supplied or len(others[stay]) > 1 else None,
        )
        for (stay, concept), said in claims.items()
    ]
    schema = {"node": pl.Int64, "concept": pl.Int64, **_COLUMNS, "claims": pl.String}
    return pl.concat([links.filter(~is_shared), pl.DataFrame(rows, schema, orient="row")], how="diagonal")


def _combined(said: dict[str, list[Any]]) -> list[Any]:
    by_time = sorted(said.items(), key=lambda item: (item[1][0] is None, item[1][0] or 0, item[0]))
    hours, values, priorities = ([claim[n] for _, claim in by_time if claim[n] is not None] for n in range(3))
    return [min(hours, default=None), next(iter(values), None), min(priorities, default=None)]
