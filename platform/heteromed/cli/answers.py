"""Commands that ask."""

import json
from typing import Any

import click

from heteromed.cli.shared import connect, format_option, model_option, show, top_option


@click.command()
@click.argument("words", metavar="[STAY]", nargs=-1)
@click.option(
    "--finding", "findings", metavar="TEXT", multiple=True, help="A finding's name, code or id. Repeatable."
)
@click.option("--text", help="Free text. Its symptoms count, unless they are denied, past or someone else's.")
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
@model_option
@format_option
def explain(stay: str, code: str, model: str | None, format: str) -> None:
    """Split a diagnosis's score into a baseline and each finding's share.

    heteromed explain 142345 428.0
    """
    show(connect().explain(stay, code, model=model), format)


@click.command()
@click.argument("thing")
@click.option(
    "--kind", help="The kind to look among, such as lab, symp, pres, diag or stay. By default THING's own."
)
@top_option
@format_option
def similar(thing: str, format: str, **options: Any) -> None:
    """Find stays like a stay, or concepts near a concept given by name, code or id.

    heteromed similar 428.0 --kind pres
    """
    show(connect().similar(thing, **options), format)


@click.command()
@click.argument("stays", metavar="[STAY...]", nargs=-1)
@click.option("--split", help="Only the stays of this split: train, validation, test or unused.")
@click.option(
    "--task",
    type=click.Choice(["diagnosis"]),
    default="diagnosis",
    expose_value=False,
    help="What to predict.",
)
@top_option
@model_option
@format_option
def predict(stays: tuple[str, ...], format: str, **options: Any) -> None:
    """Rank diagnoses for many stays at once.

    heteromed predict --split test --top 5 --format csv > predictions.csv
    """
    show(connect().predict(*stays, **options), format)


@click.command()
@click.option("--split", default="test", show_default=True, help="The stays to score.")
@click.option("--model", metavar="NAME", help="Score only this model.")
@format_option
def evaluate(format: str, **options: Any) -> None:
    """Score every model beside the popularity baseline.

    heteromed evaluate --split validation
    """
    show(connect().evaluate(**options), format)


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
    if isinstance(example.get(name), str):
        return name, text
    try:
        return name, json.loads(text)
    except ValueError:
        return name, text


COMMANDS = (rank, explain, similar, predict, evaluate, query)
