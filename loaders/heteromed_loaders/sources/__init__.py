"""A module for each format. Its `read(files, paths, ...)` returns `Records`."""

from collections.abc import Callable
from importlib import import_module

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_loaders.records import Records

FORMATS = ("events", "table", "mimic3", "mimic4", "eicu", "omop", "meds", "fhir", "synthea", "notes")
FORMATS_WITH_NOTES = ("table", "mimic3", "mimic4", "omop", "fhir", "notes")


def reader_for(format: str) -> Callable[..., Records]:
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. {choices_hint(format, FORMATS)}")
    reader: Callable[..., Records] = import_module(f"{__name__}.{format}").read
    return reader
