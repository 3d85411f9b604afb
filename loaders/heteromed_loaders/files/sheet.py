"""What delimited text, workbooks and typed files have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders import limits

ROW = "\0row"
TITLE_ROWS = 30
# What spreadsheets, psql, sqlcmd and chat programs put below a table.
FOOTER = re.compile(r"\s*((grand )?totals?:?|\(\d+ rows?( affected)?\)|```)\s*", re.IGNORECASE)

# How many of the wanted columns a row names.
Recognised = Callable[[Sequence[str]], int]


class Sheet(ABC):
    """Its frames have `ROW`, and a column for each of the header's, named by its place."""

    # False if cells may hold invisible characters, wide digits or separate accents.
    is_tidy = True
    # The bytes of text that it would take to keep in memory, if it gains by that.
    size: int | None = None

    def __init__(self, path: Path, header: Sequence[str]) -> None:
        if len(header) > limits.COLUMNS:
            raise InputError(f"{path} has more than the limit of {limits.COLUMNS:,} columns. Export fewer.")
        self.path, self.header = path, [name.strip() for name in header]
        self.dtypes: list[pl.DataType] = [pl.String()] * len(header)
        self.remarks: set[str] = set()

    @abstractmethod
    def scan(self, careful: bool) -> pl.LazyFrame: ...

    @abstractmethod
    def stream(self) -> Iterator[pl.DataFrame]:
        """A few rows at a time."""

    def is_footer(self, row: int, cells: Iterable[str | None]) -> bool:
        """Asked of the last row alone, since "Total" can also be a test's name."""
        if footer := FOOTER.fullmatch(next(filter(None, cells), "")):
            self.remarks.add(f"{self.path.name}, row {row}, {footer[1]!r}, was left out as a footer.")
        return bool(footer)


def without_blank_rows(texts: pl.LazyFrame) -> pl.LazyFrame:
    # Looking at every column also makes Polars notice a row with too many cells.
    return texts.filter(pl.any_horizontal(pl.col("0").str.strip_chars() != "", pl.exclude("0", ROW) != ""))
