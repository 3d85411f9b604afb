"""Notes to records: an event for each symptom that is present."""

from collections.abc import Iterable
from itertools import groupby, islice

import narwhals as nw
import polars as pl

from heteromed_loaders.notes.extract import PRESENT, Extractor
from heteromed_loaders.notes.reading import Reading
from heteromed_loaders.notes.texts import Note
from heteromed_loaders.records import Part, Records

_NOTES_AT_ONCE = 5000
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

    def row_of(note: Note) -> tuple[int, str | None, str | None, float | None, list[str]]:
        sections = reading.sections(note if note.stay else note.leaving_out("no stay id"))
        mentions = extractor.mentions(note.text, sections.spans)
        present = dict.fromkeys(mention.concept for mention in mentions if mention.status == PRESENT)
        # Only a heading shows that a symptom was there on arrival.
        return note.row, note.stay, note.patient, 0 if sections.has_headings else None, list(present)

    stays = []
    for file, of_file in groupby(notes, lambda note: note.file):
        rows = (row for row in map(row_of, of_file) if row[1])
        batches = [pl.DataFrame(schema=_SCHEMA)]
        while batch := list(islice(rows, _NOTES_AT_ONCE)):
            batches.append(pl.DataFrame(batch, _SCHEMA, orient="row"))
        table = pl.concat(batches).lazy()
        stays.append(Part(file, nw.from_native(table.select("row", "patient", id="stay"))))
        # A note's first symptom is its main complaint.
        events = table.with_columns(main=pl.col("code").list.first()).explode("code").drop_nulls("code")
        events = events.with_columns(
            pl.col("code").cast(pl.String), priority=pl.when(pl.col("code") == pl.col("main")).then(1)
        )
        records.add_events(file, nw.from_native(events), "symp")
    records.notes.append(reading.remark())
    records.left_out.update({(file, "note", why): count for (file, why), count in reading.left_out.items()})
    return stays
