"""The one sheet of an Excel workbook that holds the table."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders import limits
from heteromed_loaders.files.sheet import ROW, TITLE_ROWS, Recognised, Sheet, without_blank_rows
from heteromed_loaders.files.survey import check_unpacked_size

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]+)(\d{1,9})"[^<>/]*>')
_ERRORS = {
    "Div0": "#DIV/0!",
    "NA": "#N/A",
    "Name": "#NAME?",
    "Null": "#NULL!",
    "Num": "#NUM!",
    "Ref": "#REF!",
}


class Workbook(Sheet):
    is_tidy = False

    def __init__(self, path: Path, recognised: Recognised) -> None:
        sheets = _read(path)
        tops = [
            (recognised(header), name, number, header)
            for name, cells in sheets.items()
            for number, row in enumerate(cells.head(TITLE_ROWS).rows(), 1)
            if any(header := [cell or "" for cell in row])
        ]
        if not tops:
            raise InputError(f"{path} is empty. It needs a header row.")
        best, name, number, header = max(tops, key=lambda it: it[0])
        if best and (rivals := [other for score, other, *_ in tops if score == best and other != name]):
            raise InputError(
                f"{path}: the sheets {name!r} and {rivals[0]!r} both have the columns. Save each as a file of its own."
            )
        super().__init__(path, header)
        if len(sheets) > 1:
            self.remarks.add(f"Of {path.name}, only the sheet {name!r} was read.")
        rows = sheets[name].lazy().with_row_index(ROW, 1).cast({ROW: pl.Int64}).slice(number)
        self._rows = without_blank_rows(rows).collect()
        if len(self._rows) and self.is_footer(self._rows[ROW][-1], self._rows.drop(ROW).row(-1)):
            self._rows = self._rows.head(-1)

    def scan(self, careful: bool) -> pl.LazyFrame:
        return self._rows.lazy()

    def stream(self) -> Iterator[pl.DataFrame]:
        return self._rows.iter_slices()


def _read(path: Path) -> dict[str, pl.DataFrame]:
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        book = fastexcel.read_excel(path)
        sheets = (
            book.load_sheet(it, header_row=None, skip_rows=0, dtypes="string") for it in book.sheet_names
        )
        return {it.name: _texts(it) for it in sheets if it.visible == "visible" and it.height and it.width}
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        why = str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged, locked by a password, or no workbook ({why}).") from error


def _texts(sheet: fastexcel.ExcelSheet) -> pl.DataFrame:
    """Error cells keep their text, so that they are not taken for empty ones."""
    batch, failed = sheet.to_arrow_with_errors()
    columns = [it.alias(str(place)) for place, it in enumerate(pl.DataFrame(batch))]
    errors: dict[tuple[int, str], list[int]] = {}
    for error in failed.errors if failed else ():
        row, place = error.offset_position
        text = next((text for name, text in _ERRORS.items() if f"({name})" in error.detail), "#VALUE!")
        errors.setdefault((place, text), []).append(row)
    for (place, text), rows in errors.items():
        columns[place].scatter(rows, text)
    return pl.DataFrame(columns)


def _check_size(path: Path) -> None:
    """A sheet is read as one rectangle, so a single far cell could fill the memory."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        cells = 0
        for member in archive.infolist():
            height, last, rest = 0, b"", b""
            with archive.open(member) as stream:
                while block := stream.read(1 << 20):
                    if places := _FILLED_CELL.findall(rest + block):
                        columns, rows = map(set, zip(*places, strict=True))
                        height = max(height, *map(int, rows))
                        last = max(last, *columns, key=lambda it: (len(it), it))
                    rest = block[-200:]
            cells += height * sum((letter - 64) * 26**place for place, letter in enumerate(last[:-5:-1]))
            if cells > limits.WORKBOOK_CELLS:
                raise InputError(
                    f"{path} reaches to column {last[:4].decode()} and row {height:,}, beyond the limit of "
                    f"{limits.WORKBOOK_CELLS:,} cells. Clear stray cells, or save the sheet as CSV."
                )
