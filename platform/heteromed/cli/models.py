"""Commands for metapaths and models."""

from typing import Any

import click

from heteromed.cli.shared import connect, format_option, options, printable, show, task_option, where_option


@click.group()
def metapaths() -> None:
    """Build, list and drop metapaths. `train` builds those that it needs.

    heteromed metapaths list
    """


@metapaths.command()
@click.argument("names", metavar="[NAME...]", nargs=-1)
@click.option("--min-stays", type=int, help="Keep the pairs that at least this many training stays share.")
@click.option("--dry-run", is_flag=True, help="Count the pairs. Write nothing.")
@format_option
def build(names: tuple[str, ...], format: str, **given: Any) -> None:
    """Build metapaths between any two kinds. By default: lab-diag, symp-diag, lab-symp and lab-pres.

    heteromed metapaths build lab-proc --dry-run
    """
    show(connect().build_metapaths(*names, **given), format)


@metapaths.command("list")
@format_option
def list_metapaths(format: str) -> None:
    """List the metapaths, and whether they are stale.

    heteromed metapaths list
    """
    show(connect().metapaths(), format)


@metapaths.command("drop")
@click.argument("name")
def drop_metapath(name: str) -> None:
    """Delete a metapath. Trained models keep working.

    heteromed metapaths drop lab-proc
    """
    connect().drop_metapath(name)
    click.echo(printable(f"Dropped {name}."), err=True)


settings_options = options(
    task_option,
    where_option,
    click.option(
        "--target",
        help="codes, categories, chapters, ccs, ccsr or groups; `primary` alone or added, as in ccsr,primary.",
    ),
    click.option(
        "--no-symptom-codes",
        "symptom_codes",
        flag_value=False,
        default=True,
        help="Leave out targets of ICD's symptom chapter.",
    ),
    click.option("--classes", help="For the next visit: 7, 16, chapters, or a CSV file of code and class."),
    click.option(
        "--embedding", help="For the next visit, the code vectors: scratch, word2vec, graph or poincare."
    ),
    click.option("--history", type=int, help="For the next visit: the most earlier visits to read."),
    click.option("--patients", type=int, help="For the next visit: the most patients to train on."),
    click.option("--preset", help="default, or paper for HeteroMed as published."),
    click.option(
        "--inputs", metavar="KINDS", help="The findings to rank from, such as lab,symp. By default all."
    ),
    click.option(
        "--treatments", metavar="KINDS", help="The treatments that shape the vectors: pres,proc or none."
    ),
    click.option(
        "--metapaths",
        metavar="NAMES",
        help="The metapaths to walk, or none. By default four, and any others built.",
    ),
    click.option(
        "--within", metavar="HOURS", type=float, help="Use only findings known by this hour of the stay."
    ),
    click.option("--seed", type=int, help="The same data and seed give the same model on a CPU."),
    click.option(
        "--device",
        default="auto",
        show_default=True,
        help="cpu, cuda or cuda:N. auto takes CUDA if there is one.",
    ),
    click.option("--dimensions", type=int, help="Length of the vectors."),
    click.option("--epochs", type=int, help="The most epochs to run."),
    click.option(
        "--patience", type=int, help="Stop after this many epochs without a gain on validation stays."
    ),
    click.option("--batch-size", type=int, help="Stays or pairs in a step."),
    click.option("--learning-rate", type=float, help="The optimiser's step size."),
    click.option("--weight-decay", type=float, help="Strength of the L2 penalty."),
    click.option(
        "--dropout", type=float, help="Share of the stay vector dropped in training (default preset)."
    ),
    click.option("--negatives", type=int, help="Negatives for each pair (paper preset)."),
    click.option(
        "--negative-power", type=float, help="Negatives are drawn by degree to this power (paper preset)."
    ),
    click.option(
        "--unsupervised-share", type=float, help="The coin's chance of an unsupervised step (paper preset)."
    ),
    click.option("--margin", type=float, help="The hinge's margin (paper preset)."),
)


@click.command()
@click.option("--name", help="The model's name. By default the preset and a number.")
@click.option(
    "--activate/--no-activate",
    default=True,
    help="Whether queries switch to the new model. They do by default.",
)
@settings_options
@format_option
def train(format: str, **given: Any) -> None:
    """Build missing metapaths, train a model and publish it. Unset hyperparameters follow the data's size.

    \b
    heteromed train --name first-day --within 24 --where 'age>=18'
    heteromed train --task next-visit --classes 16
    """
    show(connect().train(**given), format)


@click.group(invoke_without_command=True)
@click.pass_context
def models(context: click.Context) -> None:
    """List, activate and drop models.

    heteromed models list
    """
    if context.invoked_subcommand is None:
        context.invoke(list_models)


@models.command("list")
@format_option
def list_models(format: str) -> None:
    """List the models, which is active, and whether they are stale.

    heteromed models list
    """
    show(connect().models(), format)


@models.command()
@click.argument("name")
def activate(name: str) -> None:
    """Make queries answer from this model.

    heteromed models activate default-1
    """
    connect().activate_model(name)
    click.echo(printable(f"{name} is active."), err=True)


@models.command("drop")
@click.argument("name")
def drop_model(name: str) -> None:
    """Delete a model, with its vectors and indexes.

    heteromed models drop default-1
    """
    connect().drop_model(name)
    click.echo(printable(f"Dropped {name}."), err=True)


COMMANDS = (metapaths, train, models)
