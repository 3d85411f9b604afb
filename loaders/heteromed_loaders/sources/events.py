"""One row for each event, in the records' own shape."""

from collections.abc import Sequence
from pathlib import Path

from heteromed_loaders.files import Cell, Files, Id, Number, Text, Time, Whole
from heteromed_loaders.files.cells import EMPTY_WORDS
from heteromed_loaders.records import Part, Records

_STAY_CELLS = (Id("patient"), Time("start"), Time("end"), Whole("position"))
# "None" and "NA" can be real names, of a result and of sodium.
_EVENT_CELLS = (
    Text("system", EMPTY_WORDS),
    Text("name", ("null", "\\n")),
    Number("hour"),
    Number("value"),
    Whole("priority"),
)


def read(files: Files, paths: Sequence[Path]) -> Records:
    records = Records(dataset="events", source="events")
    for path in paths:
        table = files.open(path, expected=("stay", "kind", "code"))

        def present(cells: Sequence[Cell]) -> dict[str, Cell]:
            return {cell.source: cell for cell in cells if table.has(cell.source)}  # noqa: B023

        stay = Id("stay")
        events = table.read(stay=stay, kind=Text("kind"), code=Text("code"), **present(_EVENT_CELLS))
        records.events.append(Part(path, events))
        stays = table.read(id=stay, **present(_STAY_CELLS))
        # Rows without a stay are counted once, as events.
        records.stays.append(Part(path, stays.drop_nulls("id")))
    return records
