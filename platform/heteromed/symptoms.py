"""Symptoms from text: extraction and mining."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import islice
from pathlib import Path

from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import TRAIN
from heteromed_cypher.statements import statement
from heteromed_loaders.files import Files
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.notes.reading import Reading
from heteromed_loaders.notes.texts import Note, read_notes

log = logging.getLogger("heteromed")

MENTION_COLUMNS = ("note", "start", "end", "text", "code", "status")
_NOTES_AT_ONCE = 1000


def extract(paths: Sequence[Path], lexicon: Lexicon, all_sections: bool) -> Iterator[Rows]:
    """The mentions of a few notes at a time, so that any number of notes fits in memory."""
    extractor, reading = Extractor(lexicon), Reading(all_sections)
    rows = (
        (note.name, it.start, it.end, note.text[it.start : it.end], it.concept, it.status)
        for note in read_notes(Files(), paths, need_stays=False)
        for it in extractor.mentions(note.text, reading.sections(note).spans)
    )
    while batch := list(islice(rows, 10 * _NOTES_AT_ONCE)):
        yield Rows(MENTION_COLUMNS, batch)
    _report(reading)


def mine_into(
    output: Path, graph: Graph | None, paths: Sequence[Path], lexicon: Lexicon, min_count: int, prefix: str
) -> Rows:
    """From training stays' notes, or without a graph from notes that are about none of its patients."""
    from heteromed_loaders.notes import mining

    if output.exists() or not output.parent.is_dir():
        problem = "exists, and may hold your edits" if output.exists() else "is in no folder"
        raise InputError(f"{output} {problem}. Choose another --output.")
    if min_count < 2:
        raise InputError("--min-count must be 2 or more.")
    reading = Reading()
    notes = read_notes(Files(), paths, need_stays=graph is not None)
    if graph:
        notes = _with_splits_checked(graph, notes, prefix)
    texts = (
        "\n\n".join(note.text[start:end] for start, end in reading.sections(note).spans) for note in notes
    )
    mined = mining.mine(filter(None, texts), lexicon, min_count)
    _report(reading)
    if reading.notes == reading.left_out.total():
        raise NotFoundError(
            "None of these notes can be mined. Load their stays first, so that held-out ones are known; "
            "or add --outside if they are about none of your patients."
        )
    # A phrase from notes could be a name.
    output.touch(0o600)
    output.write_text(mining.lexicon_text(mined), "utf-8")
    return Rows.of([field.name for field in fields(mining.Mined)], map(vars, mined))


def _with_splits_checked(graph: Graph, notes: Iterator[Note], prefix: str) -> Iterator[Note]:
    while batch := list(islice(notes, _NOTES_AT_ONCE)):
        ids = [prefix + note.stay for note in batch if note.stay]
        splits = {row[0]: row[2] for row in graph.read(statement("status/stays_named"), ids=ids).values}
        for note in batch:
            split = splits.get(prefix + (note.stay or ""))
            yield (
                note
                if split == TRAIN
                else note.leaving_out("not a training stay" if split else "its stay is not loaded")
            )


def _report(reading: Reading) -> None:
    (log.warning if reading.without_headings else log.info)("%s", reading.remark())
    for (file, why), count in sorted(reading.left_out.items()):
        log.warning("Left out %s notes of %s: %s.", f"{count:,}", file, why)
