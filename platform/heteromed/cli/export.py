"""Commands that write files for other tools."""

from typing import Any

import click

from heteromed.cli.shared import (
    connect,
    force_option,
    model_option,
    options,
    show,
    split_option,
    task_option,
    top_option,
    where_option,
)

_file_options = options(
    click.argument("path", metavar="FILE"),
    click.option(
        "--format",
        help="csv or parquet; for vectors also word2vec or projector. By default from FILE's ending.",
    ),
    force_option,
)


@click.group()
def export() -> None:
    """Write vectors, cohorts, predictions or the Browser guide as files that only you can read.

    heteromed export vectors vectors.parquet
    """


@export.command()
@_file_options
@click.option("--kind", "kinds", multiple=True, help="Only this kind. Repeatable.")
@model_option
def vectors(**given: Any) -> None:
    """Write concepts' vectors with their codes and names: .csv, .parquet, .vec (word2vec) or .tsv (projector).

    heteromed export vectors diagnoses.tsv --kind diag
    """
    show(connect().export_vectors(**given))


@export.command()
@_file_options
@click.option("--concept", metavar="CODE", help="Only stays with this concept, ICD category or group.")
@where_option
@split_option
def cohort(**given: Any) -> None:
    """Write stays with their properties and diagnoses.

    heteromed export cohort heart-failure.csv --concept 428 --where 'age>=65'
    """
    show(connect().export_cohort(**given))


@export.command()
@_file_options
@task_option
@split_option
@top_option
@model_option
def predictions(**given: Any) -> None:
    """Write what `predict` gives.

    heteromed export predictions test.parquet --split test
    """
    show(connect().export_predictions(**given))


@export.command()
@click.argument("folder", metavar="DIR")
@force_option
def browser(**given: Any) -> None:
    """Write the Browser guide, its style and the queries, for a server of your own.

    heteromed export browser workbench
    """
    show(connect().export_browser(**given))


COMMANDS = (export,)
