"""Notes to records: an event for each symptom that is present."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import narwhals as nw
import polars as pl

from heteromed_loaders.notes.extract import PRESENT, Extractor
from heteromed_loaders.notes.reading import Reading
from heteromed_loaders.notes.texts import Note
from heteromed_loaders.records import Part, Records
from heteromed_loaders.spool import Shelf

_NOTES_AT_ONCE = 5000
_STAYS_AT_ONCE = 30_000
_Row = tuple[int, str | None, str | None, float | None, list[str]]
_SCHEMA = pl.Schema(
    {
        "row": pl.Int64(),
        "stay": pl.String(),
        "patient": pl.String(),
        "hour": pl.Float64(),
        "code": pl.List(pl.Categorical),
    }
)


def add_symptoms(
    records: Records, notes: Iterable[Note], extractor: Extractor, all_sections: bool
) -> list[Part]:
    """Returns the stays that the notes are about."""
    reading = Reading(all_sections)

    def row_of(note: Note) -> _Row:
        sections = reading.sections(note if note.stay else note.leaving_out("no stay id"))
        mentions = extractor.mentions(note.text, sections.spans)
        present = dict.fromkeys(mention.concept for mention in mentions if mention.status == PRESENT)
        # Only a heading shows that a symptom was there on arrival.
        hour = 0 if sections.has_headings and note.hour is None else note.hour
        return note.row, note.stay, note.patient, hour, list(present)

    stays = []
    for file, of_file in groupby(notes, lambda note: note.file):
        rows = (row for row in map(row_of, of_file) if row[1])
        about, symptoms = Shelf(), Shelf()
        for merged in _merged(rows):
            about.put(merged[0])
            symptoms.put(merged[1])
        stays.append(Part(file, nw.from_native(about.lazy().rename({"stay": "id"}))))
        records.add_events(file, nw.from_native(symptoms.lazy()), "symp")
    records.notes.append(reading.remark())
    records.left_out.update({(file, "note", why): count for (file, why), count in reading.left_out.items()})
    return stays


def _merged(rows: Iterator[_Row]) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The stays and their symptoms, some at a time. Repeats are merged as they come."""
    stays: list[pl.DataFrame] = []
    symptoms: list[pl.DataFrame] = []
    while True:
        notes = pl.DataFrame(list(islice(rows, _NOTES_AT_ONCE)), _SCHEMA, orient="row")
        stays.append(notes.select("stay", "patient", "row"))
        found = notes.with_columns(main=pl.col("code").list.first()).explode("code").drop_nulls("code")
        # A note's first symptom is its main complaint.
        priority = pl.when(pl.col("code") == pl.col("main")).then(1)
        symptoms.append(
            found.select("stay", "code", "row", "hour", priority=priority, repeats=pl.lit(1, pl.UInt32))
        )
        # Merging only once as much again has come keeps the work linear.
        if notes.is_empty() or sum(map(len, stays[1:])) >= len(stays[0]):
            stays = [pl.concat(stays).group_by("stay", "patient").agg(pl.min("row"))]
            symptoms = [
                pl.concat(symptoms)
                .group_by("stay", "code")
                .agg(pl.min("row", "hour", "priority"), pl.sum("repeats"))
            ]
            if notes.is_empty() or len(stays[0]) > _STAYS_AT_ONCE:
                yield stays.pop(), symptoms.pop().cast({"code": pl.String})
        if notes.is_empty():
            return
