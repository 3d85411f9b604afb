"""Files to checked, compact tables. Everything that can be wrong with a file shows here, before any write.

Rows pass through twice, a portion at a time: sorted by stay to be checked and merged, then by patient to be written.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from heteromed_loaders.files import DateOrder, Files, reading
from heteromed_loaders.records import LeftOut, Records
from heteromed_loaders.reduction.concepts import concept_table
from heteromed_loaders.reduction.events import Events
from heteromed_loaders.reduction.shards import Shards
from heteromed_loaders.reduction.stays import Stays
from heteromed_loaders.spool import portions


@dataclass(frozen=True)
class Reduced:
    dataset: str | None
    source: str
    # id, kind, system, code, name (or null), category
    concepts: pl.DataFrame
    shards: Shards
    kinds: list[str]
    rows_by_kind: dict[str, int]
    left_out: LeftOut
    unused_columns: dict[str, list[str]]
    notes: list[str]


def reduce_files(
    read: Callable[[Files], Records],
    date_order: DateOrder | None = None,
    prefix: str = "",
    spark: str | None = None,
) -> Reduced:
    """`spark` is the address of a Spark master. Without it Polars reads the files."""
    return reading(lambda files: _reduce(read(files), files, prefix), date_order, spark)


def _reduce(records: Records, files: Files, prefix: str) -> Reduced:
    stays = Stays(records.stays, records.left_out)
    events = Events(records.events, records.left_out)
    shards = Shards(stays.sample_of_patients(), prefix)
    # Both steps mostly use one core, so one portion is shelved while the next is taken.
    with ThreadPoolExecutor(1) as pool:
        shelving = pool.submit(lambda: None)
        for buckets in portions(stays.buckets, events.buckets):
            checked = stays.take(buckets)
            links = events.take(buckets, checked["id"])
            shelving.result()
            shelving = pool.submit(shards.add, checked, links)
        shelving.result()
    spellings = events.spellings_in_use()
    concepts, concept_of_spelling, notes = concept_table(spellings, records.names)
    shards.finish(spellings["spelling"], concept_of_spelling, stays.numbers.columns())
    rows_by_kind = dict(spellings.group_by("kind").agg(pl.sum("rows")).rows())
    return Reduced(
        dataset=records.dataset,
        source=records.source,
        concepts=concepts,
        shards=shards,
        kinds=sorted(records.kinds | set(rows_by_kind)),
        rows_by_kind=rows_by_kind,
        left_out=records.left_out,
        unused_columns={str(path): table.unused_columns for path, table in files.tables.items()},
        notes=[*records.notes, *files.remarks(), *stays.remarks(), *notes],
    )
