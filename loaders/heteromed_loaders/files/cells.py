"""What a source wants from a column."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["day-first", "month-first"]

# What databases, R, pandas and spreadsheets write for an empty cell.
EMPTY_WORDS = ("na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n")
# What a spreadsheet shows where a formula failed, or a number was too long.
SPOILED = r"^(#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|#+)|\d([.,]\d+)?[Ee]\+\d+)$"
# 1001.0 and 1,001 are the id 1001, as pandas and spreadsheets write it.
SPREADSHEET_ID = (r"^(?:(\d+)[.,]00?|([1-9]\d{0,2}),(\d{3})(?:,(\d{3}))?(?:,(\d{3}))?)$", "$1$2$3$4$5")
# A time without its zone's offset.
LOCAL_CLOCK = (r"(:\d\d(?:\.\d+)?) ?[+-]\d\d(?::?\d\d)?$", "$1")
ODD_BLANKS = "[\u00a0\u2007\u202f]"
# As East Asian keyboards type them.
WIDE_DIGITS = {chr(0xFF10 + digit): str(digit) for digit in range(10)}
# Padding, soft hyphens, zero-width spaces, marks of direction, and a terminal's colours.
UNSEEN = "[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]|\x1b\\[[0-9;]*m"
_FIELD = re.compile(r"\{([^{}]+)\}")


def column_key(name: str) -> str:
    """Headers match whatever their case, and whether words are joined by blanks or underscores."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip().lower())


@dataclass(frozen=True)
class Cell:
    """A column's name, or a template such as `{year}-{month}`."""

    source: str
    missing: tuple[str, ...] = ()

    @property
    def pieces(self) -> list[str]:
        """Literal text at even places, and column names at odd ones."""
        return _FIELD.split(self.source) if _FIELD.search(self.source) else ["", self.source, ""]

    @property
    def columns(self) -> list[str]:
        return self.pieces[1::2]

    @property
    def empties(self) -> list[str]:
        return ["", *map(str.lower, self.missing)]


class Text(Cell):
    pass


@dataclass(frozen=True)
class Id(Text):
    """An id as text, since it may hold letters or need all of 64 bits."""

    missing: tuple[str, ...] = (*EMPTY_WORDS, "-")


@dataclass(frozen=True)
class Items(Text):
    """Text, or a list of Parquet or JSON with this between its items."""

    separator: str = ""


class Number(Cell):
    pass


class Whole(Cell):
    pass


@dataclass(frozen=True)
class Time(Cell):
    """One with a zone becomes UTC or, if `local`, stays what the clock showed there."""

    local: bool = False


def is_local(cell: Cell) -> bool:
    return isinstance(cell, Time) and cell.local
