"""Carry out a plan, in transactions that each hold whole patients."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from heteromed_cypher.graph import Graph, Transaction
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.schema import KINDS, SPLITS, Kind
from heteromed_cypher.statements import statement
from heteromed_loaders.spool import STAY_WEIGHT
from heteromed_loaders.writer.concepts import write_concepts
from heteromed_loaders.writer.plan import Plan, Work
from heteromed_loaders.writer.sharing import merge_with_others
from heteromed_loaders.writer.stays import Outdated, write_stays

_LINKS_IN_A_TRANSACTION = 50_000
_LINK_PROPERTIES = ("hour", "value", "priority", "claims")


def write_plan(graph: Graph, plan: Plan, advance: Callable[[int], None] = lambda stays: None) -> None:
    """The caller must be the sole writer, from before the plan was made."""
    concept_nodes = write_concepts(graph, plan.reduced.concepts)
    if not plan.changed:
        return
    # Raised first, so that an interrupted load also leaves models and metapaths stale.
    graph.write(statement("load/raise_revisions"), splits=[it for it in SPLITS if it in plan.changed_splits])
    outdated = Outdated(*map(dict.fromkeys, graph.read(statement("load/derived_properties")).values[0]))

    def write(batch: Work) -> int:
        links = batch.links.with_columns(concept=concept_nodes.gather(batch.links["concept"]))
        graph.transact(partial(_write_batch, batch._replace(links=links), plan, outdated))
        return len(batch.stays)

    # A stay that names no patient may lie in another shard than its stored patient's, so shards must not overlap.
    for work in plan.work():
        for written in in_parallel(write, _batches(work)):
            advance(written)


def _batches(work: Work) -> Iterator[Work]:
    stays, numbers = work.stays.sort("patient", "stay"), int(work.stays["stay"].to_numpy().max()) + 1
    sizes = np.bincount(work.links["stay"].to_numpy(), minlength=numbers)[stays["stay"].to_numpy()]
    filled = pl.Series(np.cumsum(sizes + STAY_WEIGHT) // _LINKS_IN_A_TRANSACTION)
    stays = stays.with_columns(batch=filled).with_columns(pl.col("batch").min().over("patient"))
    batch_of_stay = np.zeros(numbers, np.int32)
    batch_of_stay[stays["stay"].to_numpy()] = stays["batch"].to_numpy()

    def slicer(rows: pl.DataFrame) -> Callable[[int], pl.DataFrame]:
        batch = batch_of_stay[rows["stay"].to_numpy()]
        order = np.argsort(batch, kind="stable")
        starts = np.searchsorted(batch[order], np.arange(batch_of_stay.max() + 2))
        return lambda number: rows[order[starts[number] : starts[number + 1]]]

    slicers = [slicer(rows) for rows in work._replace(stays=stays)]
    for number in stays["batch"].unique().sort():
        yield Work(*(rows_of(number) for rows_of in slicers))


def _write_batch(batch: Work, plan: Plan, outdated: Outdated, transaction: Transaction) -> None:
    nodes = write_stays(transaction, batch.stays, plan.dataset, outdated)
    links = batch.links.join(nodes, on="stay")
    for (name,), changes in (
        batch.changes.join(nodes, on="stay").sort("kind").group_by("kind", maintain_order=True)
    ):
        kind = KINDS[str(name)]
        of_kind = links.filter(kind=name)
        if len(shared := changes.drop_nulls("others")):
            of_kind = merge_with_others(transaction, kind, plan.reduced.source, shared, of_kind)
        if len(replaced := changes.filter(pl.col("had_events") | pl.col("others").is_not_null())):
            transaction.run(statement("load/delete_links", kind=kind), stays=replaced["node"].to_list())
        if len(of_kind):
            create_links(transaction, kind, of_kind)


def create_links(transaction: Transaction, kind: Kind, links: pl.DataFrame) -> None:
    """Parallel lists, so that each stay and each concept is looked up once."""
    links = links.sort("node")
    stays, starts = np.unique(links["node"].to_numpy(), return_index=True)
    concepts, places = np.unique(links["concept"].to_numpy(), return_inverse=True)
    present = [name for name in _LINK_PROPERTIES if name in links.columns and links[name].count()]
    transaction.run(
        statement("load/create_links", kind=kind, properties=present),
        stays=stays.tolist(),
        offsets=[*starts.tolist(), len(links)],
        concepts=concepts.tolist(),
        places=places.tolist(),
        **{name: links[name].to_list() for name in present},
    )
