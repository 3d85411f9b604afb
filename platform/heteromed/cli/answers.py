"""Commands that ask."""

import json
from typing import Any

import click

from heteromed.cli.shared import (
    connect,
    format_option,
    model_option,
    show,
    split_option,
    task_option,
    top_option,
    where_option,
)


@click.command()
@click.argument("words", metavar="[STAY]", nargs=-1)
@click.option(
    "--finding", "findings", metavar="TEXT", multiple=True, help="A finding's name, code or id. Repeatable."
)
@click.option("--text", help="Free text. Its symptoms count, unless they are denied, past or someone else's.")
@click.option(
    "--coverage",
    metavar="SHARE",
    type=float,
    help="Give the set that holds this share of a stay's codes, on average.",
)
@click.option(
    "--within", metavar="HOURS", type=float, help="Use the model that was trained on this many first hours."
)
@top_option
@model_option
@format_option
def rank(words: tuple[str, ...], findings: tuple[str, ...], format: str, **options: Any) -> None:
    """Rank diagnoses for a stay, or for findings that you type.

    \b
    heteromed rank 142345
    heteromed rank --finding "chest pain" "Troponin T: abnormal"
    heteromed rank --text "three days of fever and cough, no chest pain"
    """
    if findings or (options["text"] is not None and not words):
        show(connect().rank(findings=[*findings, *words], **options), format)
    elif len(words) == 1:
        show(connect().rank(words[0], **options), format)
    else:
        raise click.UsageError("Give one stay's id, --finding or --text. For many stays, use `predict`.")


@click.command()
@click.argument("stay")
@click.argument("code")
@click.option("--versus", metavar="CODE", help="Explain the lead over this diagnosis.")
@click.option(
    "--without", metavar="FINDING", multiple=True, help="Score again without this finding. Repeatable."
)
@model_option
@format_option
def explain(stay: str, code: str, format: str, **options: Any) -> None:
    """Split a diagnosis's score into a baseline and each finding's share.

    \b
    heteromed explain 142345 428.0
    heteromed explain 142345 428.0 --versus 486 --without "Lactate: abnormal"
    """
    show(connect().explain(stay, code, **options), format)


@click.command()
@click.argument("stay")
@click.option("--top", type=int, default=5, show_default=True, help="How many of each kind.")
@model_option
@format_option
def treatments(stay: str, format: str, **options: Any) -> None:
    """List the prescriptions and procedures that stays with these findings were given.

    heteromed treatments 142345
    """
    show(connect().treatments(stay, **options), format)


@click.command("next-test")
@click.argument("stay")
@click.option(
    "--candidates", type=int, default=5, show_default=True, help="How many leading diagnoses to tell apart."
)
@click.option("--top", type=int, default=5, show_default=True, help="How many tests.")
@model_option
@format_option
def next_test(stay: str, format: str, **options: Any) -> None:
    """List the tests not yet done that would best separate the leading diagnoses.

    heteromed next-test 142345
    """
    show(connect().next_test(stay, **options), format)


@click.command()
@click.argument("stays", metavar="[STAY...]", nargs=-1)
@split_option
@click.option("--top", type=int, default=20, show_default=True, help="How many of each flag.")
@model_option
@format_option
def review(stays: tuple[str, ...], format: str, **options: Any) -> None:
    """List codes that are likely missing, and codes that nothing supports, with their evidence.

    heteromed review --split test --top 100 --format csv > worklist.csv
    """
    show(connect().review(*stays, **options), format)


@click.command()
@click.argument("thing")
@click.option(
    "--kind", help="The kind to look among, such as lab, symp, pres, diag or stay. By default THING's own."
)
@where_option
@top_option
@format_option
def similar(thing: str, format: str, **options: Any) -> None:
    """Find stays like a stay, or concepts near a concept given by name, code or id.

    \b
    heteromed similar 428.0 --kind pres
    heteromed similar 142345 --where 'age>=65'
    """
    show(connect().similar(thing, **options), format)


@click.command()
@click.argument("ids", metavar="[STAY|PATIENT...]", nargs=-1)
@task_option
@split_option
@top_option
@model_option
@format_option
def predict(ids: tuple[str, ...], format: str, **options: Any) -> None:
    """Rank diagnoses for many stays at once, or the categories of patients' next visits.

    \b
    heteromed predict --split test --top 5 --format csv > predictions.csv
    heteromed predict --task next-visit 10006
    """
    show(connect().predict(*ids, **options), format)


@click.command()
@click.argument("name_or_cypher", required=False)
@click.option(
    "--param", "pairs", metavar="K=V", multiple=True, help="A parameter. V is read as JSON if it can be."
)
@click.option("--show", "only_show", is_flag=True, help="Print the named query, to paste into Browser.")
@format_option
def query(name_or_cypher: str | None, pairs: tuple[str, ...], only_show: bool, format: str) -> None:
    """Run a catalogue query or your own Cypher, read-only. With no argument, list the catalogue.

    \b
    heteromed query find_concept --param text=sepsis
    heteromed query "MATCH (s:Stay) RETURN s.split, count(*)"
    """
    from heteromed_cypher.catalogue import query_named, query_names

    if name_or_cypher is None:
        show(connect().queries(), format)
    elif only_show:
        click.echo(query_named(name_or_cypher).text, nl=False)
    else:
        example = query_named(name_or_cypher).example if name_or_cypher in query_names() else {}
        show(connect().query(name_or_cypher, dict(_parameter(pair, example) for pair in pairs)), format)


def _parameter(pair: str, example: dict[str, Any]) -> tuple[str, Any]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise click.UsageError(f"--param takes a name and a value, such as top=5, not {pair!r}.")
    if isinstance(example.get(name, 0), str | None):
        return name, text
    try:
        return name, json.loads(text)
    except ValueError:
        return name, text


COMMANDS = (rank, explain, similar, treatments, next_test, review, predict, query)
