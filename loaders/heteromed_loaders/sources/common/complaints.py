"""A few words on why a patient came, as symptoms."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import narwhals as nw
import polars as pl

from heteromed_loaders.notes.extract import PRESENT, Extractor
from heteromed_loaders.records import Records, reason

_SCHEMA = pl.Schema({"row": pl.Int64(), "stay": pl.String(), "code": pl.String(), "priority": pl.Int64()})


def add_complaints(
    records: Records, file: Path, complaints: Iterable[tuple[int, str | None, str]], extractor: Extractor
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
