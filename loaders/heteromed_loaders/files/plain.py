"""Plain numbers, and ISO times in UTC or no zone, as Polars reads them. Anything else fails."""

import re
from contextlib import suppress

import polars as pl

from heteromed_loaders.files.cells import Cell, Time, Whole

# Polars reads a format of fixed width several times faster than one with an optional part.
_FIXED_FORMATS = {
    "0000-00-00": "%Y-%m-%d",
    "0000-00-00 00:00:00": "%Y-%m-%d %H:%M:%S",
    "0000-00-00T00:00:00": "%Y-%m-%dT%H:%M:%S",
    "0000-00-00T00:00:00Z": "%Y-%m-%dT%H:%M:%SZ",
}


def plainly(cell: Cell, text: pl.Expr) -> pl.Expr:
    if isinstance(cell, Time):
        return text.map_batches(_times, pl.Datetime("us"), is_elementwise=True)
    if isinstance(cell, Whole):
        return text.cast(pl.Int64)
    number = text.cast(pl.Float64)
    return pl.when(number.is_finite()).then(number)


def _times(texts: pl.Series) -> pl.Series:
    shape = re.sub("[0-9]", "0", str(texts.first(ignore_nulls=True)))
    if shape in _FIXED_FORMATS and (texts.str.len_bytes() == len(shape)).all():
        with suppress(pl.exceptions.InvalidOperationError):
            return texts.str.to_datetime(_FIXED_FORMATS[shape], time_unit="us", cache=False)
    for zone in ("Z", " UTC", "+00:00", "+00"):
        texts = texts.str.strip_suffix(zone)
    text = pl.first()
    length = text.str.len_bytes()
    rest = pl.when(length <= 10).then(pl.lit(" 00:00:00")).when(length == 16).then(pl.lit(":00"))
    whole = text + rest.otherwise(pl.lit(""))
    year_first = pl.when(text.str.slice(4, 1) != "-").then(pl.lit("?")).otherwise(whole)
    spaced = texts.to_frame().select(year_first.str.replace("T", " ", literal=True)).to_series()
    return spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us")
