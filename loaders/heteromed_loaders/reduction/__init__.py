"""Files to checked, compact tables. Everything that can be wrong with a file shows here, before any write."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import DateOrder, Files
from heteromed_loaders.records import LeftOut, Records
from heteromed_loaders.reduction.concepts import concept_table
from heteromed_loaders.reduction.events import collapse, gather_events
from heteromed_loaders.reduction.stays import gather_stays


@dataclass(frozen=True)
class Reduced:
    dataset: str | None
    source: str
    # id, patient (or null), start, end, position, further properties
    stays: pl.DataFrame
    # id, kind, system, code, name (or null), category
    concepts: pl.DataFrame
    # stay and concept as row numbers of the tables above; hour, value, priority. One row for each pair.
    links: pl.DataFrame
    kinds: list[str]
    rows_by_kind: dict[str, int]
    left_out: LeftOut
    unused_columns: dict[str, list[str]]
    notes: list[str]


def reduce_files(read: Callable[[Files], Records], date_order: DateOrder | None = None) -> Reduced:
    try:
        return _reduce(read, Files(careful=False, date_order=date_order))
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError, OSError):
        pass
    files = Files(careful=True, date_order=date_order)
    try:
        return _reduce(read, files)
    except (pl.exceptions.ComputeError, OSError) as error:
        names = ", ".join(str(path) for path in files.tables)
        raise InputError(f"Could not read {names}: {error}") from error


def _reduce(read: Callable[[Files], Records], files: Files) -> Reduced:
    records = read(files)
    left_out = records.left_out
    stays = gather_stays(records.stays, left_out)
    events, spellings = gather_events(records.events, stays["id"], left_out)
    concepts, concept_of_spelling, notes = concept_table(spellings, records.names)
    events = events.with_columns(concept=concept_of_spelling.gather(events["concept"]))
    rows_by_kind = dict(spellings.group_by("kind").agg(pl.sum("rows")).rows())
    return Reduced(
        dataset=records.dataset,
        source=records.source,
        stays=stays,
        concepts=concepts,
        links=collapse(events).drop("first").rechunk(),
        kinds=sorted(records.kinds | set(rows_by_kind)),
        rows_by_kind=rows_by_kind,
        left_out=left_out,
        unused_columns={str(path): table.unused_columns for path, table in files.tables.items()},
        notes=[*records.notes, *notes],
    )
