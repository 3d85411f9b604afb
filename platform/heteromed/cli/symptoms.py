"""Commands for symptoms in text."""

from pathlib import Path
from typing import Any

import click

from heteromed.cli.shared import (
    all_sections_option,
    connect,
    format_option,
    lexicon_option,
    show,
    show_batches,
)
from heteromed_cypher.rows import Rows

_SHOWN_PHRASES = 20


@click.group()
def symptoms() -> None:
    """Find symptoms in notes, and mine new phrases for them.

    heteromed symptoms extract note.txt
    """


@symptoms.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@lexicon_option
@all_sections_option
@format_option
def extract(paths: tuple[str, ...], format: str, **options: Any) -> None:
    """List the symptoms in text files, folders of them, or a table with a column named text.

    heteromed symptoms extract notes.csv --format csv > mentions.csv
    """
    hm = connect()
    from heteromed.symptoms import MENTION_COLUMNS

    show_batches(MENTION_COLUMNS, hm.stream_symptoms(*paths, **options), format)


@symptoms.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="mined-lexicon.txt",
    show_default=True,
    help="The new lexicon file.",
)
@click.option("--min-count", type=int, default=10, show_default=True, help="How often a phrase must occur.")
@click.option(
    "--prefix", metavar="TEXT", default="", help="The prefix that the notes' stays were loaded with."
)
@click.option(
    "--outside", is_flag=True, help="The notes are about none of your patients, so all may be read."
)
@lexicon_option
@format_option
def mine(paths: tuple[str, ...], output: Path, format: str, **options: Any) -> None:
    """Write a lexicon of new symptom phrases from training stays' notes, for you to review.

    heteromed symptoms mine NOTEEVENTS.csv.gz --output mined.txt
    """
    mined = connect().mine_symptoms(*paths, output=output, **options)
    accepted = sum(mined.column("accepted"))
    show(Rows(mined.columns, mined.values[:_SHOWN_PHRASES]) if format == "table" else mined, format)
    click.echo(
        f"Wrote {accepted:,} phrases to {output}. Review them, then load notes with --lexicon {output}.",
        err=True,
    )


COMMANDS = (symptoms,)
