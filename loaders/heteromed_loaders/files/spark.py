"""Spark as the engine: it opens the files, runs a source's narwhals code, and sends back the rows."""

import logging
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from typing import Any

import narwhals as nw
import polars as pl
from narwhals._spark_like.expr_dt import SparkLikeExprDateTimeNamespace
from py4j.protocol import Py4JError  # type: ignore[import-untyped]
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema

from heteromed_loaders.files.cells import LOCAL_CLOCK, SPREADSHEET_ID, Cell, Id, Text, Time, Whole, is_local
from heteromed_loaders.files.delimited import Delimited
from heteromed_loaders.files.frames import CHUNK_ROWS, EngineError, Frame
from heteromed_loaders.files.sheet import Sheet
from heteromed_loaders.files.typed import Typed, zone_of

log = logging.getLogger("heteromed")

_BLANKS = " \t\r\n\f\v"
_SQL_SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.maxRecordsPerBatch": str(CHUNK_ROWS),
    # Only a parser that looks at every column notices a row with too many cells.
    "spark.sql.csv.parser.columnPruning.enabled": "false",
}
# Spark numbers rows within each partition, in the low bits.
_ROWS_OF_A_PARTITION = 1 << 33


def _timestamp(self: Any, time_unit: str) -> Any:
    per_unit = {"ms": sql.unix_millis, "us": sql.unix_micros}[time_unit]
    return self.compliant._with_elementwise(lambda time: per_unit(time.cast("timestamp")))


# narwhals has no arithmetic on Spark's times, and no public way to add it.
SparkLikeExprDateTimeNamespace.timestamp = _timestamp  # type: ignore[assignment]


class Spark:
    def __init__(self, session: SparkSession) -> None:
        self._session = session
        self._scans: dict[Sheet, DataFrame] = {}

    @classmethod
    @contextmanager
    def started(cls, master: str) -> Iterator[Spark]:
        """A session that the caller already runs is used, and left running."""
        with ExitStack() as stack, _explaining_failure():
            if (running := SparkSession.getActiveSession()) is None:
                log.info("Starting Spark at %s.", master)
                running = _start(master, stack.enter_context(tempfile.TemporaryDirectory()))
                stack.callback(running.stop)
            session = running.newSession()
            for key, value in _SQL_SETTINGS.items():
                session.conf.set(key, value)
            yield cls(session)

    @staticmethod
    def can_read(sheet: Sheet) -> bool:
        # Spark skips hidden files in silence, and knows gzip by its name.
        if sheet.path.name.startswith(("_", ".")):
            return False
        if isinstance(sheet, Delimited):
            named_well = (sheet.size != sheet.path.stat().st_size) == (sheet.path.suffix == ".gz")
            return sheet.is_plain and sheet.is_tidy and sheet.header_row == 1 and named_well
        return isinstance(sheet, Typed) and sheet.is_parquet

    def read(self, sheet: Sheet, cells: Mapping[str, Cell], place_of: Callable[[str], int]) -> Frame:
        def text(cell: Cell, name: str) -> Column:
            place = place_of(name)
            column, dtype = sql.col(f"c{place}"), sheet.dtypes[place]
            if is_local(cell) and (zone := zone_of(dtype)):
                column = sql.from_utc_timestamp(column, zone)
            text = sql.btrim(_as_text(column, dtype), sql.lit(_BLANKS))
            text = sql.regexp_replace(text, *LOCAL_CLOCK) if is_local(cell) else text
            text = sql.regexp_replace(text, *SPREADSHEET_ID) if isinstance(cell, Id) else text
            return sql.when(~sql.lower(text).isin(cell.empties), text)

        def typed(cell: Cell) -> Column:
            pieces = [text(cell, it) if n % 2 else sql.lit(it) for n, it in enumerate(cell.pieces) if it]
            return _plainly(cell, sql.concat(*pieces))

        columns = [typed(cell).alias(name) for name, cell in cells.items()]
        if sheet not in self._scans:
            with _explaining_failure():
                self._scans[sheet] = self._scan(sheet)
        return nw.from_native(self._scans[sheet].select(*columns, "row"))

    def adopt(self, rows: pl.LazyFrame) -> Frame:
        return nw.from_native(
            self._session.createDataFrame(rows.collect().to_arrow(compat_level=pl.CompatLevel.oldest()))
        )

    def _scan(self, sheet: Sheet) -> DataFrame:
        path = "file://" + re.sub(r"([\\*?\[\]{}])", r"\\\1", sheet.path.resolve().as_posix())
        names = [f"c{place}" for place in range(len(sheet.header))]
        if not isinstance(sheet, Delimited):
            return _numbered(self._session.read.parquet(path).toDF(*names), 1)
        rows = self._session.read.options(maxColumns=len(names) + 1).csv(
            path,
            ", ".join(f"{name} string" for name in names),
            sep=sheet.separator,
            quote='"' if sheet.is_quoted else "",
            escape='"' if sheet.is_quoted else "",
            multiLine=sheet.is_quoted,
            header=True,
            mode="FAILFAST",
        )
        return _numbered(rows, 2).filter(sql.btrim(sql.concat_ws("", *names)) != "")

    @staticmethod
    def kept(rows: DataFrame) -> Frame:
        # Unlike a cache, this also cuts the plan, which otherwise takes minutes to optimise.
        with _explaining_failure():
            return nw.from_native(rows.localCheckpoint())

    @staticmethod
    def split_items(rows: DataFrame, column: str, separator: str) -> Frame:
        items = sql.split(column, re.escape(separator))
        items = sql.array_remove(sql.transform(items, lambda item: sql.btrim(item, sql.lit(_BLANKS))), "")
        others = [name for name in rows.columns if name != column]
        exploded = rows.select(*others, sql.posexplode(items).alias("item", column))
        return nw.from_native(exploded.withColumn("item", sql.col("item") + 1))

    @staticmethod
    def merged(events: DataFrame) -> Frame:
        """Rows with a value are merged apart, so that the first value keeps its own hour."""
        given = events.columns
        merges: dict[str, Column] = {
            name: sql.min(name) for name in ("hour", "priority", "row") if name in given
        }
        merges["repeats"] = sql.sum("repeats") if "repeats" in given else sql.count("*")
        keys = [sql.col(name) for name in given if name not in (*merges, "value")]
        if "value" in given:
            time = [sql.col("hour").isNull(), sql.col("hour")] if "hour" in given else []
            merges |= {name: sql.min_by(name, sql.struct(*time, "row")) for name in ("value", "row")}
            keys.append(sql.col("value").isNull().alias("has_no_value"))
        merged = events.groupBy(*keys).agg(*(merge.alias(name) for name, merge in merges.items()))
        return nw.from_native(merged.drop("has_no_value"))

    @staticmethod
    def chunks(rows: DataFrame) -> Iterator[pl.DataFrame]:
        # Defined here, so that it travels whole: workers have PySpark and pyarrow, but not this package.
        def packed(batches: Any) -> Any:
            import pyarrow as pa  # type: ignore[import-untyped]

            for batch in batches:
                sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4")
                with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
                    writer.write_batch(batch)
                yield pa.record_batch({"rows": [sink.getvalue().to_pybytes()]})

        def unzoned(chunk: pl.DataFrame) -> pl.DataFrame:
            return chunk.with_columns(pl.selectors.datetime().dt.replace_time_zone(None))

        yield unzoned(pl.DataFrame(to_arrow_schema(rows.schema, timezone="UTC").empty_table()))
        with _explaining_failure():
            for (chunk,) in rows.mapInArrow(packed, "rows binary").toLocalIterator():
                yield unzoned(pl.read_ipc_stream(bytes(chunk)))


def _start(master: str, scratch: str) -> SparkSession:
    # It would print each error again, as JSON with a stack trace.
    PySparkLogger.getLogger("DataFrameQueryContextLogger").disabled = True
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.driver.maxResultSize": "0",
        "spark.local.dir": scratch,
    }
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
        }
    return (
        SparkSession.builder.master(master).appName("heteromed load").config(map=dict(settings)).getOrCreate()
    )


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError) as error:
        if "JAVA_GATEWAY_EXITED" in str(error):
            raise EngineError(
                "Spark did not start. It needs Java 17, 21 or 25, on the PATH or in JAVA_HOME."
            ) from error
        lines = (
            line for line in str(error).splitlines() if not line.startswith("An error occurred while calling")
        )
        raise EngineError(f"Spark failed: {next(lines, '').lstrip(': ')[:500]}") from error


def _numbered(rows: DataFrame, first: int) -> DataFrame:
    sizes = {row[0]: row[1] for row in rows.groupBy(sql.spark_partition_id()).count().collect()}
    starts = accumulate(
        (sizes.get(partition, 0) for partition in range(max(sizes, default=0))), initial=first
    )
    start = sql.array(*map(sql.lit, starts))[sql.spark_partition_id()]
    return rows.withColumn("row", start + sql.monotonically_increasing_id() % _ROWS_OF_A_PARTITION)


def _as_text(column: Column, dtype: pl.DataType) -> Column:
    if dtype.is_float() or dtype.is_decimal():
        whole = sql.when(column == column.try_cast("long"), column.try_cast("long").cast("string"))
        return sql.coalesce(whole, sql.nullif(column.cast("string"), sql.lit("NaN")))
    return column.cast("string")


def _plainly(cell: Cell, text: Column) -> Column:
    """Plain numbers and ISO times. Anything else fails."""
    if isinstance(cell, Text):
        return text
    if isinstance(cell, Time):
        # Spark would take a bare year or month for its first day.
        is_whole = text.isNull() | text.rlike(r"^\d{4}-\d\d-\d\d")
        return (
            sql.when(is_whole, text)
            .otherwise(sql.concat(sql.lit("?"), text))
            .cast("timestamp")
            .cast("timestamp_ntz")
        )
    if isinstance(cell, Whole):
        return text.cast("long")
    # Java reads "5d" and "5f" as numbers.
    number = sql.regexp_replace(text, r"(?<=[\d.])[dDfF]$", "?").cast("double")
    return sql.when(sql.abs(number) < float("inf"), number)
