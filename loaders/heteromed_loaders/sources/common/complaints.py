"""Symptoms from an export's text: its notes, and a few words on why a patient came."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import narwhals as nw
import polars as pl

from heteromed_loaders.notes.events import add_symptoms
from heteromed_loaders.notes.extract import PRESENT, Extractor
from heteromed_loaders.notes.texts import Note
from heteromed_loaders.records import Records, reason

_SCHEMA = pl.Schema({"row": pl.Int64(), "stay": pl.String(), "code": pl.String(), "priority": pl.Int64()})


def add_notes(records: Records, notes: Iterator[Note], extractor: Extractor, all_sections: bool) -> None:
    """Many exports have a table of notes with nothing in it, which needs no remark."""
    if first := next(notes, None):
        add_symptoms(records, chain([first], notes), extractor, all_sections)


def add_complaints(
    records: Records, file: Path, complaints: Iterable[tuple[Any, ...]], extractor: Extractor
) -> None:
    """Takes row, stay and text. Only the lexicon's symptoms count, as a complaint may be a diagnosis."""

    @cache
    def symptoms(text: str) -> list[str | None]:
        mentions = extractor.mentions(text, [(0, len(text))])
        return [*dict.fromkeys(it.concept for it in mentions if it.status == PRESENT)] or [None]

    rows = [
        (row, stay, code, n) for row, stay, text in complaints for n, code in enumerate(symptoms(text), 1)
    ]
    frame = nw.from_native(pl.LazyFrame(rows, _SCHEMA, orient="row"))
    unknown = reason(nw.col("code").is_null(), "the complaint names no symptom of the lexicon")
    records.add_events(file, frame, "symp", hour=nw.lit(0.0), left_out=unknown)
