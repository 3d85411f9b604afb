"""Metapaths: for two kinds, how many training stays each pair of concepts shares."""

import logging
from collections.abc import Sequence
from typing import Any

from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import CONCURRENCY
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DEFAULT_METAPATHS, Metapath
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

DEFAULT_MIN_STAYS = 2
COLUMNS = ("name", "pairs", "paths", "min_stays", "state")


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
        elif lacking := _lacking_kind(graph, metapath):
            log.info("Skipped %s: no training stay has %s events.", metapath.name, lacking)
            rows.append({"name": metapath.name, "state": f"skipped: no {lacking} events in training stays"})
            if old and not dry_run:
                drop(graph, metapath)
        else:
            rows.append((_size if dry_run else _build)(graph, metapath, least))
    return Rows.of(COLUMNS, rows)


def drop(graph: Graph, metapath: Metapath) -> None:
    if metapath.name not in built(graph):
        raise NotFoundError(
            f"The metapath {metapath.name} has not been built. See `heteromed metapaths list`."
        )
    graph.write(statement("metapaths/withdraw"), name=metapath.name)
    _sweep(graph)


def _lacking_kind(graph: Graph, metapath: Metapath) -> str | None:
    kinds = (metapath.source, metapath.target)
    return next(
        (k.name for k in kinds if not graph.read(statement("metapaths/has_kind", kind=k)).scalar()), None
    )


def _describe(graph: Graph, metapath: Metapath, min_stays: int, pairs: int) -> dict[str, Any]:
    paths = graph.read(statement("metapaths/size", metapath=metapath)).scalar()
    return {
        "name": metapath.name,
        "link": metapath.link,
        "pairs": pairs,
        "paths": paths,
        "min_stays": min_stays,
    }


def _size(graph: Graph, metapath: Metapath, min_stays: int) -> dict[str, Any]:
    pairs = graph.read(statement("metapaths/count", metapath=metapath), min_stays=min_stays).scalar()
    return _describe(graph, metapath, min_stays, pairs) | {"state": "would be built"}


def _build(graph: Graph, metapath: Metapath, min_stays: int) -> dict[str, Any]:
    log.info("Building the metapath %s.", metapath.name)
    number = graph.write(statement("metapaths/begin"), name=metapath.name).scalar()
    cypher = statement("metapaths/build", metapath=metapath)
    pairs = graph.write(cypher, build=number, min_stays=min_stays, concurrency=CONCURRENCY).scalar()
    properties = _describe(graph, metapath, min_stays, pairs)
    graph.write(statement("metapaths/switch"), name=metapath.name, build=number, properties=properties)
    _sweep(graph)
    return properties | {"state": "built"}


def _sweep(graph: Graph) -> None:
    """Delete the pairs of builds that were replaced, dropped or interrupted."""
    for name, number in graph.read(statement("metapaths/leftovers")).values:
        graph.write(statement("metapaths/sweep", metapath=Metapath.named(name)), build=number)
        graph.write(statement("metapaths/swept"), name=name, build=number)
