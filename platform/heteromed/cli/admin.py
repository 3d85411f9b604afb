"""Commands that say what is there, copy it and erase it."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from heteromed.cli.shared import connect, force_option, format_option, printable, show
from heteromed_cypher.rows import Rows

_dry_run_option = click.option("--dry-run", is_flag=True, help="Count what would go. Remove nothing.")
_yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is asked.")


@click.command()
@format_option
def status(format: str) -> None:
    """Show what is loaded and trained, what is stale, and what to do next.

    heteromed status
    """
    show(connect().status(), format)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@force_option
def backup(file: Path, force: bool) -> None:
    """Write the whole database to one file. It is not encrypted, and only you can read it.

    heteromed backup monday.zip
    """
    path = connect().backup(file, force=force)
    click.echo(printable(f"Wrote {path} ({path.stat().st_size / 1e6:,.1f} MB)."), err=True)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--replace", is_flag=True, help="Erase what the database holds now.")
def restore(file: Path, replace: bool) -> None:
    """Make the database equal to a backup.

    heteromed --home copy restore monday.zip
    """
    connect().restore(file, replace=replace)
    click.echo(printable(f"Restored {file}. See `heteromed status`."), err=True)


@click.command()
@click.argument("dataset")
@_dry_run_option
@_yes_option
@format_option
def unload(dataset: str, dry_run: bool, yes: bool, format: str) -> None:
    """Remove a data set's patients, stays and predictions. `status` lists the data sets.

    heteromed unload simulated --dry-run
    """
    _erase(connect().unload, dataset, dry_run, yes, format)


@click.command()
@click.argument("patient")
@_dry_run_option
@_yes_option
@format_option
def forget(patient: str, dry_run: bool, yes: bool, format: str) -> None:
    """Remove one patient's stays and predictions, and say where traces remain.

    heteromed forget 10006
    """
    _erase(connect().forget, patient, dry_run, yes, format)


def _erase(verb: Callable[..., Rows], name: str, dry_run: bool, yes: bool, format: str) -> None:
    if sys.stdin.isatty() and not (dry_run or yes):
        counts = {row["item"]: row["count"] for row in verb(name, dry_run=True).dicts()}
        question = f"Remove {name!r} for good (patients: {counts['patients']:,}, stays: {counts['stays']:,})?"
        click.confirm(printable(question), abort=True, err=True)
    show(verb(name, dry_run=dry_run), format)


COMMANDS = (status, backup, restore, unload, forget)
