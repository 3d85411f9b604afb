"""Millions of event rows to one for each stay and code. Only a chunk of them is ever held as text."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.schema import KIND_SPELLINGS, KINDS
from heteromed_loaders import limits
from heteromed_loaders.files import chunks
from heteromed_loaders.files.cells import EMPTY_WORDS
from heteromed_loaders.files.frames import merged_where_remote
from heteromed_loaders.records import EVENT_COLUMNS, LeftOut, Part
from heteromed_loaders.reduction.stays import refuse_spoiled_text
from heteromed_loaders.reduction.tally import set_aside
from heteromed_loaders.spool import by_fingerprint, fingerprint

_SPELLING = ["kind", "system", "code", "name"]
_DEMOGRAPHIC = [name for name, kind in KINDS.items() if kind.demographic]
_LATEST_SECOND = 2**31 - 2
_MARKS = 1 << 22
_LACKS = {"stay": "no stay id", "kind": "no kind", "code": "no code"}
# Elsewhere such a word can be a code, as NA is for sodium.
_EMPTY_CODE = pl.when(
    pl.col("kind").is_in(["diag", "proc"]),
    pl.col("code").str.to_lowercase().is_in([*EMPTY_WORDS, "-", ".", "?"]),
).then(pl.lit(_LACKS["code"]))
_MERGED = {
    "hour": pl.min("hour"),
    "priority": pl.min("priority"),
    "first": pl.min("first"),
    "value": pl.col("value").min_by("first"),
    "rows": pl.sum("rows"),
}


class Events:
    """A load's events in buckets by their stay's fingerprint, each with the number of its spelling as `concept`."""

    def __init__(self, parts: Sequence[Part], left_out: LeftOut) -> None:
        if not parts:
            raise InputError("There are no events to load. Give the mapping a rule for at least one kind.")
        self.buckets = by_fingerprint(pl.col("stay"))
        self._parts, self._left_out = parts, left_out
        tables: list[pl.DataFrame] = []
        for number, part in enumerate(parts):
            tables.append(self._add(part, sum(map(len, tables))).with_columns(part=number))
        self._spellings = pl.concat(tables, rechunk=True)
        self._rows = np.zeros(len(self._spellings), np.int64)

    def take(self, buckets: range, stay_ids: pl.Series) -> pl.DataFrame:
        """The events of these stays, with `stay` as a place among them. Others in the buckets are counted."""
        stays = pl.select(stay=fingerprint(pl.lit(stay_ids))).with_row_index("number")
        events = self.buckets.take(buckets).join(stays, on="stay", how="left")
        if events["number"].has_nulls():
            strays = events.filter(pl.col("number").is_null())
            strays = self._spellings.select("kind", "part")[strays["concept"]].with_columns(strays["rows"])
            for kind, part, count in strays.group_by("kind", "part").agg(pl.sum("rows")).rows():
                self._left_out[self._parts[part].file.name, kind, "its stay is not in the load"] += count
            events = events.drop_nulls("number")
        events = collapse(events.drop("stay").rename({"number": "stay"}))
        np.add.at(self._rows, events["concept"].to_numpy(), events["rows"].to_numpy().astype(np.int64))
        self._refuse_crowded_stays(events, stay_ids)
        return events.drop("rows")

    def spellings_in_use(self) -> pl.DataFrame:
        """Once all events have been taken: each `spelling`, with its `file`, a `row`, and its number of `rows`."""
        files = pl.Series([str(part.file) for part in self._parts]).gather(self._spellings["part"])
        return self._spellings.with_columns(file=files, rows=pl.Series(self._rows)).filter(pl.col("rows") > 0)

    def _add(self, part: Part, first_number: int) -> pl.DataFrame:
        """Returns the part's spellings."""
        known = pl.DataFrame(
            schema={"spelling": pl.UInt32, **dict.fromkeys(_SPELLING, pl.String), "row": pl.Int64}
        )
        for chunk in _chunks(part):
            index = pl.int_range(pl.len(), dtype=pl.UInt32).alias("index")
            chunk = chunk.with_columns(index).with_columns(
                concept=pl.min("index").over(*_SPELLING, "left_out"), stay=fingerprint(pl.col("stay"))
            )
            distinct = chunk.group_by("concept").agg(
                pl.first(*_SPELLING, "left_out"), pl.min("row"), pl.sum("rows")
            )
            distinct = _with_known_kinds(distinct, part).with_columns(pl.coalesce("left_out", _EMPTY_CODE))
            distinct = set_aside(distinct, part.file.name, self._left_out)
            refuse_spoiled_text(distinct, ["code", "system"], part.file)
            fresh = distinct.join(known, on=_SPELLING, how="anti", nulls_equal=True)
            fresh = (
                fresh.group_by(_SPELLING)
                .agg(pl.min("row"))
                .with_row_index("spelling", first_number + len(known))
            )
            # A copy, which lets go of the chunk's text.
            known = pl.concat([known, pl.DataFrame(fresh.to_dict(as_series=False), known.schema)])
            numbers = distinct.join(known, on=_SPELLING, nulls_equal=True).select(
                "concept", "spelling", on_arrival=pl.when(pl.col("kind").is_in(_DEMOGRAPHIC)).then(0.0)
            )
            rows = chunk.select("stay", "concept", *_MERGED).join(numbers, on="concept")
            hour = pl.coalesce("hour", "on_arrival")
            self.buckets.add(
                collapse(rows.select("stay", hour, "value", "priority", "first", "rows", concept="spelling"))
            )
        return known

    def _refuse_crowded_stays(self, events: pl.DataFrame, stay_ids: pl.Series) -> None:
        counts = np.bincount(events["stay"].to_numpy(), minlength=1)
        if counts.max() > limits.EVENTS_OF_A_STAY:
            stay = int(counts.argmax())
            part = self._spellings["part"].gather(events.filter(stay=stay)["concept"]).mode()[0]
            raise InputError(
                f"{self._parts[part].file}: stay {stay_ids[stay]!r} has {counts.max():,} different events, and the "
                f"limit is {limits.EVENTS_OF_A_STAY:,}. Check the columns for the stay and the code."
            )


def collapse(events: pl.DataFrame) -> pl.DataFrame:
    """For each stay and concept: the earliest hour, the best priority, and the value that comes `first`."""
    # Only pairs whose hashes repeat need the hash table, which takes many times the memory.
    hashes = events.select("stay", "concept").hash_rows().to_numpy()
    ordered = np.sort(hashes)
    if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        return events
    marks = np.zeros(_MARKS, bool)
    marks[repeated % _MARKS] = True
    repeats = marks[hashes % _MARKS]
    merged = (
        events.filter(repeats)
        .group_by("stay", "concept")
        .agg(merge for name, merge in _MERGED.items() if name in events.columns)
    )
    return pl.concat([events.filter(~repeats), merged.select(events.columns)])


def _chunks(part: Part) -> Iterator[pl.DataFrame]:
    wanted = [it for it in part.frame.collect_schema().names() if it in (*EVENT_COLUMNS, "row", "repeats")]
    frame = merged_where_remote(part.frame.select(wanted))
    given = frame.collect_schema().names()
    typed = {
        name: (pl.col(name) if name in given else pl.lit(None)).cast(dtype)
        for name, dtype in EVENT_COLUMNS.to_polars().items()
    }
    # A source that has merged rows itself says how many each one stands for.
    rows = (pl.col("repeats") if "repeats" in given else pl.lit(1)).cast(pl.UInt32)
    # Values go by time, then by row, and missing ones come last.
    second = (
        (pl.col("hour") * 3600).clip(-_LATEST_SECOND, _LATEST_SECOND).fill_null(_LATEST_SECOND).cast(pl.Int64)
    )
    first = pl.when(pl.col("value").is_null()).then(2**63 - 1).otherwise(second * 2**32 + pl.col("row"))
    reasons = [pl.when(pl.col(column).is_null()).then(pl.lit(why)) for column, why in _LACKS.items()]
    for chunk in chunks(frame):
        events = chunk.select(pl.col("row").cast(pl.Int64), **typed, rows=rows)
        yield events.with_columns(first=first, left_out=pl.coalesce("left_out", *reasons))


def _with_known_kinds(rows: pl.DataFrame, part: Part) -> pl.DataFrame:
    names = {given: KIND_SPELLINGS.get(given.lower()) for given in rows["kind"].unique().drop_nulls()}
    if unknown := [given for given, kind in names.items() if kind is None]:
        given, row = rows.filter(pl.col("kind").is_in(unknown)).sort("row").select("kind", "row").row(0)
        raise InputError(f"{part.file}, row {row}: unknown kind {given[:80]!r}. {choices_hint(given, KINDS)}")
    return rows.with_columns(
        pl.col("kind").replace({given: kind.name for given, kind in names.items() if kind})
    )
