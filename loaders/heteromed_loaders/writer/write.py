"""Carry out a plan, in transactions that each hold whole patients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from heteromed_cypher.graph import Graph, Transaction
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.schema import KINDS, Kind
from heteromed_cypher.statements import statement
from heteromed_loaders.writer.concepts import write_concepts
from heteromed_loaders.writer.plan import Plan, given_properties
from heteromed_loaders.writer.sharing import merge_with_others

_LINKS_IN_A_TRANSACTION = 50_000
# A stay costs about as much to write as this many links.
_STAY_WEIGHT = 5
_LINK_PROPERTIES = ("hour", "value", "priority", "claims")


@dataclass(frozen=True)
class _Batch:
    stays: pl.DataFrame
    changes: pl.DataFrame
    links: pl.DataFrame


@dataclass(frozen=True)
class _Outdated:
    of_stays: dict[str, None]
    of_patients: dict[str, None]


def write_plan(graph: Graph, plan: Plan, advance: Callable[[int], None] = lambda stays: None) -> None:
    """The caller must be the sole writer, from before the plan was made."""
    concept_nodes = write_concepts(graph, plan.reduced.concepts)
    changed = plan.stays.filter("changed")
    if changed.is_empty():
        return
    # Raised first, so that an interrupted load also leaves models and metapaths stale.
    graph.write(statement("load/raise_revisions"), splits=changed["split"].unique().to_list())
    # Null removes a property: what models have worked out from the old events is out of date.
    outdated = _Outdated(*map(dict.fromkeys, graph.read(statement("load/derived_properties")).values[0]))

    def write(batch: _Batch) -> int:
        links = batch.links.with_columns(concept=concept_nodes.gather(batch.links["concept"]))
        graph.transact(partial(_write_batch, _Batch(batch.stays, batch.changes, links), plan, outdated))
        return len(batch.stays)

    for written in in_parallel(write, _batches(plan)):
        advance(written)


def _batches(plan: Plan) -> Iterator[_Batch]:
    stays = plan.stays.filter("changed").sort("patient", "stay")
    links = plan.links
    if plan.stays["node"].is_not_null().any():
        links = links.join(plan.changes, on=["stay", "kind"], how="semi")
    sizes = np.bincount(links["stay"].to_numpy(), minlength=len(plan.stays))[stays["stay"].to_numpy()]
    filled = pl.Series(np.cumsum(sizes + _STAY_WEIGHT) // _LINKS_IN_A_TRANSACTION)
    stays = stays.with_columns(batch=filled).with_columns(pl.col("batch").min().over("patient"))
    batch_of_stay = np.zeros(len(plan.stays), np.int32)
    batch_of_stay[stays["stay"].to_numpy()] = stays["batch"].to_numpy()

    def slicer(rows: pl.DataFrame) -> Callable[[int], pl.DataFrame]:
        batch = batch_of_stay[rows["stay"].to_numpy()]
        order = np.argsort(batch, kind="stable")
        starts = np.searchsorted(batch[order], np.arange(batch_of_stay.max() + 2))
        return lambda number: rows[order[starts[number] : starts[number + 1]]]

    slicers = [slicer(rows) for rows in (stays, plan.changes, links)]
    for number in stays["batch"].unique().sort():
        yield _Batch(*(rows_of(number) for rows_of in slicers))


def _write_batch(batch: _Batch, plan: Plan, outdated: _Outdated, transaction: Transaction) -> None:
    nodes = _write_stays(transaction, batch.stays, plan.dataset, outdated)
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


def _write_stays(
    transaction: Transaction, stays: pl.DataFrame, dataset: str, outdated: _Outdated
) -> pl.DataFrame:
    """Write patients, stays and their order, and return each `stay` with its `node`."""
    nodes = stays.drop_nulls("node").select("stay", "node")
    patients: dict[str, dict[str, object]] = {}
    numbers, updates = [], []
    for row in stays.iter_rows(named=True):
        properties = given_properties(row["properties"]) | {"loaded_from": row["loaded_from"]}
        if row["node"] is not None:
            updates.append({"node": row["node"], "properties": properties | outdated.of_stays})
            continue
        position = properties.get("source_position", 1)
        patient = patients.setdefault(
            row["patient"], {"id": row["patient"], "split": row["patient_split"], "stays": []}
        )
        patient["stays"].append(properties | {"id": row["id"], "split": row["split"], "position": position})  # type: ignore[attr-defined]
        numbers.append(row["stay"])

    if updates:
        transaction.run(statement("load/update_stays"), stays=updates)
    if patients:
        created = transaction.run(
            statement("load/create_stays"), patients=list(patients.values()), dataset=dataset
        )
        nodes = pl.concat([nodes, pl.DataFrame({"stay": numbers, "node": created.scalar()}, nodes.schema)])
    # A new patient with one stay has nothing to order.
    to_order = stays.filter(~pl.col("new_patient") | pl.col("patient").is_duplicated())["patient"].unique()
    if len(to_order):
        transaction.run(
            statement("load/order_stays"), patients=to_order.sort().to_list(), outdated=outdated.of_patients
        )
    return nodes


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
