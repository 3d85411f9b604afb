"""What a report is made of. The template escapes all text but a plot's SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from heteromed_cypher.rows import Row


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    # The places of the columns that hold words. The others hold numbers.
    words: Sequence[int] = (0,)
    # Folded tables give the numbers of a plot.
    folded: bool = False
    # For each cell, from 0 to 1.
    shades: Sequence[Sequence[float]] = ()


@dataclass(frozen=True)
class Plot:
    svg: str
    caption: str


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    radius: float
    kind: str
    name: str
    # Written beside the dot at all times.
    label: str


@dataclass(frozen=True)
class ConceptMap:
    width: int
    height: int
    dots: Sequence[Dot]
    colours: Mapping[str, str]


Block = Table | Plot | ConceptMap


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    blocks: Sequence[Block] = ()
    # A sentence for the top of the page.
    finding: str = ""


def estimate(row: Row, name: str, digits: int = 3) -> str:
    """A value with its interval."""
    if row[name] is None:
        return ""
    value, low, high = (f"{row[name + end]:z.{digits}f}" for end in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"


def verdict(summary: Sequence[Row]) -> str:
    """From rows whose `gain` is the model's lead over a baseline."""
    baselines = [row for row in summary if row["gain"] is not None]
    outcomes = {
        "beats": [row["model"] for row in baselines if row["gain_low"] > 0],
        "cannot be told from": [
            row["model"] for row in baselines if row["gain_low"] <= 0 <= row["gain_high"]
        ],
        "is worse than": [row["model"] for row in baselines if row["gain_high"] < 0],
    }
    return (
        "It " + "; it ".join(f"{verb} {', '.join(names)}" for verb, names in outcomes.items() if names) + "."
    )
