"""An export's tables, found by name in its folders."""

from collections.abc import Collection, Sequence
from pathlib import Path

import narwhals as nw

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_loaders.files import Cell, Files, Frame, Number, Table, Time, Whole
from heteromed_loaders.sources.common.finding import find_tables

_DTYPES = {Time: nw.Datetime("us"), Whole: nw.Int64(), Number: nw.Float64()}


class Maybe:
    """The first of these columns that a table has, or else an empty one."""

    def __init__(self, *cells: Cell) -> None:
        self.cells = cells


class Either(Maybe):
    """The first of these columns that a table has. It must have one."""


class Export:
    def __init__(
        self,
        files: Files,
        folders: Sequence[Path],
        events: Sequence[str],
        others: Sequence[str],
        without: Sequence[str] = (),
    ) -> None:
        """`events` are the tables that `without` may leave out."""
        self.files, self.events = files, events
        self.place = " and ".join(map(str, folders))
        spelled = {name.lower(): name for name in events}
        without = [without] if isinstance(without, str) else without
        for name in without:
            if name.lower() not in spelled:
                raise InputError(f"--without cannot leave out {name!r}. {choices_hint(name, events)}")
        self.without = {spelled[name.lower()] for name in without}
        if not folders:
            raise InputError(f"Give the folder with {others[0]}.csv.")
        for folder in folders:
            if not folder.is_dir():
                problem = "is not a folder" if folder.exists() else "does not exist"
                raise InputError(f"{folder} {problem}. Give the unpacked folder with {others[0]}.csv.")
        self._paths = find_tables(folders, [name for name in (*others, *events) if name not in self.without])

    def has(self, table: str) -> bool:
        return bool(self._paths.get(table))

    def require(self, *tables: str) -> None:
        for name in tables:
            if not self.has(name) and name not in self.without:
                skip = f", or load the rest with --without {name}" if name in self.events else ""
                raise InputError(
                    f"{self.place} has no {name}.csv, .csv.gz or .parquet. Add that table{skip}."
                )

    def absences(self, tables: Collection[str] | None = None) -> list[str]:
        return [
            f"The folder has no {name} table, so nothing was loaded from it."
            for name in (self.events if tables is None else tables)
            if not self.has(name) and name not in self.without
        ]

    def paths(self, table: str) -> list[Path]:
        return self._paths[table]

    def path(self, table: str) -> Path:
        """What the report calls the table."""
        first, *more = self._paths[table]
        return first.with_name(f"{table} ({len(more) + 1} files)") if more else first

    def read(self, table: str, bare_quotes: bool = False, /, **cells: Cell | Maybe) -> Frame:
        parts = [read_cells(self.files, path, bare_quotes, **cells) for path in self._paths[table]]
        return nw.concat(parts) if len(parts) > 1 else parts[0]


def read_cells(files: Files, path: Path, bare_quotes: bool = False, /, **cells: Cell | Maybe) -> Frame:
    choices = {name: cell.cells if isinstance(cell, Maybe) else (cell,) for name, cell in cells.items()}
    table = files.open(path, [cell.source for options in choices.values() for cell in options], bare_quotes)
    chosen = {name: it for name, cell in cells.items() if (it := _choose(table, cell))}
    absent = {
        name: nw.lit(None, _DTYPES.get(type(options[0]), nw.String()))
        for name, options in choices.items()
        if name not in chosen
    }
    frame = table.read(**chosen)
    return (frame.with_columns(**absent) if absent else frame).select(*cells, "row")


def _choose(table: Table, cell: Cell | Maybe) -> Cell | None:
    if not isinstance(cell, Maybe):
        return cell
    absent = cell.cells[0] if isinstance(cell, Either) else None
    return next((it for it in cell.cells if table.has(it.source)), absent)
