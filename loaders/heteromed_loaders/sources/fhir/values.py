"""FHIR's data types as plain values."""

import calendar
import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from heteromed_loaders.sources.common.systems import SYSTEM_PATTERNS
from heteromed_loaders.sources.fhir.resources import Json

# System, code and name.
Coded = tuple[str | None, str | None, str | None]

_MIDNIGHT = datetime.min.time()


def coded(concept: Json | None) -> Coded:
    """A concept that has only words is its own code."""
    if not concept:
        return None, None, None
    codings = [it for it in concept.get("coding") or [] if it.get("code")]
    words = text(concept.get("text"))
    if not codings:
        return None, words and words.lower(), words
    best = min(codings, key=lambda it: _preference(it.get("system") or ""))
    return text(best.get("system")), text(best["code"]), text(best.get("display")) or words


@lru_cache(1000)
def _preference(system: str) -> tuple[bool, int]:
    """Lower is better. A national edition of ICD comes after those that we know, and before the rest."""
    matches = (name for name, pattern in SYSTEM_PATTERNS.items() if re.search(pattern, system.lower()))
    name = next(matches, system.lower())
    return "icd" not in name, [*SYSTEM_PATTERNS, name].index(name)


def codes_in(concepts: Iterable[Json] | None) -> list[str | None]:
    return [text(coding.get("code")) for concept in concepts or [] for coding in concept.get("coding") or []]


def text(value: Any) -> str | None:
    if isinstance(value, dict | list):
        raise TypeError
    return None if value is None else str(value).strip() or None


def number(value: Any) -> float | None:
    return None if value is None or not math.isfinite(value := float(value)) else value


def first_time(body: Json, keys: Iterable[str]) -> datetime | None:
    """An event's time. Midnight stands for a bare date, so only midnight in its own zone may give it."""
    value: Any = next(filter(None, map(body.get, keys)), None)
    written: Any = value.get("start") or value.get("end") if isinstance(value, dict) else value
    if not (moment := time(written)):
        return None
    if written.partition("T")[2][:8] in ("", "00:00:00"):
        return day(written)
    return moment + timedelta(milliseconds=1) if moment.time() == _MIDNIGHT else moment


def day(written: str | None) -> datetime | None:
    """The date in the time's own zone."""
    return time(written and written[: len("2020-01-31")])


def time(written: str | None, last: bool = True) -> datetime | None:
    """In UTC. A bare year or month stands for its `last` day, by which the event had surely happened."""
    if not written:
        return None
    if len(written) <= len("2020-01"):
        year, month = int(written[:4]), int(written[5:] or (12 if last else 1))
        return datetime(year, month, calendar.monthrange(year, month)[1] if last else 1)
    moment = datetime.fromisoformat(written)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
