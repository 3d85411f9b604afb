"""The `load` commands, one for each format."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heteromed.cli.shared import (
    all_sections_option,
    connect,
    format_option,
    lexicon_option,
    options,
    printable,
    show,
)
from heteromed_cypher.rows import Rows

if TYPE_CHECKING:
    from heteromed.api import Loaded

_load_options = options(
    click.option(
        "--split",
        help="Put new patients in train, validation or test; fit divides them between the first two.",
    ),
    click.option("--dataset", metavar="NAME", help="The data set that the records belong to."),
    click.option(
        "--source",
        metavar="NAME",
        help="Add to other sources' events, instead of replacing those of this format.",
    ),
    click.option(
        "--prefix", metavar="TEXT", default="", help="Put this before each patient's and stay's id."
    ),
    click.option(
        "--dates", type=click.Choice(["day-first", "month-first"]), help="How to read a date like 01/02/2020."
    ),
    click.option(
        "--engine", type=click.Choice(["polars", "spark"]), default="polars", help="What reads the files."
    ),
    click.option(
        "--master",
        metavar="URL",
        help="A Spark cluster, such as spark://host:7077. By default Spark runs here.",
    ),
    click.option(
        "--dry-run", is_flag=True, help="Show counts, sample records and unused columns. Write nothing."
    ),
    format_option,
)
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


@click.group()
def load() -> None:
    """Load records into the graph. Running a load again changes nothing.

    heteromed load mimic3 mimic-iii-demo --dry-run
    """


@load.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@_load_options
def events(**given: Any) -> None:
    """Load CSV, Excel or Parquet files with one row for each event.

    Columns: stay, kind and code; optionally patient, start, end, position, system, name, hour, value, priority.

    heteromed load events findings.csv diagnoses.csv
    """
    _load("events", **given)


@load.command()
@click.argument("paths", metavar="[PATH...]", nargs=-1)
@click.option(
    "--mapping",
    help="A TOML file, or codiesp, diabetes-130, meps-icd9, meps-icd10, nhamcs, nhds or state-ed.",
)
@click.option("--suggest", metavar="FILE", help="Print a starter mapping for this file, and load nothing.")
@lexicon_option
@all_sections_option
@_load_options
def table(suggest: str | None, **given: Any) -> None:
    """Load any wide or long export, as a mapping describes it. PATH is its folder or its files.

    heteromed load table --mapping nhamcs nhamcs_ed_2019.csv.gz --split test
    """
    if bool(suggest) == bool(given["mapping"]):
        raise click.UsageError("Give --mapping to load, or --suggest FILE to get a starter mapping.")
    if suggest:
        click.echo("\n".join(map(printable, connect().suggest_mapping(suggest).splitlines())))
    else:
        _load("table", **given)


@load.command()
@click.argument("paths", metavar="FOLDER", nargs=-1, required=True)
@_without
@lexicon_option
@all_sections_option
@_load_options
def mimic3(**given: Any) -> None:
    """Load MIMIC-III: the full release or the demo, gzipped or not.

    heteromed load mimic3 mimic-iii-demo
    """
    _load("mimic3", **given)


@load.command()
@_folders
@_without
@lexicon_option
@all_sections_option
@_load_options
def mimic4(**given: Any) -> None:
    """Load MIMIC-IV. Name the folders of its ED and Note modules too, if you have them.

    heteromed load mimic4 mimiciv/3.1 mimic-iv-ed/2.2 mimic-iv-note/2.2
    """
    _load("mimic4", **given)


@load.command()
@_folders
@_without
@_ranges
@_load_options
def eicu(**given: Any) -> None:
    """Load the eICU Collaborative Research Database, one stay for each hospital stay.

    heteromed load eicu eicu-crd/2.0 --ranges lab-ranges.csv
    """
    _load("eicu", **given)


@load.command()
@_folders
@_without
@_ranges
@lexicon_option
@all_sections_option
@_load_options
def omop(**given: Any) -> None:
    """Load OMOP CDM 5.3 or 5.4 from CSV or Parquet files. The vocabulary may have a folder of its own.

    heteromed load omop cdm-export vocabulary
    """
    _load("omop", **given)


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
def meds(**given: Any) -> None:
    """Load a MEDS data set, with its own splits.

    heteromed load meds my-meds --kind SNOMED/=diag
    """
    _load("meds", **given)


@load.command()
@_paths
@_ranges
@lexicon_option
@all_sections_option
@_load_options
def fhir(**given: Any) -> None:
    """Load FHIR R4: a bulk export's NDJSON files, or bundles, gzipped or not.

    heteromed load fhir bulk-export
    """
    _load("fhir", **given)


@load.command()
@_folders
@_without
@_ranges
@_load_options
def synthea(**given: Any) -> None:
    """Load Synthea's CSV export.

    heteromed load synthea output/csv
    """
    _load("synthea", **given)


@load.command()
@_paths
@lexicon_option
@all_sections_option
@_load_options
def notes(**given: Any) -> None:
    """Load the symptoms in notes: a table of stay and text, or a folder of STAY.txt files. No text is stored.

    heteromed load notes notes.csv --lexicon mined-lexicon.txt
    """
    _load("notes", **given)


@load.command()
@click.argument("name", type=click.Choice(["mesh", "lexicon", "ccsr"]))
@click.argument("path", metavar="FILE")
@format_option
def terminology(name: str, path: str, format: str) -> None:
    """Add MeSH's symptoms or your own lexicon to every later reading of text, or group diagnoses by AHRQ's CCSR table.

    heteromed load terminology mesh desc2026.xml
    """
    show(connect().load_terminology(name, path), format)
    if name != "ccsr":
        click.echo("Notes that are already loaded keep their symptoms until you load them again.", err=True)


def _load(source_format: str, /, paths: tuple[str, ...], format: str, dry_run: bool, **given: Any) -> None:
    show_loaded(connect().load(source_format, *paths, dry_run=dry_run, **given), format, dry_run)


def show_loaded(loaded: Loaded[Rows], format: str = "table", dry_run: bool = False) -> None:
    show(loaded.counts, format)
    lines = list(loaded.notes)
    if "left out" not in loaded.counts.column("section"):
        lines.insert(0, "Nothing was left out.")
    if dry_run:
        if format == "table":
            click.echo("\nSample records:")
            show(loaded.samples)
        lines += [
            f"Unused columns of {Path(file).name}: {', '.join(names)}"
            for file, names in loaded.unused_columns.items()
        ]
        lines.append("This was a dry run: nothing was written.")
    for line in lines:
        click.echo(printable(line), err=format != "table")


COMMANDS = (load,)
