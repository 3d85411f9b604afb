"""The few steps that narwhals lacks, for each engine."""

from collections.abc import Iterator

import narwhals as nw
import polars as pl

Frame = nw.LazyFrame[pl.LazyFrame]

_CHUNK_ROWS = 500_000


def chunks(frame: Frame) -> Iterator[pl.DataFrame]:
    """The rows in any order. The first chunk is empty, so that even a frame without rows gives its columns."""
    yield pl.DataFrame(schema=frame.to_native().collect_schema())
    yield from frame.to_native().collect_batches(chunk_size=_CHUNK_ROWS, maintain_order=False)


def split_items(frame: Frame, column: str, separator: str) -> Frame:
    """A row for each trimmed, non-empty item of a list, with its place from 1 in `item`."""
    item = pl.element().str.strip_chars()
    lists = frame.to_native().with_columns(
        pl.col(column).str.split(separator).list.eval(item.filter(item != ""))
    )
    numbered = lists.with_columns(item=pl.int_ranges(1, pl.col(column).list.len() + 1))
    return nw.from_native(numbered.explode(column, "item").drop_nulls(column))
