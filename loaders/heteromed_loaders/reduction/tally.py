"""The count of what a load leaves out."""

from collections import Counter

import polars as pl

# (file name, what the rows would have been, why) to the number of rows
LeftOut = Counter[tuple[str, str, str]]


def set_aside(rows: pl.DataFrame, file: str, left_out: LeftOut) -> pl.DataFrame:
    """Count the `rows` of each `kind` that have a reason in `left_out`, and return the others."""
    dropped = rows.filter(pl.col("left_out").is_not_null())
    for kind, why, count in dropped.group_by("kind", "left_out").agg(pl.sum("rows")).rows():
        left_out[file, kind or "event", why] += count
    return rows.filter(pl.col("left_out").is_null()).drop("left_out")
