"""One table on disk.

A load first reads quickly and strictly: the engine streams the file and fails on anything unusual. It then reads
again with care, which accepts other spellings and names the row of a real fault.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import narwhals as nw
import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import spellings
from heteromed_loaders.files.cells import (
    LOCAL_CLOCK,
    ODD_BLANKS,
    SPREADSHEET_ID,
    UNSEEN,
    WIDE_DIGITS,
    Cell,
    DateOrder,
    Id,
    Items,
    Number,
    Text,
    Time,
    Whole,
    column_key,
    is_local,
)
from heteromed_loaders.files.delimited import Delimited
from heteromed_loaders.files.frames import EngineError, Frame, spark_engine
from heteromed_loaders.files.plain import plainly
from heteromed_loaders.files.sheet import ROW, Sheet
from heteromed_loaders.files.typed import Typed, as_text, as_time, is_plain_list
from heteromed_loaders.files.workbook import Workbook

if TYPE_CHECKING:
    from heteromed_loaders.files.spark import Spark


_KEPT_FILE_BYTES = 8 << 20
_KEPT_BYTES = 32 << 20


@dataclass
class Files:
    """Opens the tables of one load, and remembers them for its report."""

    careful: bool = False
    date_order: DateOrder | None = None
    spark: Spark | None = None
    tables: dict[Path, Table] = field(default_factory=dict)
    # Small files are parsed once and kept, up to a total.
    kept_bytes: int = 0

    def open(self, path: Path, expected: Sequence[str], bare_quotes: bool = False) -> Table:
        """`expected` holds names or globs of columns, by which the header row is found.

        With `bare_quotes`, the quotes in a tab-separated file are plain text.
        """
        if not path.is_file():
            problem = "is a folder, not a file" if path.is_dir() else "does not exist"
            raise InputError(f"{path} {problem}. Check the path.")
        if path not in self.tables:
            self.tables[path] = Table(_sheet(path, expected, bare_quotes), self)
        return self.tables[path]

    def remarks(self) -> list[str]:
        return [remark for table in self.tables.values() for remark in sorted(table.sheet.remarks)]


def reading[T](work: Callable[[Files], T], date_order: DateOrder | None, master: str | None) -> T:
    with spark_engine().started(master) if master else nullcontext() as spark:
        with suppress(pl.exceptions.PolarsError, OSError, EngineError):
            return work(Files(False, date_order, spark))
        files = Files(True, date_order, spark)
        try:
            return work(files)
        except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError, OSError) as error:
            names = ", ".join(str(path) for path in files.tables)
            raise InputError(f"Could not read {names}: {error}") from error


def _sheet(path: Path, expected: Sequence[str], bare_quotes: bool) -> Sheet:
    def recognised(row: Sequence[str]) -> int:
        keys = {column_key(cell[:200]) for cell in row}
        return sum(any(fnmatchcase(key, pattern) for key in keys) for pattern in patterns)

    patterns, suffixes = list(map(column_key, expected)), set(map(str.lower, path.suffixes[-2:]))
    if suffixes & {".parquet", ".pq", ".jsonl", ".ndjson"}:
        return Typed(path, is_parquet=bool(suffixes & {".parquet", ".pq"}))
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
        return Workbook(path, recognised)
    return Delimited(path, recognised, bare_quotes)


class Table:
    def __init__(self, sheet: Sheet, files: Files) -> None:
        self.sheet, self.path, self.header = sheet, sheet.path, sheet.header
        self._files = files
        self._used: set[int] = set()
        self._keys = [column_key(name) for name in self.header]
        self._columns: dict[Cell, pl.Expr] = {}

    @property
    def unused_columns(self) -> list[str]:
        return [name for place, name in enumerate(self.header) if name and place not in self._used]

    def has(self, column: str) -> bool:
        return column_key(column) in self._keys

    def place(self, column: str) -> int:
        count = self._keys.count(column_key(column))
        if count > 1:
            raise InputError(f"{self.path} has {count} columns named {column!r}. Rename all but one.")
        if not count:
            shown = ", ".join(name[:40] for name in self.header[:40])
            raise InputError(f"{self.path} has no column {column!r}. Its columns are: {shown}.")
        return self._keys.index(column_key(column))

    def is_nested(self, column: str) -> bool:
        return self.has(column) and self.sheet.dtypes[self.place(column)].is_nested()

    def is_list(self, column: str) -> bool:
        return self.has(column) and is_plain_list(self.sheet.dtypes[self.place(column)])

    def read(self, /, **cells: Cell) -> Frame:
        """The wanted cells, trimmed and typed, and `row`: the row's number as a spreadsheet shows it."""
        spark = self._files.spark
        columns = (column for cell in cells.values() for column in cell.columns)
        if (
            spark
            and not self._files.careful
            and spark.can_read(self.sheet)
            and not any(map(self.is_nested, columns))
        ):
            return spark.read(self.sheet, cells, self._use)
        for cell in cells.values():
            if cell not in self._columns:
                self._columns[cell] = self._typed(cell)
        rows = self._rows.select(**{name: self._columns[cell] for name, cell in cells.items()}, row=ROW)
        if spark:
            self.sheet.remarks.add(f"Spark could not read {self.path.name} as it is, so this machine did.")
        return spark.adopt(rows) if spark else nw.from_native(rows)

    def stream(self, cells: Mapping[str, Cell], verbatim: str | None = None) -> Iterator[dict[str, Any]]:
        """Rows of text, in constant memory. The cell named by `verbatim` keeps its length, and so its offsets."""
        columns = {name: self._text(cell) for name, cell in cells.items()}
        if verbatim:
            text = self._flat(self.place(cells[verbatim].source), cells[verbatim])
            columns[verbatim] = text.str.replace_all(ODD_BLANKS, " ")
        for chunk in self.sheet.stream():
            yield from chunk.select(**columns, row=pl.col(ROW)).iter_rows(named=True)

    def _use(self, column: str) -> int:
        self._used.add(place := self.place(column))
        return place

    @cached_property
    def _rows(self) -> pl.LazyFrame:
        rows, size, files = self.sheet.scan(self._files.careful), self.sheet.size, self._files
        if size is None or size > min(_KEPT_FILE_BYTES, _KEPT_BYTES - files.kept_bytes):
            return rows
        files.kept_bytes += size
        return rows.collect().lazy()

    def _flat(self, place: int, cell: Cell) -> pl.Expr:
        column, dtype = pl.col(str(place)), self.sheet.dtypes[place]
        if not dtype.is_nested():
            return as_text(column, dtype)
        if isinstance(cell, Items) and is_plain_list(dtype):
            return column.list.eval(as_text(pl.element(), dtype.inner)).list.join(cell.separator)
        raise InputError(
            f"{self.path}, column {self.header[place]!r}: its cells hold lists or objects. "
            "Give it one value in each row. Only a mapping's `columns` can be plain lists."
        )

    def _text(self, cell: Cell) -> pl.Expr:
        def column(name: str) -> pl.Expr:
            place = self._use(name)
            text = self._flat(place, cell)
            if not self.sheet.is_tidy:
                text = text.str.replace_all(UNSEEN, "").str.replace_all(ODD_BLANKS, " ").str.normalize("NFC")
                text = text.str.replace_many(WIDE_DIGITS)
            if not self.sheet.dtypes[place].is_numeric():
                text = text.str.strip_chars()
                text = text.str.replace(*SPREADSHEET_ID) if isinstance(cell, Id) else text
                text = text.str.replace(*LOCAL_CLOCK) if is_local(cell) else text
            if cell.missing:
                return pl.when(~text.str.to_lowercase().is_in(cell.empties)).then(text)
            return pl.when(text != "").then(text)

        parts = [column(piece) if n % 2 else pl.lit(piece) for n, piece in enumerate(cell.pieces) if piece]
        return pl.concat_str(parts) if len(parts) > 1 else parts[0]

    def _typed(self, cell: Cell) -> pl.Expr:
        text = self._text(cell)
        if isinstance(cell, Text):
            return text
        if cell.columns == [cell.source] and not cell.missing:
            place = self.place(cell.source)
            column, dtype = pl.col(str(place)), self.sheet.dtypes[place]
            if isinstance(cell, Time) and dtype in (pl.Datetime, pl.Date):
                return as_time(column, dtype, cell.local)
            # A 32-bit float goes through text, which gives 0.1 and not 0.10000000149.
            if dtype.is_integer() or (isinstance(cell, Number) and dtype == pl.Float64):
                return plainly(cell, text if isinstance(cell, Time) else column)
        if not self._files.careful:
            return plainly(cell, text)
        with suppress(pl.exceptions.PolarsError):
            self._rows.select(plainly(cell, text).count()).collect(engine="streaming")
            return plainly(cell, text)
        return self._respelled(cell, text)

    def _respelled(self, cell: Cell, text: pl.Expr) -> pl.Expr:
        firsts = self._rows.select(text.alias("text"), ROW).drop_nulls().group_by("text").agg(pl.min(ROW))
        found = firsts.collect(engine="streaming").sort(ROW)
        texts = found["text"].to_list()
        try:
            if isinstance(cell, Time):
                values = pl.Series(spellings.times(texts, self._files.date_order), dtype=pl.Datetime("us"))
            else:
                values = pl.Series(spellings.numbers(texts), dtype=pl.Float64)
            if isinstance(cell, Whole):
                if len(broken := ((values % 1 != 0) | (values.abs() > 2**53)).arg_true()):
                    raise spellings.CellError(texts[broken[0]], "is not a whole number")
                values = values.cast(pl.Int64)
        except spellings.CellError as error:
            row = found[ROW][texts.index(error.text)]
            raise InputError(
                f"{self.path}, row {row}, column {cell.source!r}: {error.text[:80]!r} {error.problem}."
            ) from None
        return text.replace_strict(found["text"], values, default=None, return_dtype=values.dtype)
