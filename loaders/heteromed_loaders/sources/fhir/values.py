"""FHIR's data types as plain values."""

import calendar
import math
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from heteromed_loaders.sources.fhir.resources import Json

# System, code and name.
Coded = tuple[str | None, str | None, str | None]

# ICD first, as it has a tree.
_PREFERRED = ("icd", "loinc", "rxnorm", "snomed")


def coded(concept: Json | None) -> Coded:
    """A concept that has only words is its own code."""
    if not concept:
        return None, None, None
    codings = [it for it in concept.get("coding") or [] if it.get("code")]
    words = text(concept.get("text"))
    if not codings:
        return None, words and words.lower(), words
    best = codings[0]
    if len(codings) > 1:
        best = next(
            (it for word in _PREFERRED for it in codings if word in it.get("system", "").lower()), best
        )
    return text(best.get("system")), text(best["code"]), text(best.get("display")) or words


def codes_in(concepts: Iterable[Json] | None) -> list[str | None]:
    return [text(coding.get("code")) for concept in concepts or [] for coding in concept.get("coding") or []]


def text(value: Any) -> str | None:
    if isinstance(value, dict | list):
        raise TypeError
    return None if value is None else str(value).strip() or None


def number(value: Any) -> float | None:
    return None if value is None or not math.isfinite(value := float(value)) else value


def first_time(body: Json, keys: Iterable[str]) -> datetime | None:
    for key in keys:
        if value := body.get(key):
            return time(value.get("start") or value.get("end") if isinstance(value, dict) else value)
    return None


def time(written: str | None, last: bool = True) -> datetime | None:
    """In UTC. A bare year or month stands for its `last` day, by which the event had surely happened."""
    if not written:
        return None
    if len(written) <= len("2020-01"):
        year, month = int(written[:4]), int(written[5:] or (12 if last else 1))
        return datetime(year, month, calendar.monthrange(year, month)[1] if last else 1)
    moment = datetime.fromisoformat(written)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
