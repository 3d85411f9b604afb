"""Delimited text as people save it: any usual separator and encoding, with titles above the header."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Literal

import polars as pl
from charset_normalizer import CharsetMatch, from_bytes

from heteromed_cypher.errors import InputError
from heteromed_loaders import limits
from heteromed_loaders.files.sheet import FOOTER, ROW, TITLE_ROWS, Recognised, Sheet, without_blank_rows
from heteromed_loaders.files.survey import opened, survey
from heteromed_loaders.spool import Shelf

_SEPARATORS = ",;\t|"
_CHUNK_BYTES = 4 << 20
_CELL_BYTES = 32


class Delimited(Sheet):
    def __init__(self, path: Path, recognised: Recognised, bare_quotes: bool) -> None:
        """The header is the first row with the most `recognised` columns, under any separator."""
        found = survey(path)
        # A block ends after a line feed, which in UTF-16 is half of a character.
        is_wide = found.head.startswith(b"\xff\xfe") or found.head[1:2] == b"\0"
        head = _decoded(path, found.head[: len(found.head) & ~1] if is_wide else found.head)
        self.encoding = (_decoded(path, found.telling) if found.head.isascii() else head).encoding
        self._bare_quotes, text = bare_quotes, str(head)
        csv.field_size_limit(2 * limits.LINE_BYTES)
        tops = {it: islice(self._rows(io.StringIO(text, newline=""), it), TITLE_ROWS) for it in _SEPARATORS}
        rows = [
            (separator, number, row[: limits.COLUMNS + 1])
            for separator, top in tops.items()
            for number, row in enumerate(top, 1)
            if "".join(row).strip()
        ]
        if not rows:
            raise InputError(f"{path} is empty. It needs a header row.")
        self.separator, self.header_row, header = max(
            rows, key=lambda it: (recognised(it[2]), -it[1], len(it[2]))
        )
        super().__init__(path, header)
        self.size, self.is_tidy = found.size, found.is_tidy and self.encoding == "utf_8"
        self.is_quoted = found.has_quotes and self._quoting(self.separator) != csv.QUOTE_NONE
        last_line = found.tail.rstrip(b" \r\n,;\t|").rpartition(b"\n")[2].decode(errors="replace")
        # Polars reads only UTF-8, splits rows only at line feeds, and keeps quotes that follow a blank.
        self.is_plain = (
            self.encoding == "utf_8"
            and "\n" in text
            and not (
                self.is_quoted and (not found.quotes_close or re.search(f'[{self.separator}] +"\\w', text))
            )
            and not FOOTER.match(last_line.lstrip('",;\t|'))
        )

    def scan(self, careful: bool) -> pl.LazyFrame:
        if self.is_plain:
            texts = pl.scan_csv(
                self.path,
                has_header=False,
                skip_rows=self.header_row,
                separator=self.separator,
                quote_char='"' if self.is_quoted else None,
                schema=dict.fromkeys(map(str, range(len(self.header))), pl.String),
                glob=False,
            )
            texts = without_blank_rows(texts.with_row_index(ROW, self.header_row + 1).cast({ROW: pl.Int64}))
            if not careful:
                return texts
            with suppress(pl.exceptions.PolarsError):
                texts.select(pl.len()).collect(engine="streaming")
                return texts
        shelf = Shelf()
        for chunk in self.stream():
            shelf.put(chunk)
        return shelf.lazy()

    def stream(self) -> Iterator[pl.DataFrame]:
        """A malformed row is an error that names it."""
        schema = {ROW: pl.Int64()} | {str(place): pl.String() for place in range(len(self.header))}
        chunk: list[list[str | int]] = []
        size = 0
        for number, row in self._without_footer(self._checked_rows()):
            chunk.append([number, *row])
            if (size := size + sum(map(len, row)) + _CELL_BYTES * len(row)) > _CHUNK_BYTES:
                yield pl.DataFrame(chunk, schema, orient="row")
                chunk, size = [], 0
        yield pl.DataFrame(chunk, schema, orient="row")

    def _without_footer(self, rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
        if last := next(rows, None):
            for row in rows:
                yield last
                last = row
            if not self.is_footer(*last):
                yield last

    def _checked_rows(self) -> Iterator[tuple[int, list[str]]]:
        width, first_width, number = len(self.header), 0, 0
        with opened(self.path) as stream:
            text = io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="")
            rows = self._rows(self._checked_lines(text), self.separator, strict=True)
            self._row_length = 0
            try:
                for number, row in enumerate(rows, 1):
                    self._row_length = 0
                    if number <= self.header_row or not any(map(str.strip, row)):
                        continue
                    # A separator at the end of every row is harmless; in one row it has shifted the cells.
                    first_width = first_width or len(row)
                    if len(row) > width and (len(row) != first_width or any(row[width:])):
                        raise InputError(
                            f"{self.path}, row {number}: {len(row)} cells under a header of {width}. "
                            f"Put quotes around any cell that holds {self.separator!r}."
                        )
                    yield number, row[:width] + [""] * (width - len(row))
            except (csv.Error, UnicodeError) as error:
                raise InputError(
                    f"{self.path}, row {number + 1}: a quote is unclosed or misplaced, or the file is cut short ({error})."
                ) from error

    def _checked_lines(self, text: IO[str]) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: text.readline(limits.LINE_BYTES + 1), ""), 1):
            self._row_length += len(line)
            if self._row_length > limits.LINE_BYTES:
                raise csv.Error(f"the row is longer than the limit of {limits.LINE_BYTES >> 20} MB")
            if not line.isascii() and re.search("[\udc80-\udcff]", line):
                raise InputError(
                    f"{self.path}, line {number}: this is not UTF-8 text. Save the file as UTF-8."
                )
            yield line.removeprefix("\ufeff")

    def _rows(self, lines: Iterator[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
        quoting = self._quoting(separator)
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)

    def _quoting(self, separator: str) -> Literal[0, 3]:
        return csv.QUOTE_NONE if self._bare_quotes and separator == "\t" else csv.QUOTE_MINIMAL


def read_text(path: Path, most_bytes: int = limits.LINE_BYTES) -> str:
    with opened(path) as stream:
        content = stream.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(
            f"{path} is larger than the limit of {most_bytes >> 20} MB. Check that it is the right file."
        )
    return str(_decoded(path, content)).replace("\u00a0", " ")


def _decoded(path: Path, content: bytes) -> CharsetMatch:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(
            f"{path} is a zip archive, or a workbook under another name. Unpack it, or name it .xlsx or .xls."
        )
    guess = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if guess is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return guess
