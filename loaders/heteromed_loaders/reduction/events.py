"""Millions of event rows to one for each stay and code, in a single streaming pass over each part."""

from collections.abc import Sequence

import polars as pl

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.schema import KIND_SPELLINGS, KINDS
from heteromed_loaders.records import EVENT_COLUMNS, Part
from heteromed_loaders.reduction.stays import refuse_long_text
from heteromed_loaders.reduction.tally import LeftOut, set_aside

_SPELLING = ["kind", "system", "code", "name"]
_DEMOGRAPHIC = [name for name, kind in KINDS.items() if kind.demographic]
_LATEST_SECOND = 2**31 - 2


def gather_events(
    parts: Sequence[Part], stay_ids: pl.Series, left_out: LeftOut
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events, with `stay` and `spelling` as row numbers, and the table of spellings."""
    if not parts:
        raise InputError("There are no events to load. Give the mapping a rule for at least one kind.")
    stays = stay_ids.to_frame("stay").with_row_index("number")
    events, spellings = [], []
    seen = 0
    for part in parts:
        rows = _collapsed(part).join(stays, on="stay", how="left")
        rows = set_aside(_with_reasons(_with_known_kinds(rows, part)), part.file.name, left_out)
        distinct = (
            rows.group_by(_SPELLING).agg(pl.min("row"), pl.sum("rows")).with_row_index("spelling", seen)
        )
        refuse_long_text(distinct, ["code", "system"], part.file)
        seen += len(distinct)
        spellings.append(distinct.with_columns(file=pl.lit(str(part.file))))
        rows = rows.join(distinct.select("spelling", *_SPELLING), on=_SPELLING, nulls_equal=True)
        known_on_arrival = pl.when(pl.col("kind").is_in(_DEMOGRAPHIC)).then(0.0)
        events.append(
            rows.select(
                "spelling",
                pl.col("hour").fill_null(known_on_arrival),
                "value",
                "priority",
                "first",
                stay="number",
            )
        )
    return pl.concat(events), pl.concat(spellings)


def collapse(events: pl.LazyFrame, keys: Sequence[str], *more: pl.Expr) -> pl.LazyFrame:
    """The earliest hour, the best priority, and the value that comes `first`."""
    return events.group_by(keys).agg(
        pl.min("hour", "priority", "first"), pl.col("value").min_by(pl.col("first")), *more
    )


def _collapsed(part: Part) -> pl.DataFrame:
    frame = part.frame.to_native()
    given = frame.collect_schema().names()
    blanks = {
        name: pl.lit(None, dtype) for name, dtype in EVENT_COLUMNS.to_polars().items() if name not in given
    }
    # Values go by time, then by row, and missing ones come last.
    second = (
        (pl.col("hour") * 3600).clip(-_LATEST_SECOND, _LATEST_SECOND).fill_null(_LATEST_SECOND).cast(pl.Int64)
    )
    first = pl.when(pl.col("value").is_null()).then(2**63 - 1).otherwise(second * 2**32 + pl.col("row"))
    events = frame.with_columns(**blanks).with_columns(first=first)
    keys = ["stay", *_SPELLING, "left_out"]
    return collapse(events, keys, pl.min("row"), pl.len().cast(pl.Int64).alias("rows")).collect(
        engine="streaming"
    )


def _with_known_kinds(rows: pl.DataFrame, part: Part) -> pl.DataFrame:
    names = {given: KIND_SPELLINGS.get(given.lower()) for given in rows["kind"].unique().drop_nulls()}
    if unknown := [given for given, kind in names.items() if kind is None]:
        given, row = rows.filter(pl.col("kind").is_in(unknown)).sort("row").select("kind", "row").row(0)
        raise InputError(f"{part.file}, row {row}: unknown kind {given[:80]!r}. {choices_hint(given, KINDS)}")
    return rows.with_columns(
        pl.col("kind").replace({given: kind.name for given, kind in names.items() if kind})
    )


def _with_reasons(rows: pl.DataFrame) -> pl.DataFrame:
    lacks = {
        "stay": "no stay id",
        "kind": "no kind",
        "code": "no code",
        "number": "its stay is not in the load",
    }
    reasons = [pl.when(pl.col(column).is_null()).then(pl.lit(why)) for column, why in lacks.items()]
    return rows.with_columns(left_out=pl.coalesce("left_out", *reasons))
