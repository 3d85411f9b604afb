"""Patients, their stays, and the order of those."""

from typing import NamedTuple

import numpy as np
import polars as pl

from heteromed_cypher.graph import Transaction
from heteromed_cypher.schema import TRAIN
from heteromed_cypher.statements import statement
from heteromed_loaders.writer.stored import as_times

_ORDER = pl.Schema(
    {"patient": pl.String(), "id": pl.String(), "node": pl.Int64(), "source_position": pl.Int64(), "start": pl.Datetime("us")}
)  # fmt: skip


class Outdated(NamedTuple):
    """What models have worked out from the old events. Setting a property to null removes it."""

    of_stays: dict[str, None]
    of_patients: dict[str, None]


def write_stays(
    transaction: Transaction, stays: pl.DataFrame, dataset: str, outdated: Outdated
) -> pl.DataFrame:
    """Returns each `stay` with its `node`."""
    stays = _in_order(stays.with_columns(pl.col("properties").struct.field("source_position")))
    stored, new = stays.drop_nulls("node"), stays.filter(pl.col("node").is_null())
    if len(stored):
        transaction.run(
            statement("load/update_stays"),
            nodes=stored["node"].to_list(),
            outdated=outdated.of_stays,
            positions=stored["source_position"].to_list(),
            **_properties(
                stored.with_columns(pl.col("properties").struct.with_fields(source_position=None)),
                "loaded_from",
            ),
        )
    created = [_create(transaction, rows, dataset) for rows in new.partition_by("split")]
    stays = pl.concat([stored, *created])
    _link(transaction, stays.filter("new_patient"))
    # Patients who were there before have stays outside this load, so they are put in order anew.
    if len(returning := stays.filter(~pl.col("new_patient"))["patient"].unique().sort()):
        rows = transaction.run(
            statement("load/order_stays"), patients=returning.to_list(), outdated=outdated.of_patients
        ).scalar()
        *columns, starts = zip(*rows, strict=True)
        ordered = _in_order(pl.DataFrame([*columns, as_times(starts)], _ORDER, orient="col"))
        transaction.run(
            statement("load/set_positions"), **ordered.select("node", "position").to_dict(as_series=False)
        )
        _link(transaction, ordered)
    return stays.select("stay", "node")


def _in_order(stays: pl.DataFrame) -> pl.DataFrame:
    """Stays go by start if all of a patient's have one, else by the source's position, else they have no `rank`."""
    position = pl.col("source_position")
    dated = pl.col("start").is_not_null().all().over("patient")
    numbered = ((pl.len() == 1) | (position.is_not_null().all() & (position.n_unique() == pl.len()))).over(
        "patient"
    )
    ordered = stays.lazy().sort("patient", pl.when(dated).then("start"), position, "id", nulls_last=True)
    rank = pl.when(dated | numbered).then(pl.int_range(1, pl.len() + 1).over("patient"))
    return ordered.with_columns(rank=rank).with_columns(position=pl.coalesce(position, "rank")).collect()


def _link(transaction: Transaction, ordered: pl.DataFrame) -> None:
    """`ordered` holds all the stays of its patients."""
    ordered = ordered.select("patient", "rank", "node").sort("patient", "rank")
    pairs = ordered.select("rank", earlier=pl.col("node").shift(), later="node").filter(pl.col("rank") > 1)
    if len(pairs):
        transaction.run(statement("load/link_stays"), **pairs.drop("rank").to_dict(as_series=False))


def _create(transaction: Transaction, stays: pl.DataFrame, dataset: str) -> pl.DataFrame:
    """The stays are of one split, and in order of patient."""
    starts = np.flatnonzero(stays["patient"].is_first_distinct().to_numpy())
    nodes = transaction.run(
        statement("load/create_stays", train=stays["split"][0] == TRAIN),
        dataset=dataset,
        patients=stays["patient"].gather(starts).to_list(),
        splits=stays["patient_split"].gather(starts).to_list(),
        offsets=[*starts.tolist(), len(stays)],
        **_properties(stays, "id", "split", "position", "loaded_from"),
    )
    return stays.with_columns(node=pl.Series(nodes.scalar(), dtype=pl.Int64))


def _properties(stays: pl.DataFrame, *ours: str) -> dict[str, list[object]]:
    times = pl.col("start", "end").dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    rows = stays.select(times, properties=pl.struct(pl.col("properties").struct.unnest(), *ours))
    return rows.to_dict(as_series=False)
