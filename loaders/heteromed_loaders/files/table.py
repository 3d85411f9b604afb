"""One table on disk.

A load first reads quickly and strictly: Polars streams the file and fails on anything unusual. It then reads
again with care, in memory, which accepts other spellings and names the row of a real fault.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import narwhals as nw
import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import spellings
from heteromed_loaders.files.cells import Cell, DateOrder, Text, Time, Whole, column_key
from heteromed_loaders.files.delimited import ROW, Layout, find_layout, read_carefully
from heteromed_loaders.files.frames import Frame

T = TypeVar("T")

_TIME_FORMAT = "%Y-%m-%d %H:%M:%S%.f"
_STREAMED_ROWS = 1000
_READ_ONCE_BELOW_BYTES = 8 << 20


@dataclass
class Files:
    """Opens the tables of one load, and remembers them for its report."""

    careful: bool = False
    date_order: DateOrder | None = None
    tables: dict[Path, "Table"] = field(default_factory=dict)

    def open(self, path: Path, expected: Sequence[str]) -> "Table":
        """`expected` holds names or globs of columns, by which the header row is found."""
        if not path.is_file():
            problem = "is a folder, not a file" if path.is_dir() else "does not exist"
            raise InputError(f"{path} {problem}. Check the path.")
        if path not in self.tables:
            self.tables[path] = Table(path, expected, self)
        return self.tables[path]


def reading(work: Callable[[Files], T], date_order: DateOrder | None, spark: str | None) -> T:
    try:
        return work(Files(careful=False, date_order=date_order))
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError, OSError):
        pass
    files = Files(careful=True, date_order=date_order)
    try:
        return work(files)
    except (pl.exceptions.ComputeError, OSError) as error:
        names = ", ".join(str(path) for path in files.tables)
        raise InputError(f"Could not read {names}: {error}") from error


class Table:
    def __init__(self, path: Path, expected: Sequence[str], files: Files) -> None:
        self.path = path
        self._files = files
        self._used: set[int] = set()
        self._layout = None
        if {".parquet", ".pq", ".jsonl", ".ndjson"} & set(map(str.lower, path.suffixes[-2:])):
            self.header = list(self._typed_schema)
        else:
            patterns = [column_key(name) for name in expected]
            self._layout = find_layout(
                path, lambda row: sum(any(fnmatchcase(column_key(c), p) for c in row) for p in patterns)
            )
            self.header = self._layout.header
        self._keys = [column_key(name) for name in self.header]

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

    def read(self, /, **cells: Cell) -> Frame:
        """The wanted cells, trimmed and typed, and `row`: the row's number as a spreadsheet shows it."""
        columns = [self._typed(cell).alias(name) for name, cell in cells.items()]
        return nw.from_native(self._texts.select(*columns, pl.col(ROW).alias("row")))

    def stream(self, cells: Mapping[str, Cell], verbatim: str | None = None) -> Iterator[dict[str, Any]]:
        """Rows of text, in constant memory. The cell named by `verbatim` keeps its blanks, and so its offsets."""
        columns = {name: self._text(cell) for name, cell in cells.items()}
        if verbatim:
            columns[verbatim] = pl.col(str(self.place(cells[verbatim].source)))
        if self._layout:
            chunks = read_carefully(self.path, self._layout, _STREAMED_ROWS)
        else:
            chunks = iter(self._scan_typed().collect_batches(chunk_size=_STREAMED_ROWS))
        with self._explaining_damage():
            for chunk in chunks:
                yield from chunk.select(**columns, row=pl.col(ROW)).iter_rows(named=True)

    @cached_property
    def _texts(self) -> pl.LazyFrame:
        if self._layout is None:
            frame = self._scan_typed()
        elif self._files.careful or not self._layout.is_plain:
            frame = pl.concat(read_carefully(self.path, self._layout)).lazy()
        else:
            frame = self._scan_quickly(self._layout)
        # Looking at every column also makes Polars notice a row with too many cells.
        frame = frame.filter(pl.any_horizontal(pl.exclude(ROW) != "")).cast({ROW: pl.Int64})
        return frame.collect().lazy() if self.path.stat().st_size < _READ_ONCE_BELOW_BYTES else frame

    def _scan_quickly(self, layout: Layout) -> pl.LazyFrame:
        return pl.scan_csv(
            self.path,
            has_header=False,
            skip_rows=layout.header_row,
            separator=layout.separator,
            schema=dict.fromkeys(map(str, range(len(self.header))), pl.String),
            glob=False,
        ).with_row_index(ROW, layout.header_row + 1)

    @cached_property
    def _typed_file(self) -> pl.LazyFrame:
        if ".parquet" in self.path.name.lower() or self.path.suffix.lower() == ".pq":
            return pl.scan_parquet(self.path, glob=False)
        return pl.scan_ndjson(self.path, infer_schema_length=None)

    @cached_property
    def _typed_schema(self) -> pl.Schema:
        with self._explaining_damage():
            return self._typed_file.collect_schema()

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, OSError) as error:
            raise InputError(f"{self.path} is damaged, or not what its name says ({error}).") from error

    def _scan_typed(self) -> pl.LazyFrame:
        """Parquet or JSON lines as text, so that their cells are read like any others."""

        def as_text(place: int, dtype: pl.DataType) -> pl.Expr:
            column = pl.nth(place)
            if isinstance(dtype, pl.Datetime):
                return column.dt.convert_time_zone("UTC").dt.strftime(_TIME_FORMAT)
            if dtype.is_float():
                # pandas turns whole numbers into floats as soon as one is missing.
                return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
            return pl.lit(None, pl.String) if dtype.is_nested() else column.cast(pl.String)

        columns = [as_text(*it).alias(str(it[0])) for it in enumerate(self._typed_schema.dtypes())]
        return self._typed_file.select(columns).with_row_index(ROW, 1)

    def _text(self, cell: Cell) -> pl.Expr:
        def column(name: str) -> pl.Expr:
            self._used.add(place := self.place(name))
            text = pl.col(str(place)).str.strip_chars()
            if cell.missing:
                return pl.when(~text.str.to_lowercase().is_in(["", *map(str.lower, cell.missing)])).then(text)
            return pl.when(text != "").then(text)

        parts = [column(piece) if n % 2 else pl.lit(piece) for n, piece in enumerate(cell.pieces) if piece]
        return pl.concat_str(parts) if len(parts) > 1 else parts[0]

    def _typed(self, cell: Cell) -> pl.Expr:
        text = self._text(cell)
        if isinstance(cell, Text):
            return text
        if self._files.careful:
            return self._respelled(cell, text)
        if isinstance(cell, Time):
            whole = pl.when(text.str.len_bytes() <= 10).then(text + " 00:00:00").otherwise(text)
            year_first = pl.when(text.str.slice(4, 1) != "-").then(pl.lit("?")).otherwise(whole)
            return year_first.str.replace("T", " ", literal=True).str.to_datetime(
                _TIME_FORMAT, time_unit="us"
            )
        if isinstance(cell, Whole):
            return text.cast(pl.Int64)
        number = text.cast(pl.Float64)
        return pl.when(number.is_finite()).then(number)

    def _respelled(self, cell: Cell, text: pl.Expr) -> pl.Expr:
        texts = (
            self._texts.select(text.drop_nulls().unique(maintain_order=True)).collect().to_series().to_list()
        )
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
            row = self._texts.filter(text == error.text).select(pl.col(ROW).min()).collect().item()
            raise InputError(
                f"{self.path}, row {row}, column {cell.source!r}: {error.text[:80]!r} {error.problem}."
            ) from None
        return text.replace_strict(
            pl.Series(texts, dtype=pl.String), values, default=None, return_dtype=values.dtype
        )
