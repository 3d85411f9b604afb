"""Commands that load the formats in which hospitals and research sets come."""

from typing import Any

import click

from heteromed.cli.data import _load, _load_options, load
from heteromed.cli.shared import all_sections_option, lexicon_option

_folders = click.argument("paths", metavar="FOLDER...", nargs=-1, required=True)
_paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True)
_without = click.option(
    "--without", metavar="TABLE", multiple=True, help="Leave out this table of events. Repeatable."
)
_ranges = click.option(
    "--ranges", metavar="FILE", help="Reference ranges for labs that have none: columns code, low and high."
)


def _kinds(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if not pair.rpartition("=")[0]:
            raise click.BadParameter(f"{pair!r} is not PREFIX=KIND, such as SNOMED/=diag.")
    return {prefix: kind for prefix, _, kind in (pair.rpartition("=") for pair in pairs)}


@load.command()
@_folders
@_without
@lexicon_option
@all_sections_option
@_load_options
def mimic4(**options: Any) -> None:
    """Load MIMIC-IV. Name the folders of its ED and Note modules too, if you have them.

    heteromed load mimic4 mimiciv/3.1 mimic-iv-ed/2.2 mimic-iv-note/2.2
    """
    _load("mimic4", **options)


@load.command()
@_folders
@_without
@_ranges
@_load_options
def eicu(**options: Any) -> None:
    """Load the eICU Collaborative Research Database, one stay for each hospital stay.

    heteromed load eicu eicu-crd/2.0 --ranges lab-ranges.csv
    """
    _load("eicu", **options)


@load.command()
@_folders
@_without
@_ranges
@lexicon_option
@all_sections_option
@_load_options
def omop(**options: Any) -> None:
    """Load OMOP CDM 5.3 or 5.4 from CSV or Parquet files. The vocabulary may have a folder of its own.

    heteromed load omop cdm-export vocabulary
    """
    _load("omop", **options)


@load.command()
@_paths
@click.option(
    "--kind",
    "kinds",
    metavar="PREFIX=KIND",
    multiple=True,
    callback=_kinds,
    help="Load codes that start with PREFIX as this kind, or with none leave them out. Repeatable.",
)
@click.option(
    "--window", metavar="DAYS", type=float, help="Cut each subject's time into stays of this length."
)
@_ranges
@_load_options
def meds(**options: Any) -> None:
    """Load a MEDS data set, with its own splits.

    heteromed load meds my-meds --kind SNOMED/=diag
    """
    _load("meds", **options)


@load.command()
@_paths
@_ranges
@lexicon_option
@all_sections_option
@_load_options
def fhir(**options: Any) -> None:
    """Load FHIR R4: a bulk export's NDJSON files, or bundles, gzipped or not.

    heteromed load fhir bulk-export
    """
    _load("fhir", **options)


@load.command()
@_folders
@_without
@_ranges
@_load_options
def synthea(**options: Any) -> None:
    """Load Synthea's CSV export.

    heteromed load synthea output/csv
    """
    _load("synthea", **options)


# These join the group `load`.
COMMANDS: tuple[click.Command, ...] = ()
