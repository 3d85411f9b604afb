"""Metapaths: for two kinds, how many training stays each pair of concepts shares."""

import logging
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Any

from heteromed.progress import progress
from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DEFAULT_METAPATHS, Kind, Metapath
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

DEFAULT_MIN_STAYS = 2
COLUMNS = ("name", "pairs", "paths", "min_stays", "state")
_PAIRS_IN_A_TRANSACTION = 60_000
_Degrees = dict[Kind, dict[int, int]]


def built(graph: Graph) -> dict[str, dict[str, Any]]:
    rows = graph.read(statement("metapaths/list")).dicts()
    return {row["name"]: row | {"state": "stale" if row["stale"] else "current"} for row in rows}


def chosen(graph: Graph, names: Sequence[str] | None) -> list[Metapath]:
    """Those named, or else the default four and any others that have been built."""
    if names is None:
        names = [*DEFAULT_METAPATHS, *built(graph)]
    return list(dict.fromkeys(map(Metapath.named, names)))


def build(
    graph: Graph, metapaths: Sequence[Metapath], min_stays: int | None = None, dry_run: bool = False
) -> Rows:
    """Build what is missing or stale. Unless this is a dry run, the caller must be the sole writer."""
    if min_stays is not None and min_stays < 1:
        raise InputError("--min-stays must be 1 or more.")
    if not dry_run:
        _sweep(graph)
    existing = built(graph)
    rows = []
    for metapath in metapaths:
        old = existing.get(metapath.name, {})
        least = min_stays or old.get("min_stays", DEFAULT_MIN_STAYS)
        if old.get("state") == "current" and old["min_stays"] == least:
            rows.append(old)
            continue
        degrees = {kind: _degrees(graph, kind) for kind in (metapath.source, metapath.target)}
        if lacking := next((kind.name for kind, found in degrees.items() if not found), None):
            log.info("Skipped %s: no training stay has %s events.", metapath.name, lacking)
            rows.append({"name": metapath.name, "state": f"skipped: no {lacking} events in training stays"})
            if old and not dry_run:
                drop(graph, metapath)
        elif dry_run:
            rows.append(_pair_up(graph, metapath, degrees, least, None) | {"state": "would be built"})
        else:
            rows.append(_build(graph, metapath, degrees, least) | {"state": "built"})
    return Rows.of(COLUMNS, rows)


def drop(graph: Graph, metapath: Metapath) -> None:
    if metapath.name not in built(graph):
        raise NotFoundError(
            f"The metapath {metapath.name} has not been built. See `heteromed metapaths list`."
        )
    graph.write(statement("metapaths/withdraw"), name=metapath.name)
    _sweep(graph)


def _degrees(graph: Graph, kind: Kind) -> dict[int, int]:
    """The nodes of the concepts that training stays have, with their numbers of links."""
    return {row[0]: row[1] for row in graph.read(statement("metapaths/degrees", kind=kind)).values}


def _build(graph: Graph, metapath: Metapath, degrees: _Degrees, min_stays: int) -> dict[str, Any]:
    number = graph.write(statement("metapaths/begin"), name=metapath.name).scalar()
    properties = _pair_up(graph, metapath, degrees, min_stays, number)
    graph.write(statement("metapaths/switch"), name=metapath.name, build=number, properties=properties)
    _sweep(graph)
    return properties


def _pair_up(
    graph: Graph, metapath: Metapath, degrees: _Degrees, min_stays: int, build: int | None
) -> dict[str, Any]:
    """Count the pairs, and write them if they belong to a `build`."""
    # Entering a stay costs more than reading its links, so start from the kind with fewer links.
    one, other = sorted((metapath.source, metapath.target), key=lambda kind: sum(degrees[kind].values()))
    cypher = statement("metapaths/build", metapath=metapath, one=one, other=other, dry_run=build is None)
    paths = graph.read(statement("metapaths/size", metapath=metapath)).scalar()
    paths_of_a_link = paths / sum(degrees[one].values())
    most_pairs = accumulate(
        min(degree * paths_of_a_link, len(degrees[other])) for degree in degrees[one].values()
    )
    batch_of = dict(
        zip(degrees[one], (total // _PAIRS_IN_A_TRANSACTION for total in most_pairs), strict=True)
    )
    batches = [list(concepts) for _, concepts in groupby(batch_of, batch_of.get)]

    def count(concepts: list[int]) -> int:
        parameters = {"concepts": concepts, "min_stays": min_stays, "build": build}
        if build is None:
            return graph.read(cypher, parameters).scalar()
        return graph.transact(lambda transaction: transaction.run(cypher, **parameters)).scalar()

    pairs = 0
    with progress(
        f"{'Counting' if build is None else 'Building'} the metapath {metapath.name}", len(batches)
    ) as advance:
        for found in in_parallel(count, batches):
            pairs += found
            advance(1)
    return {
        "name": metapath.name,
        "link": metapath.link,
        "pairs": pairs,
        "paths": paths,
        "min_stays": min_stays,
    }


def _sweep(graph: Graph) -> None:
    """Delete the pairs of builds that were replaced, dropped or interrupted."""
    for name, number in graph.read(statement("metapaths/leftovers")).values:
        graph.write(statement("metapaths/sweep", metapath=Metapath.named(name)), build=number)
        graph.write(statement("metapaths/swept"), name=name, build=number)
