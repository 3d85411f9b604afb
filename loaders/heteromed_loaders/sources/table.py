"""Any wide or long export, read as a mapping file describes it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import narwhals as nw

from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import KINDS, SIMULATED_DATASET
from heteromed_loaders.files import (
    Cell,
    Files,
    Frame,
    Id,
    Items,
    Number,
    Table,
    Text,
    Time,
    Whole,
    chunks,
    column_key,
    split_items,
)
from heteromed_loaders.files.cells import EMPTY_WORDS
from heteromed_loaders.files.patterns import columns_like
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.notes.texts import Note
from heteromed_loaders.records import AGE_BANDS, Part, Records, banded, hours_since, reason
from heteromed_loaders.sources.common.complaints import add_notes
from heteromed_loaders.sources.mapping import Excluded, Mapping, Rule, Where, read_mapping
from heteromed_loaders.sources.mimic3 import SIMULATION_MARKER

_EXCLUDED = "excluded by `where`"
_STAY_CELLS: dict[str, type[Cell]] = {"start": Time, "end": Time, "position": Whole}
_TEXTS_AT_ONCE = 5000
# No code holds it.
_BETWEEN_ITEMS = "\x1f"


def read(
    files: Files,
    paths: Sequence[Path],
    *,
    mapping: str | Path,
    lexicon: Lexicon | None = None,
    all_sections: bool = False,
) -> Records:
    export = _Export(files, paths, read_mapping(mapping))
    records = export.records()
    if any(rule.free_text for _, rule in export.mapping.rules):
        add_notes(records, export.notes(), Extractor(lexicon or Lexicon()), all_sections)
    return records


class _Export:
    def __init__(self, files: Files, paths: Sequence[Path], mapping: Mapping) -> None:
        self.files, self.mapping, self.layout = files, mapping, mapping.layout
        for path in paths:
            if not path.exists():
                raise InputError(f"{path} does not exist. Check the path.")
        data_folders = [path if path.is_dir() else path.parent for path in paths] or [Path()]
        self.folders = [*data_folders, mapping.path.parent] if paths else [mapping.path.parent, Path()]
        found = [file for path in paths for file in (self._main_files([path]) if path.is_dir() else [path])]
        expected = [column for it in self.layout.stay.values() for column in Cell(it.column).columns]
        self.tables = [
            files.open(file, expected) for file in dict.fromkeys(found or self._main_files(self.folders))
        ]

    def records(self) -> Records:
        name = self.mapping.path.stem
        simulated = all((table.path.parent / SIMULATION_MARKER).exists() for table in self.tables)
        records = Records(
            dataset=SIMULATED_DATASET if simulated else self.layout.dataset or name, source=name
        )
        records.stays = [Part(table.path, self._stays(table)) for table in self.tables]
        stays = nw.concat([part.frame for part in records.stays]).filter(nw.col("left_out").is_null())
        for kind, rule in self._rules():
            for table in self._tables_of(rule):
                records.add_events(table.path, self._events(table, kind, rule, stays), kind)
            if rule.names and not self._tables_of(rule)[0].has(rule.names):
                records.names.append(self._dictionary(rule.names, kind, rule.system))
        return records

    def notes(self) -> Iterator[Note]:
        for rule in (rule for _, rule in self.mapping.rules if rule.free_text):
            for table in self._tables_of(rule):
                columns = columns_like(table, rule.columns)
                cells = {f"cell {n}": Text(name, self._missing(rule)) for n, name in enumerate(columns)}
                text = nw.concat_str(list(cells), separator="\n\n", ignore_nulls=True)
                rows = self._rows(table, rule, **cells).select("row", "stay", "left_out", text=text)
                hour = rule.hour if isinstance(rule.hour, float) else None
                for chunk in chunks(rows, _TEXTS_AT_ONCE):
                    for row, stay, why, words in chunk.iter_rows():
                        yield Note(table.path, row, str(row), words or "", stay, left_out=why, hour=hour)

    def _rules(self) -> list[tuple[str, Rule]]:
        """Those that give codes."""
        rules = [(kind, rule) for kind, rule in self.mapping.rules if not rule.free_text]
        if "age" in self.layout.stay and all(kind != "age" for kind, _ in rules):
            return [*rules, ("age", Rule(columns=[self.layout.stay["age"].column], bands=list(AGE_BANDS)))]
        return rules

    def _main_files(self, folders: Sequence[Path]) -> list[Path]:
        if self.layout.file is None:
            raise InputError(f"{self.mapping.path} has no `file`. Add one, or name the files in the command.")
        return self._find(self.layout.file, folders)

    def _find(self, pattern: str, folders: Sequence[Path]) -> list[Path]:
        for folder in folders:
            whole = (folder / pattern) if Path(pattern).is_absolute() else Path(pattern)
            base = Path(whole.anchor) if whole.is_absolute() else folder
            relative = str(whole.relative_to(whole.anchor))
            # An export is the same export, gzipped or not.
            for variant in (relative, relative.removesuffix(".gz"), f"{relative}.gz"):
                with suppress(ValueError, IndexError, AttributeError, OSError):
                    if found := sorted(base.glob(variant)):
                        return found
        raise InputError(
            f"{self.mapping.path} asks for {pattern!r}, which is not in {folders[0].absolute()}. "
            "Name the data's folder in the command, or correct the mapping."
        )

    def _tables_of(self, rule: Rule) -> list[Table]:
        if rule.file is None:
            return self.tables
        expected = [*rule.columns, *(rule.join or {}).values()]
        return [self.files.open(file, expected) for file in self._find(rule.file, self.folders)]

    def _dictionary(self, file: str, kind: str, system: str | None) -> Frame:
        table = self.files.open(self._find(file, self.folders)[0], expected=("code", "name"))
        names = table.read(code=Text("code"), name=Text("name"))
        return names.with_columns(kind=nw.lit(kind), system=nw.lit(system, nw.String()))

    def _stays(self, table: Table) -> Frame:
        missing = tuple(self.layout.missing)
        cells = {
            key: _id(it.column, missing)
            if key in ("id", "patient")
            else _STAY_CELLS.get(key, Text)(it.column, missing)
            for key, it in self.layout.stay.items()
        }
        tests, wanted = _conditions([self.layout.where], missing)
        stays = table.read(**cells, **tests).with_columns(left_out=reason(~wanted, _EXCLUDED))
        for key, it in self.layout.stay.items():
            if it.values:
                value = _looked_up(nw.col(key).fill_null(""), it.values)
                stays = stays.with_columns(nw.when(value != "").then(value).alias(key))
        return stays.drop(*tests)

    def _missing(self, rule: Rule) -> tuple[str, ...]:
        return (*self.layout.missing, *rule.missing)

    def _rows(self, table: Table, rule: Rule, /, **cells: Cell) -> Frame:
        """With the stay or the patient that the rule joins by, and `left_out`."""
        missing = self._missing(rule)
        key = _id(rule.join[rule.joined_by] if rule.join else self.layout.stay["id"].column, missing)
        tests, wanted = _conditions([rule.where] if rule.file else [self.layout.where, rule.where], missing)
        rows = table.read(**{rule.joined_by: key}, **tests, **cells)
        rows = rows.with_columns(left_out=reason(~wanted, _EXCLUDED))
        # The main file's rows are counted once, as stays.
        return rows if rule.file else rows.filter(wanted).drop_nulls(rule.joined_by)

    def _events(self, table: Table, kind: str, rule: Rule, stays: Frame) -> Frame:
        missing, joined_by = self._missing(rule), rule.joined_by
        shared: dict[str, Cell] = {}
        if isinstance(rule.hour, str):
            timed = "start" in self.layout.stay
            shared["time" if timed else "hour"] = (Time if timed else Number)(rule.hour, missing)
        if rule.value:
            shared["value"] = Number(rule.value, missing)
        if rule.names and table.has(rule.names):
            shared["name"] = Text(rule.names, missing)

        columns = columns_like(table, rule.columns)
        if not rule.separator and any(map(table.is_list, columns)):
            rule = rule.model_copy(update={"separator": _BETWEEN_ITEMS})
        empty = (*missing, *_empty_words(kind, rule))
        cells = {
            f"cell {n}": Number(name, missing) if rule.bands else Items(name, empty, rule.separator or "")
            for n, name in enumerate(columns, 1)
        }
        rows = self._rows(table, rule, **shared, **cells)
        prioritised = KINDS[kind].ordered and not (rule.values or rule.bands)
        if prioritised and rule.separator and len(cells) > 1:
            # Lists in several columns count on from each other.
            joined = nw.concat_str(list(cells), separator=rule.separator, ignore_nulls=True)
            rows, cells, columns = (
                rows.with_columns(joined.alias("cell 1")),
                {"cell 1": cells["cell 1"]},
                columns[:1],
            )
        events = rows.unpivot(
            list(cells),
            index=[joined_by, *shared, "row", "left_out"],
            variable_name="place",
            value_name="cell",
        )
        events = _coded(events.drop_nulls("cell"), rule, dict(zip(cells, columns, strict=True)))
        if prioritised and rule.separator:
            events = events.rename({"item": "priority"})
        elif prioritised and len(columns) > 1:
            events = events.with_columns(priority=nw.col("place").str.slice(len("cell ")).cast(nw.Int64))
        if isinstance(rule.hour, float):
            events = events.with_columns(hour=nw.lit(rule.hour))
        events = events.with_columns(system=nw.lit(rule.system, nw.String()))
        return (
            self._joined(events, joined_by, stays) if joined_by == "patient" or "time" in shared else events
        )

    def _joined(self, events: Frame, joined_by: str, stays: Frame) -> Frame:
        if joined_by == "patient" and "patient" not in self.layout.stay:
            raise InputError(f"{self.mapping.path} joins a file by patient, so `stay` needs a `patient`.")
        known = [name for name in ("patient", "start", "end") if name in self.layout.stay]
        by_stay = stays.group_by("id").agg(nw.col(known).min()).rename({"id": "stay"})
        events = events.join(by_stay, on=joined_by, how="left")
        if "time" not in events.columns:
            return events
        events = events.with_columns(hour=hours_since(nw.col("start"), nw.col("time")))
        if joined_by == "stay":
            return events
        # A patient's later events must not reach an earlier stay.
        end = nw.coalesce("end", "start") if "end" in known else nw.col("start")
        late = reason(~(nw.col("time") <= end).fill_null(False), "not known by the end of the patient's stay")
        return events.with_columns(left_out=nw.coalesce("left_out", late))


def _id(column: str, missing: tuple[str, ...]) -> Id:
    return Id(column, (*Id.missing, *missing))


def _empty_words(kind: str, rule: Rule) -> list[str]:
    """Those that the rule gives no meaning. A lab may be NA, for sodium."""
    meant = [*map(_spelled, rule.values or ()), *(["na"] if kind == "lab" else [])]
    return [word for word in EMPTY_WORDS if word not in meant]


def _conditions(wheres: Sequence[Where], missing: tuple[str, ...]) -> tuple[dict[str, Cell], nw.Expr]:
    """The cells that `where` looks at, and whether a row passes."""
    cells: dict[str, Cell] = {}
    wanted = nw.col("row") > 0
    for column, allowed in (item for where in wheres for item in where.items()):
        cells[name := f"test {len(cells)}"] = Text(column, missing)
        values = allowed.values if isinstance(allowed, Excluded) else allowed
        listed = _comparable(nw.col(name).fill_null("")).is_in([_spelled(value) for value in values])
        wanted &= ~listed if isinstance(allowed, Excluded) else listed
    return cells, wanted


def _comparable(cell: nw.Expr) -> nw.Expr:
    """Cells match in any case, and 1.0 matches 1, as pandas writes flags that have gaps."""
    return cell.str.to_lowercase().str.replace_all(r"[.,]0+$", "")


def _spelled(value: str) -> str:
    return re.sub(r"[.,]0+$", "", value.strip().lower())


def _looked_up(cell: nw.Expr, values: dict[str, str]) -> nw.Expr:
    """What `values` gives for a cell, else for `*`, else an empty text."""
    listed = {_spelled(value): code for value, code in values.items() if value != "*"}
    default = nw.lit(values.get("*", ""))
    if not listed:
        return default
    return _comparable(cell).replace_strict(listed, default=default, return_dtype=nw.String())


def _coded(events: Frame, rule: Rule, columns: dict[str, str]) -> Frame:
    """Turn each `cell` into a `code`, and drop those that the rule gives none."""
    cell = nw.col("cell")
    if rule.separator:
        events = split_items(events, "cell", rule.separator)
    if rule.bands:
        events = events.with_columns(code=banded(cell, rule.bands), value=cell)
    elif rule.values:
        events = events.with_columns(code=_looked_up(cell, rule.values))
    else:
        return events.rename({"cell": "code"})

    events = events.filter(nw.col("code") != "")
    column = nw.col("place").replace_strict(
        {place: column_key(name) for place, name in columns.items()}, default=""
    )
    filled = nw.col("code")
    for template in {code for code in (rule.bands or (rule.values or {}).values()) if "{" in str(code)}:
        fields = {"{column}": column, "{value}": cell.cast(nw.String)}
        pieces = [
            fields.get(piece, nw.lit(piece)) for piece in re.split(r"(\{\w+\})", str(template)) if piece
        ]
        filled = nw.when(nw.col("code") == template).then(nw.concat_str(pieces)).otherwise(filled)
    return events.with_columns(code=filled)
