"""Numbers and times as people write them. A whole column decides what one cell leaves open."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache

from dateutil import parser

from heteromed_loaders.files.cells import EMPTY_WORDS, DateOrder

_GROUPING = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "'": " ", "\u2019": " "})
_NUMBERS = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d{{1,2}})?")
    for mark, group in (".,", ",.")
}
_DAY_THEN_CLOCK = re.compile(r"([^:]+?)(?:T|,? +|(?<=[A-Za-z]{3}\d{4}):)(\d{1,2}:\d\d.*)")
_DAY_NUMBER = re.compile(r"\d{5}([.,]\d+)?")
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d{2})\b")


class CellError(Exception):
    def __init__(self, text: str, problem: str) -> None:
        self.text, self.problem = text, problem


def numbers(texts: Sequence[str]) -> list[float | None]:
    readings = {text: _number_readings(text) for text in texts if text.lower() not in EMPTY_WORDS}
    proven = {mark: text for text, found in readings.items() if len(found) == 1 for mark in found}

    def read(text: str) -> float:
        found = readings[text]
        if not found:
            raise CellError(text, "is not a number")
        if len(proven) == 2 and text == proven[","]:
            raise CellError(text, f"has a decimal comma, but {proven['.']!r} has a point; use one of them")
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if not proven and "," in text:
            raise CellError(text, "may have a decimal comma or a thousands separator; write it with neither")
        return found[next(iter(proven), ".")]

    return _each(read, texts)


def _number_readings(text: str) -> dict[str, float]:
    """What the text means under each decimal mark that can explain it."""
    plain = text.translate(_GROUPING)
    return {
        mark: float(re.sub(rf"[^\deE+{mark}-]", "", plain).replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(plain) and re.match(r"[^eE]*\d", plain)
    }


def times(texts: Sequence[str], order: DateOrder | None) -> list[datetime | None]:
    day_first = order == "day-first" if order else _is_day_first(texts)
    # A column has far fewer days and times of day than moments, and dateutil is slow.
    day = cache(lambda text: _time(text, day_first))
    since_midnight = cache(lambda text: _time(f"2000-01-01 {text}", False) - datetime(2000, 1, 1))

    def read(text: str) -> datetime:
        match = _DAY_THEN_CLOCK.fullmatch(text)
        try:
            return day(match[1]) + since_midnight(match[2]) if match else day(text)
        except CellError as error:
            raise CellError(text, error.problem) from None
        except OverflowError:
            raise CellError(text, "is outside the calendar") from None

    return _each(read, texts)


def _is_day_first(texts: Sequence[str]) -> bool:
    dates = [match for text in texts if (match := _DAY_AND_MONTH.match(text))]
    if any(int(date[1]) > 12 or date[2] == "." for date in dates):
        return True
    if not any(int(date[3]) > 12 for date in dates):
        for date in dates:
            if int(date[1]) != int(date[3]):
                raise CellError(
                    date.string, "could have the day or the month first; add --dates day-first or month-first"
                )
    return False


def _time(text: str, day_first: bool) -> datetime:
    if _DAY_NUMBER.fullmatch(text):
        raise CellError(text, "is a day's number, from a spreadsheet or SAS; format the column as dates")
    date = _DAY_AND_MONTH.match(text)
    # dateutil would swap day and month in silence where they do not fit.
    if date and int(date[3 if day_first else 1]) > 12:
        raise CellError(
            text, f"does not have the {'day' if day_first else 'month'} first, as the column does"
        )
    try:
        # Two defaults show whether the text leaves out the year, month or day.
        time, again = (
            parser.parse(text, default=datetime(2000 + n, n, n), dayfirst=bool(date) and day_first)
            for n in (1, 2)
        )
    except ValueError, OverflowError:
        raise CellError(text, "is not a date such as 2020-01-31 or 2020-01-31 14:30") from None
    if time != again:
        raise CellError(text, "is not a whole date such as 2020-01-31")
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def _each[T](read: Callable[[str], T], texts: Sequence[str]) -> list[T | None]:
    return [None if text.lower() in EMPTY_WORDS else read(text) for text in texts]
