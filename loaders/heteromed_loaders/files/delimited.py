"""Delimited text as people save it: any usual separator and encoding, with titles above the header."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl
from charset_normalizer import CharsetMatch, from_bytes

from heteromed_cypher.errors import InputError

ROW = "\0row"
_SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 20
_TITLE_ROWS = 30
_MAX_CELL_CHARACTERS = 1 << 24


@dataclass(frozen=True)
class Layout:
    encoding: str
    separator: str
    header_row: int
    header: list[str]
    # Polars reads only UTF-8, splits rows only at line feeds, and keeps quotes that follow a blank.
    is_plain: bool


def find_layout(path: Path, recognised: Callable[[Sequence[str]], int]) -> Layout:
    """The header is the first row with the most `recognised` columns, under any separator."""
    with opened(path) as stream:
        head = stream.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        head = head[: head.rfind(b"\n")]
    guess = _decoded(path, head)
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    text = str(guess)
    top = text[: _HEAD_BYTES // 4]
    is_plain = guess.encoding == "utf_8" and "\n" in text
    layouts = [
        Layout(
            guess.encoding,
            separator,
            number,
            [cell.strip() for cell in row],
            is_plain and not re.search(f'[{separator}] +"\\w', text),
        )
        for separator in _SEPARATORS
        for number, row in enumerate(islice(_reader(io.StringIO(top, newline=""), separator), _TITLE_ROWS), 1)
        if any(row)
    ]
    if not layouts:
        raise InputError(f"{path} is empty. It needs a header row.")
    return max(layouts, key=lambda it: (recognised(it.header), -it.header_row, len(it.header)))


def read_text(path: Path) -> str:
    with opened(path) as stream:
        content = stream.read(_MAX_CELL_CHARACTERS + 1)
    if len(content) > _MAX_CELL_CHARACTERS:
        raise InputError(
            f"{path} is larger than {_MAX_CELL_CHARACTERS >> 20} MB. Give each note a file or a row."
        )
    return str(_decoded(path, content))


def _decoded(path: Path, content: bytes) -> CharsetMatch:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or a zip archive. Save or unpack it as CSV or plain text.")
    guess = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if guess is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return guess


def read_carefully(path: Path, layout: Layout, chunk_rows: int = 100_000) -> Iterator[pl.DataFrame]:
    """Every cell as text, in columns named by their place. A malformed row is an error that names it."""
    schema = {str(place): pl.String() for place in range(len(layout.header))} | {ROW: pl.Int64()}
    rows = _checked_rows(path, layout)
    yield pl.DataFrame(schema=schema)
    while chunk := list(islice(rows, chunk_rows)):
        yield pl.DataFrame(chunk, schema=schema, orient="row")


def _checked_rows(path: Path, layout: Layout) -> Iterator[list[str | int]]:
    width = len(layout.header)
    first_width = 0
    number = 0
    with opened(path) as stream:
        text = io.TextIOWrapper(stream, layout.encoding, "surrogateescape", newline="")
        try:
            for number, row in enumerate(
                _reader(_checked_lines(path, text), layout.separator, strict=True), 1
            ):
                if number <= layout.header_row or not any(row):
                    continue
                # A separator at the end of every row is harmless; in one row it has shifted the cells.
                first_width = first_width or len(row)
                if len(row) > width and (len(row) != first_width or any(row[width:])):
                    raise InputError(
                        f"{path}, row {number}: {len(row)} cells under a header of {width}. "
                        f"Put quotes around any cell that holds {layout.separator!r}."
                    )
                yield [*row[:width], *[""] * (width - len(row)), number]
        except (csv.Error, UnicodeError) as error:
            raise InputError(
                f"{path}, row {number + 1}: a quote is unclosed or misplaced, or the file is cut short ({error})."
            ) from error


def _checked_lines(path: Path, text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(text, 1):
        if not line.isascii() and re.search("[\udc80-\udcff]", line):
            raise InputError(f"{path}, line {number}: this is not UTF-8 text. Save the file as UTF-8.")
        yield line


def _reader(lines: Iterator[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield stream  # type: ignore[misc]
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a truncated or damaged gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
