"""Notes from text files, folders of them, or tables, one at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import Cell, Files, Id, Table, Text
from heteromed_loaders.files.delimited import read_text

_TEXT_SUFFIXES = (".txt", ".text", ".md")
_RELEASE_TABLE = re.compile(r"(noteevents|discharge)\.(csv(\.gz)?|parquet)", re.IGNORECASE)
# The first of these that a table has is taken.
_COLUMNS = {
    "text": ("text", "note_text", "note"),
    "stay": ("stay", "stay_id", "hadm_id", "visit_id", "encounter_id", "visit_occurrence_id"),
    "patient": ("patient", "patient_id", "subject_id", "person_id"),
    "name": ("note_id", "note", "id", "pmid", "row_id", "stay", "stay_id", "hadm_id"),
    "category": ("category",),
    "description": ("description", "note_type"),
    "error": ("iserror",),
}


@dataclass(frozen=True, slots=True)
class Note:
    file: Path
    row: int
    name: str
    text: str
    stay: str | None
    patient: str | None = None
    left_out: str | None = None
    # An addendum is written last of all, so it is never read whole.
    is_addendum: bool = False
    # When it was written, if its source says.
    hour: float | None = None

    def leaving_out(self, why: str) -> Note:
        return replace(self, left_out=self.left_out or why)


def read_notes(files: Files, paths: Sequence[Path], need_stays: bool = True) -> Iterator[Note]:
    """A text file is named after its stay. A MIMIC release's folder stands for its discharge summaries."""
    for path in paths:
        if release := _release_table(path):
            yield from read_notes(files, [release], need_stays)
        elif path.is_dir():
            texts = sorted(
                it for it in path.iterdir() if it.suffix.lower() in _TEXT_SUFFIXES and it.name[0] != "."
            )
            if not texts:
                raise InputError(
                    f"{path} holds no .txt files. Give a folder of them, or a table of stay and text."
                )
            yield from (Note(path, row, it.name, read_text(it), it.stem) for row, it in enumerate(texts, 1))
        elif path.suffix.lower() in _TEXT_SUFFIXES:
            yield Note(path, 1, path.name, read_text(path), path.stem)
        else:
            yield from _table_notes(files.open(path, [*_COLUMNS["text"], *_COLUMNS["stay"]]), need_stays)


def _release_table(folder: Path) -> Path | None:
    paths = sorted([*folder.glob("*"), *folder.glob("note/*")])
    return next((it for it in paths if _RELEASE_TABLE.fullmatch(it.name)), None)


def _table_notes(table: Table, need_stays: bool) -> Iterator[Note]:
    cells: dict[str, Cell] = {}
    for role, names in _COLUMNS.items():
        free = (name for name in names if table.has(name) and Text(name) != cells.get("text"))
        required = role == "text" or (role == "stay" and need_stays)
        if column := next(free, role if required else None):
            cells[role] = Id(column) if role in ("stay", "patient") else Text(column)
    is_mimic = "error" in cells
    for row in table.stream(cells, verbatim="text"):
        left_out = None
        if is_mimic and row["error"] not in (None, "0"):
            left_out = "marked as recorded in error"
        elif is_mimic and (row.get("category") or "").lower() != "discharge summary":
            left_out = "not a discharge summary"
        is_addendum = (row.get("description") or "").lower() in ("addendum", "ad")
        name = row.get("name") or str(row["row"])
        yield Note(
            table.path,
            row["row"],
            name,
            row["text"] or "",
            row.get("stay"),
            row.get("patient"),
            left_out,
            is_addendum,
        )
