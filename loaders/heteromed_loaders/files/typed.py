"""Parquet and JSON lines, whose columns have types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeGuard

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders.files.sheet import ROW, Sheet
from heteromed_loaders.files.survey import survey

_STREAMED_ROWS = 1000


class Typed(Sheet):
    def __init__(self, path: Path, is_parquet: bool) -> None:
        self.path, self.is_parquet = path, is_parquet
        if not is_parquet:
            survey(path)
        with self._explaining_damage():
            file = (
                pl.scan_parquet(path, glob=False)
                if is_parquet
                else pl.scan_ndjson(path, infer_schema_length=None)
            )
            schema = file.collect_schema()
        super().__init__(path, schema.names())
        self.dtypes = schema.dtypes()
        columns = [pl.nth(place).alias(str(place)) for place in range(len(schema))]
        self._rows = file.select(columns).with_row_index(ROW, 1).cast({ROW: pl.Int64})

    def scan(self, careful: bool) -> pl.LazyFrame:
        return self._rows

    def stream(self) -> Iterator[pl.DataFrame]:
        with self._explaining_damage():
            yield from self._rows.collect_batches(chunk_size=_STREAMED_ROWS)

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, OSError) as error:
            raise InputError(f"{self.path} is damaged, or not what its name says ({error}).") from error


def is_plain_list(dtype: pl.DataType) -> TypeGuard[pl.List]:
    return isinstance(dtype, pl.List) and not dtype.inner.is_nested()


def zone_of(dtype: pl.DataType) -> str | None:
    return dtype.time_zone if isinstance(dtype, pl.Datetime) else None


def as_time(column: pl.Expr, dtype: pl.DataType, local: bool = False) -> pl.Expr:
    if zone_of(dtype):
        column = (column if local else column.dt.convert_time_zone("UTC")).dt.replace_time_zone(None)
    return column.cast(pl.Datetime("us"))


def as_text(column: pl.Expr, dtype: pl.DataType | pl.datatypes.DataTypeClass) -> pl.Expr:
    if isinstance(dtype, pl.Datetime):
        return as_time(column, dtype).dt.strftime("%Y-%m-%d %H:%M:%S%.f")
    if dtype.is_float():
        # pandas turns whole numbers into floats as soon as one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0+$", "")
    return column.cast(pl.String)
