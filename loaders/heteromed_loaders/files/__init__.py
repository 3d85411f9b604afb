"""Tables on disk as lazy frames. This is the only part of reading that knows the engine."""

from heteromed_loaders.files.cells import Cell, DateOrder, Id, Items, Number, Text, Time, Whole, column_key
from heteromed_loaders.files.frames import Frame, chunks, kept, rows_of, split_items
from heteromed_loaders.files.table import Files, Table, reading

__all__ = [
    "Cell",
    "DateOrder",
    "Files",
    "Frame",
    "Id",
    "Items",
    "Number",
    "Table",
    "Text",
    "Time",
    "Whole",
    "chunks",
    "column_key",
    "kept",
    "reading",
    "rows_of",
    "split_items",
]
