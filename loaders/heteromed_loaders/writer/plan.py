"""What a load would change, worked out by reading alone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import KINDS
from heteromed_loaders.reduction import Reduced
from heteromed_loaders.splits import GIVEN_SPLIT, split_of_new_patient, split_of_new_stay
from heteromed_loaders.spool import Shelf, Shelved
from heteromed_loaders.writer.digests import digests, seeds_of
from heteromed_loaders.writer.stored import Stored

KIND = pl.Enum(list(KINDS))
_WRITTEN = (
    "stay",
    "id",
    "patient",
    "patient_split",
    "new_patient",
    "split",
    "node",
    "loaded_from",
    "start",
    "end",
    "properties",
)


class Work(NamedTuple):
    """Whole patients' changes."""

    # The `_WRITTEN` columns. `stay` is a number, and `node` is null if the stay is new.
    stays: pl.DataFrame
    # The stay and kind pairs whose events change: stay, kind, had_events, and the `others` that also supply them.
    changes: pl.DataFrame
    # Their links, with their kind.
    links: pl.DataFrame


@dataclass
class Plan:
    reduced: Reduced
    dataset: str
    # The numbers of patients and stays; of new, updated and unchanged stays; of each split's; and of each kind's links.
    tally: Counter[str] = field(default_factory=Counter)
    changed_splits: set[str] = field(default_factory=set)
    # For each shard and kind, the links of the first stay, with its id and patient.
    first_links: pl.DataFrame = field(default_factory=pl.DataFrame)
    shelved: list[list[Shelved]] = field(default_factory=list)

    @property
    def changed(self) -> int:
        return self.tally["new"] + self.tally["updated"]

    def work(self) -> Iterator[Work]:
        return (Work(*(get() for get in tables)) for tables in self.shelved)


def plan_load(graph: Graph, reduced: Reduced, split: str | None) -> Plan:
    """Every shard is compared with the graph before any is written, since the last one may be refused."""
    stored, shelf = Stored(graph), Shelf()
    plan = Plan(reduced, reduced.dataset or _dataset_holding(stored, reduced))
    kinds, seeds = reduced.concepts["kind"].cast(KIND), seeds_of(reduced.concepts["id"])
    stored_patients: list[pl.Series] = []
    for shard in reduced.shards:
        stays = shard.stays.rename({"position": "source_position"})
        asked = stays[GIVEN_SPLIT] if GIVEN_SPLIT in stays.columns and not split else pl.lit(split, pl.String)
        stays = stays.drop(GIVEN_SPLIT, strict=False)
        old = stored.stays(stays)
        stays = stays.select(
            "id",
            "patient",
            "start",
            "end",
            asked=asked,
            properties=pl.struct(pl.exclude("id", "patient", "start", "end")),
        )
        stays = stays.with_row_index("stay").join(old, on="id", how="left", maintain_order="left")
        stays = _with_patients(stored, stays, plan.dataset)
        # Only a patient who is already stored can turn up in several shards.
        plan.tally["patients"] += stays.filter("new_patient")["patient"].n_unique()
        stored_patients.append(stays.filter(~pl.col("new_patient"))["patient"].unique().hash())
        links = shard.links.with_columns(kind=kinds.gather(shard.links["concept"]))
        stays, changes = _with_changes(stays, digests(links, seeds), reduced)
        _count(plan, stays, links)
        if len(changed := stays.filter("changed")):
            if stays["node"].is_not_null().any():
                links = links.join(changes, on=["stay", "kind"], how="semi")
            plan.shelved.append(
                [shelf.put(table) for table in Work(changed.select(_WRITTEN), changes, links)]
            )
    plan.tally["patients"] += pl.concat(stored_patients).n_unique()
    return plan


def _dataset_holding(stored: Stored, reduced: Reduced) -> str:
    found = (stored.stays(shard.stays.select("id")) for shard in reduced.shards)
    return next((old["dataset"][0] for old in found if len(old)), "events")


def _with_patients(stored: Stored, stays: pl.DataFrame, dataset: str) -> pl.DataFrame:
    _refuse_foreign("Stay", stays.drop_nulls("node"), dataset)
    if len(moved := stays.filter(pl.col("patient") != pl.col("stored_patient"))):
        stay, patient, old = moved.select("id", "patient", "stored_patient").row(0)
        why = " (its first load named no patient)" if old == stay else ""
        raise InputError(
            f"Stay {stay!r} belongs to patient {old!r}{why}, but this load gives it to {patient!r}. "
            "A stay keeps its patient and split. If these are other records, use --dataset NAME --prefix TEXT."
        )
    stays = stays.with_columns(patient=pl.coalesce("stored_patient", "patient", "id"))
    patients = stays.group_by("patient", maintain_order=True).agg(pl.min("asked"))
    known = stored.patients(patients["patient"])
    _refuse_foreign("Patient", known, dataset)
    patients = patients.join(known, left_on="patient", right_on="id", how="left")
    rows = patients.select("patient", "asked", "split").rows()
    splits = [old or split_of_new_patient(id, asked) for id, asked, old in rows]
    of_new_stay = [split_of_new_stay(split, asked) for split, (_, asked, _) in zip(splits, rows, strict=True)]
    patients = patients.select(
        "patient",
        new_patient=pl.col("split").is_null(),
        patient_split=pl.Series(splits, dtype=pl.String),
        of_new_stay=pl.Series(of_new_stay, dtype=pl.String),
    )
    stays = stays.join(patients, on="patient", how="left", maintain_order="left")
    return stays.with_columns(pl.coalesce("split", "of_new_stay"))


def _refuse_foreign(what: str, stored: pl.DataFrame, dataset: str) -> None:
    if len(foreign := stored.filter(pl.col("dataset").ne_missing(dataset))):
        id, other = foreign.select("id", "dataset").row(0)
        raise InputError(
            f"{what} id {id!r} is already used by data set {other!r}, and this load is {dataset!r}. "
            f"Keep them apart with --prefix TEXT, or add to the same records with --dataset {other}."
        )


def _with_changes(
    stays: pl.DataFrame, new: pl.DataFrame, reduced: Reduced
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The stays with `changed` and their `loaded_from` after the load (`kind digest source`), and the changes."""
    old = (
        stays.select("stay", entry="loaded_from")
        .explode("entry")
        .drop_nulls()
        .select("stay", pl.col("entry").str.splitn(" ", 3).struct.rename_fields(["kind", "digest", "source"]))
        .unnest("entry")
        .cast({"kind": KIND})
    )
    replaced = (pl.col("source") == reduced.source) & pl.col("kind").is_in(reduced.kinds)
    kept = old.filter(~replaced)
    keys = ["stay", "kind"]
    changes = (
        new.join(old.filter(replaced), on=keys, how="full", coalesce=True)
        .filter(pl.col("digest").ne_missing(pl.col("digest_right")))
        .select(*keys, had_events=pl.col("digest_right").is_not_null())
        .join(kept.group_by(keys).agg(others="source"), on=keys, how="left")
    )
    after = pl.concat([kept, new.with_columns(source=pl.lit(reduced.source))])
    entries = after.select("stay", loaded_from=pl.concat_str("kind", "digest", "source", separator=" "))
    loaded_from = entries.sort("stay", "loaded_from").group_by("stay").agg("loaded_from")
    stays = stays.drop("loaded_from").join(loaded_from, on="stay", how="left", maintain_order="left")
    changed = pl.col("edited").fill_null(True) | pl.col("stay").is_in(changes["stay"].implode())
    return stays.with_columns(pl.col("loaded_from").fill_null([]), changed=changed), changes


def _count(plan: Plan, stays: pl.DataFrame, links: pl.DataFrame) -> None:
    new, changed = stays["node"].null_count(), int(stays["changed"].sum())
    plan.tally.update(stays=len(stays), new=new, updated=changed - new, unchanged=len(stays) - changed)
    for column in (stays["split"], links["kind"]):
        plan.tally.update(dict(column.value_counts().rows()))
    plan.changed_splits.update(stays.filter("changed")["split"].unique())
    first = links.filter(pl.col("stay") == pl.min("stay").over("kind"))
    first = first.hstack(stays.select("id", "patient")[first["stay"]])
    # A copy, which lets go of the shard's text.
    plan.first_links = pl.concat(
        [plan.first_links, pl.DataFrame(first.rows(), first.schema, orient="row")], how="diagonal"
    )
