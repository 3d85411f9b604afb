"""The one shape that every source produces."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import narwhals as nw

from heteromed_loaders.files import Frame

# (file name, what the rows would have been, why) to the number of rows
LeftOut = Counter[tuple[str, str, str]]

EVENT_COLUMNS = nw.Schema(
    {
        "stay": nw.String(),
        "kind": nw.String(),
        "system": nw.String(),
        "code": nw.String(),
        "name": nw.String(),
        "hour": nw.Float64(),
        "value": nw.Float64(),
        "priority": nw.Int64(),
        "left_out": nw.String(),
    }
)
AGE_BANDS = ("0-14", 15, "15-29", 30, "30-64", 65, "65+")


@dataclass(frozen=True)
class Part:
    """Records from one file. Each has a `row`, so that an error can point at it."""

    file: Path
    frame: Frame


@dataclass
class Records:
    """Lazy stays and events. Rows may repeat. One with a reason in `left_out` is counted, not loaded.

    A stay has an `id`, and may have `patient`, `start`, `end`, `position` and any further properties.
    An event has `stay`, `kind` and `code`, and may have the other `EVENT_COLUMNS`.
    """

    # None joins the data set that already holds the stays.
    dataset: str | None
    source: str
    stays: list[Part] = field(default_factory=list)
    events: list[Part] = field(default_factory=list)
    # Supplied even if no event has them, so that a reload can remove the last one.
    kinds: set[str] = field(default_factory=set)
    # Dictionaries of `kind`, `code` and `name`, and optionally `system`.
    names: list[Frame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What the source has already counted and dropped.
    left_out: LeftOut = field(default_factory=Counter)

    def add_events(self, file: Path, frame: Frame, kind: str, /, **columns: nw.Expr) -> None:
        """Add events of one kind: the frame's own event columns, and those given here."""
        self.kinds.add(kind)
        self.events.append(Part(file, frame.with_columns(kind=nw.lit(kind), **columns)))


def hours_since(start: nw.Expr, time: nw.Expr) -> nw.Expr:
    # Polars divides by multiplying, which can make an hour 0.9999999999999999.
    return ((time.dt.timestamp("ms") - start.dt.timestamp("ms")) / 3_600_000).round(4)


def banded(number: nw.Expr, bands: Sequence[str | float]) -> nw.Expr:
    """The label of a number's band, from label, cut, label, ... A cut belongs to the band above."""
    label: nw.Expr = nw.when(~number.is_null()).then(nw.lit(bands[0]))
    for cut, above in zip(bands[1::2], bands[2::2], strict=True):
        label = nw.when(number >= cut).then(nw.lit(above)).otherwise(label)
    return label


def reason(condition: nw.Expr, why: str) -> nw.Expr:
    """A value for `left_out`. Join several with `nw.coalesce`."""
    return nw.when(condition).then(nw.lit(why))
