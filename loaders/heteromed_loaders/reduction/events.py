"""Millions of event rows to one for each stay and code. Only a chunk of them is ever held as text."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.schema import KIND_SPELLINGS, KINDS
from heteromed_loaders.records import EVENT_COLUMNS, LeftOut, Part
from heteromed_loaders.reduction.stays import refuse_long_text
from heteromed_loaders.reduction.tally import set_aside

_CHUNK_ROWS = 500_000
_SPELLING = ["kind", "system", "code", "name"]
_DEMOGRAPHIC = [name for name, kind in KINDS.items() if kind.demographic]
_LATEST_SECOND = 2**31 - 2
_LACKS = {"stay": "no stay id", "kind": "no kind", "code": "no code", "number": "its stay is not in the load"}


def gather_events(
    parts: Sequence[Part], stay_ids: pl.Series, left_out: LeftOut
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events, with `stay` and `concept` as row numbers, and the spellings that `concept` points into."""
    if not parts:
        raise InputError("There are no events to load. Give the mapping a rule for at least one kind.")
    stays = stay_ids.to_frame("stay").with_row_index("number").lazy()
    events, spellings = [], []
    seen = 0
    for part in parts:
        for chunk in _chunks(part, stays):
            chunk = chunk.with_row_index("concept").with_columns(
                pl.min("concept").over(*_SPELLING, "left_out")
            )
            distinct = chunk.group_by("concept").agg(
                pl.first(*_SPELLING, "left_out"), pl.min("row"), rows=pl.sum("repeats")
            )
            distinct = set_aside(_with_known_kinds(distinct, part), part.file.name, left_out)
            refuse_long_text(distinct, ["code", "system"], part.file)
            numbers = distinct.select(
                "concept", on_arrival=pl.when(pl.col("kind").is_in(_DEMOGRAPHIC)).then(0.0)
            )
            rows = chunk.select("number", "concept", "hour", "value", "priority", "first").join(
                numbers.with_row_index("spelling", seen), on="concept"
            )
            hour = pl.coalesce("hour", "on_arrival")
            events.append(
                collapse(rows.select(hour, "value", "priority", "first", stay="number", concept="spelling"))
            )
            spellings.append(distinct.with_columns(file=pl.lit(str(part.file))))
            seen += len(distinct)
    return pl.concat(events), pl.concat(spellings)


def collapse(events: pl.DataFrame) -> pl.DataFrame:
    """For each stay and concept: the earliest hour, the best priority, and the value that comes `first`."""
    pairs = events["stay"].to_numpy().astype(np.uint64) << np.uint64(32) | events["concept"].to_numpy()
    # Only stays that repeat a concept need the hash table, which takes many times the memory.
    pairs.sort()
    repeating = np.zeros(int(pairs[-1] >> np.uint64(32)) + 1 if len(pairs) else 0, bool)
    repeating[pairs[1:][pairs[1:] == pairs[:-1]] >> np.uint64(32)] = True
    if not repeating.any():
        return events
    repeats = repeating[events["stay"].to_numpy()]
    merged = (
        events.filter(repeats)
        .group_by("stay", "concept")
        .agg(pl.min("hour", "priority", "first"), pl.col("value").min_by("first"))
    )
    return pl.concat([events.filter(~repeats), merged.select(events.columns)])


def _chunks(part: Part, stays: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    frame = part.frame.to_native()
    given = frame.collect_schema().names()
    typed = {
        name: (pl.col(name) if name in given else pl.lit(None)).cast(dtype)
        for name, dtype in EVENT_COLUMNS.to_polars().items()
    }
    # Values go by time, then by row, and missing ones come last.
    second = (
        (pl.col("hour") * 3600).clip(-_LATEST_SECOND, _LATEST_SECOND).fill_null(_LATEST_SECOND).cast(pl.Int64)
    )
    first = pl.when(pl.col("value").is_null()).then(2**63 - 1).otherwise(second * 2**32 + pl.col("row"))
    # A source that has merged rows itself says how many each one stands for.
    repeats = pl.col("repeats") if "repeats" in given else pl.lit(1)
    reasons = [pl.when(pl.col(column).is_null()).then(pl.lit(why)) for column, why in _LACKS.items()]
    events = frame.select("row", **typed, repeats=repeats.cast(pl.Int64)).join(stays, on="stay", how="left")
    events = events.with_columns(first=first, left_out=pl.coalesce("left_out", *reasons)).drop("stay")
    # A part without rows still gives the columns.
    yield pl.DataFrame(schema=events.collect_schema())
    yield from events.collect_batches(chunk_size=_CHUNK_ROWS, maintain_order=False)


def _with_known_kinds(rows: pl.DataFrame, part: Part) -> pl.DataFrame:
    names = {given: KIND_SPELLINGS.get(given.lower()) for given in rows["kind"].unique().drop_nulls()}
    if unknown := [given for given, kind in names.items() if kind is None]:
        given, row = rows.filter(pl.col("kind").is_in(unknown)).sort("row").select("kind", "row").row(0)
        raise InputError(f"{part.file}, row {row}: unknown kind {given[:80]!r}. {choices_hint(given, KINDS)}")
    return rows.with_columns(
        pl.col("kind").replace({given: kind.name for given, kind in names.items() if kind})
    )
