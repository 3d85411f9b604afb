"""The few steps that narwhals lacks, for each engine."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import narwhals as nw
import polars as pl

from heteromed_cypher.errors import HeteroMedError

if TYPE_CHECKING:
    from heteromed_loaders.files.spark import Spark

# Polars or Spark.
Frame = nw.LazyFrame[Any]

CHUNK_ROWS = 250_000


class EngineError(HeteroMedError):
    """Spark failed."""


def spark_engine() -> type[Spark]:
    try:
        from heteromed_loaders.files.spark import Spark
    except ModuleNotFoundError as error:
        raise HeteroMedError("--engine spark needs PySpark: pip install 'heteromed[spark]'") from error
    return Spark


def chunks(frame: Frame, rows: int = CHUNK_ROWS) -> Iterator[pl.DataFrame]:
    """The rows in any order. The first chunk is empty, so that even a frame without rows gives its columns."""
    native = frame.to_native()
    if frame.implementation.is_polars():
        yield pl.DataFrame(schema=native.collect_schema())
        yield from native.collect_batches(chunk_size=rows, maintain_order=False)
    else:
        yield from spark_engine().chunks(native)


def kept(frame: Frame) -> Frame:
    """A frame that many others use, worked out once."""
    if frame.implementation.is_polars():
        return nw.from_native(frame.to_native().collect(engine="streaming").lazy())
    return spark_engine().kept(frame.to_native())


def rows_of(frame: Frame) -> list[tuple[Any, ...]]:
    native = frame.to_native()
    parts = [native.collect(engine="streaming")] if frame.implementation.is_polars() else chunks(frame)
    return [row for part in parts for row in part.rows()]


def merged_where_remote(events: Frame) -> Frame:
    """A cluster merges repeated events itself, so that fewer travel. Polars' are merged chunk by chunk."""
    return events if events.implementation.is_polars() else spark_engine().merged(events.to_native())


def split_items(frame: Frame, column: str, separator: str) -> Frame:
    """A row for each trimmed, non-empty item of a list, with its place from 1 in `item`."""
    if not frame.implementation.is_polars():
        return spark_engine().split_items(frame.to_native(), column, separator)
    item = pl.element().str.strip_chars()
    lists = frame.to_native().with_columns(
        pl.col(column).str.split(separator).list.eval(item.filter(item != ""))
    )
    numbered: pl.LazyFrame = lists.with_columns(item=pl.int_ranges(1, pl.col(column).list.len() + 1))
    return nw.from_native(numbered.explode(column, "item").drop_nulls(column))
