"""A table of stay and text, or a folder of text files named after their stays."""

from collections.abc import Sequence
from pathlib import Path

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import Files
from heteromed_loaders.notes.events import add_symptoms
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.notes.texts import read_notes
from heteromed_loaders.records import Records


def read(
    files: Files, paths: Sequence[Path], *, lexicon: Lexicon | None = None, all_sections: bool = False
) -> Records:
    records = Records(dataset=None, source="notes")
    records.stays = add_symptoms(
        records, read_notes(files, paths), Extractor(lexicon or Lexicon()), all_sections
    )
    if not records.stays:
        raise InputError(f"{' and '.join(map(str, paths))} holds no notes, so nothing was loaded.")
    return records
