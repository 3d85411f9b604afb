"""The count of what a load leaves out."""

import polars as pl

from heteromed_loaders.records import LeftOut


def set_aside(rows: pl.DataFrame, file: str, left_out: LeftOut) -> pl.DataFrame:
    """Count the `rows` of each `kind` that have a reason in `left_out`, and return the others."""
    dropped = rows.filter(pl.col("left_out").is_not_null())
    for kind, why, count in dropped.group_by("kind", "left_out").agg(pl.sum("rows")).rows():
        left_out[file, kind or "event", why] += count
    return rows.filter(pl.col("left_out").is_null()).drop("left_out")
