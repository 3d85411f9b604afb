"""What a source wants from a column."""

import re
from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["day-first", "month-first"]

# What databases, R, pandas and spreadsheets write for an empty cell.
EMPTY_WORDS = ("na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n")
_FIELD = re.compile(r"\{([^{}]+)\}")


def column_key(name: str) -> str:
    """Headers match whatever their case, and whether words are joined by blanks or underscores."""
    return re.sub(r"[\s_]+", "_", name.strip().lower())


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


class Text(Cell):
    pass


class Number(Cell):
    pass


class Whole(Cell):
    pass


class Time(Cell):
    pass
