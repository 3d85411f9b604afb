"""What a load would change, worked out by reading alone."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import KINDS
from heteromed_cypher.statements import statement
from heteromed_loaders.reduction import Reduced
from heteromed_loaders.splits import GIVEN_SPLIT, split_of_new_patient, split_of_new_stay
from heteromed_loaders.writer.digests import digests

KIND = pl.Enum(list(KINDS))
_LOOKUP_ROWS = 20_000
# A later file that leaves these empty does not erase them.
_KEPT_IF_EMPTY = ("start", "end", "source_position")


@dataclass(frozen=True)
class Plan:
    reduced: Reduced
    dataset: str
    # Every stay, in the reduced order: stay (its row), id, patient, patient_split, split, node (null if new),
    # changed, properties, loaded_from, new_patient.
    stays: pl.DataFrame
    # The stay and kind pairs whose events change: stay, kind, and the `others` that also supply them.
    changes: pl.DataFrame
    # The reduced links with their kind.
    links: pl.DataFrame


def plan_load(graph: Graph, reduced: Reduced, split: str | None) -> Plan:
    stays = reduced.stays.rename({"position": "source_position"}).with_row_index("stay")
    properties = [name for name in stays.columns if name not in ("stay", "id", "patient", GIVEN_SPLIT)]
    stored = _lookup(graph, "load/stored_stays", stays["id"], keys=properties)
    dataset = reduced.dataset or next((old["dataset"] for old in stored.values()), "events")
    stays = _with_patients(graph, stays, stored, dataset, split)

    links = reduced.links.with_columns(
        kind=reduced.concepts["kind"].cast(KIND).gather(reduced.links["concept"])
    )
    changes, loaded_from = _compare_events(stays, stored, digests(links, reduced.concepts["id"]), reduced)
    edited = _with_other_properties(stays, stored, properties)
    stays = stays.join(loaded_from, on="stay", how="left", maintain_order="left").select(
        "stay", "id", "patient", "patient_split", "new_patient", "split", "node",
        pl.col("loaded_from").fill_null([]),
        properties=pl.struct(properties),
        changed=pl.col("node").is_null() | pl.col("stay").is_in(changes["stay"].append(edited).implode()),
    )  # fmt: skip
    return Plan(reduced, dataset, stays, changes, links)


def given_properties(properties: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in properties.items() if value is not None or key not in _KEPT_IF_EMPTY}


def _lookup(graph: Graph, template: str, ids: pl.Series, **parameters: Any) -> dict[str, dict[str, Any]]:
    if not graph.read(statement("load/any_patients")).scalar():
        return {}
    batches = (ids.slice(start, _LOOKUP_ROWS).to_list() for start in range(0, len(ids), _LOOKUP_ROWS))
    found = (
        row for batch in batches for row in graph.read(statement(template), parameters, ids=batch).dicts()
    )
    return {row["id"]: row for row in found}


def _with_patients(
    graph: Graph, stays: pl.DataFrame, stored: dict[str, dict[str, Any]], dataset: str, request: str | None
) -> pl.DataFrame:
    patients = []
    for stay, patient in stays.select("id", "patient").iter_rows():
        if old := stored.get(stay):
            _refuse_foreign("Stay", old, dataset)
            if patient not in (None, old["patient"]):
                why = " (its first load named no patient)" if old["patient"] == stay else ""
                raise InputError(
                    f"Stay {stay!r} belongs to patient {old['patient']!r}{why}, but this load gives it to {patient!r}. "
                    "A stay keeps its patient and split. If these are other records, use --dataset NAME --prefix TEXT."
                )
            patient = old["patient"]
        patients.append(patient or stay)
    stays = stays.with_columns(patient=pl.Series(patients, dtype=pl.String))

    distinct = stays["patient"].unique()
    known = _lookup(graph, "load/stored_patients", distinct)
    for old in known.values():
        _refuse_foreign("Patient", old, dataset)
    given = stays.select("patient", GIVEN_SPLIT).drop_nulls().rows() if GIVEN_SPLIT in stays.columns else []
    asked = {} if request else dict(given)
    splits = {
        id: known[id]["split"] if id in known else split_of_new_patient(id, asked.get(id, request))
        for id in distinct
    }
    olds = [stored.get(stay) for stay in stays["id"]]
    return stays.with_columns(
        patient_split=pl.Series([splits[patient] for patient in patients]),
        new_patient=pl.Series([patient not in known for patient in patients]),
        split=pl.Series(
            [
                old["split"] if old else split_of_new_stay(splits[p], asked.get(p, request))
                for old, p in zip(olds, patients, strict=True)
            ]
        ),
        node=pl.Series([old and old["node"] for old in olds], dtype=pl.Int64),
    )


def _refuse_foreign(what: str, old: dict[str, Any], dataset: str) -> None:
    if old["dataset"] != dataset:
        raise InputError(
            f"{what} id {old['id']!r} is already used by data set {old['dataset']!r}, and this load is {dataset!r}. "
            f"Keep them apart with --prefix TEXT, or add to the same records with --dataset {old['dataset']}."
        )


def _compare_events(
    stays: pl.DataFrame, stored: dict[str, dict[str, Any]], new: pl.DataFrame, reduced: Reduced
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The changed stay and kind pairs, and each stay's `loaded_from` after the load: `kind digest source`."""
    entries = pl.Series(
        [stored[id]["loaded_from"] if id in stored else [] for id in stays["id"]], dtype=pl.List(pl.String)
    )
    old = (
        stays.select("stay", entry=entries)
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
    entry = pl.concat_str("kind", "digest", "source", separator=" ")
    return changes, after.select("stay", loaded_from=entry).sort("loaded_from").group_by("stay").agg(
        "loaded_from"
    )


def _with_other_properties(
    stays: pl.DataFrame, stored: dict[str, dict[str, Any]], keys: list[str]
) -> pl.Series:
    """The stored stays whose properties the load changes."""
    edited = []
    for stay, id, *values in stays.drop_nulls("node").select("stay", "id", *keys).iter_rows():
        old = dict(zip(keys, stored[id]["properties"], strict=True))
        new = given_properties(dict(zip(keys, values, strict=True)))
        if any(old[key] != value for key, value in new.items()):
            edited.append(stay)
    return pl.Series(edited, dtype=pl.UInt32)
