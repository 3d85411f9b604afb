"""Commands that tell whether to believe a model."""

from typing import Any

import click

from heteromed.cli.models import settings_options
from heteromed.cli.shared import connect, force_option, format_option, model_option, options, printable, show
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import TASKS

_TABLES = {
    "differences": "Paired intervals for each metric's difference from each baseline.",
    "cohorts": "AUROC and AUPRC for the 20 disease groups.",
    "calibration": "The reliability curve and its error.",
    "coverage": "How many codes the conformal sets cover.",
    "treatments": "Likely prescriptions and procedures, beside popularity.",
    "review": "How many hidden and planted codes the review worklist finds.",
    "classes": "For the next visit: AUROC and recall of each class.",
}
# A terminal has no room for all thirty columns of the summary.
_WITH_INTERVALS = ("map@10", "gain", "accuracy", "log_loss", "auroc", "covered")
_ONLY_IN_FILES = ("recall@3", "recall@5", "hit@3", "hit@5")

_split_option = click.option("--split", default="test", show_default=True, help="The stays to score.")
_baseline_option = click.option(
    "--baseline", "baselines", metavar="NAME", multiple=True,
    help="Add med2vec, skip-gram or unsupervised; for disease groups, forest or mimic; or all. Repeatable.",
)  # fmt: skip


@click.command()
@click.option("--task", type=click.Choice(TASKS), help="By default diagnosis, if it has a model.")
@_split_option
@click.option("--model", metavar="NAME", help="Score only this model.")
@_baseline_option
@click.option(
    "--by",
    metavar="NAME",
    multiple=True,
    help="sex, age, ethnicity, chapter, rarity, recurrence or a stay property.",
)
@options(*(click.option(f"--{name}", is_flag=True, help=text) for name, text in _TABLES.items()))
@format_option
def evaluate(format: str, **given: Any) -> None:
    """Score every model beside the baselines, with 95% intervals. `gain` is the active model's lead over the row.

    \b
    heteromed evaluate --by sex --baseline med2vec
    heteromed evaluate --cohorts
    heteromed evaluate --task next-visit
    """
    tables = [name for name in _TABLES if given.pop(name)]
    if len(tables) > 1:
        raise click.UsageError(f"Ask for one table at a time, not --{' and --'.join(tables)}.")
    rows = connect().evaluate(*tables, **given)
    show(_for_terminal(rows) if format == "table" else rows, format)


def _for_terminal(rows: Rows) -> Rows:
    columns = []
    for name in rows.columns:
        if not name.endswith(("_low", "_high")) and name not in _ONLY_IN_FILES:
            columns += [name, *[f"{name} 95%"] * (name in _WITH_INTERVALS and f"{name}_low" in rows.columns)]
    spans = (
        {
            f"{name} 95%": f"{row[f'{name}_low']:.3f} to {row[f'{name}_high']:.3f}"
            for name in row
            if row.get(f"{name}_low") is not None
        }
        | row
        for row in rows.dicts()
    )
    return Rows.of(columns, spans)


@click.command()
@click.option(
    "--only",
    metavar="NAME",
    multiple=True,
    help="treatments, metapaths or inputs; for the next visit, embeddings or history.",
)
@click.option("--seeds", type=int, default=3, show_default=True, help="Fits of each variant.")
@settings_options
@format_option
def ablate(format: str, **given: Any) -> None:
    """Measure what each part of a model adds, on validation stays. Nothing is published.

    \b
    heteromed ablate --only metapaths --preset paper
    heteromed ablate --task next-visit
    """
    rows = connect().ablate(**given)
    show(rows, format)
    if not any(rows.column("recommended")):
        click.echo("No variant beats its reference by more than the noise, so none is recommended.", err=True)


@click.command()
@click.option(
    "--within", metavar="HOURS", type=float, help="The hour at which predictions are meant to be made."
)
@model_option
@format_option
def audit(format: str, **given: Any) -> None:
    """Look for leaks through patients, metapaths, time, duplicates, findings and notes. A leak gives exit status 1.

    heteromed audit --within 24
    """
    rows = connect().audit(**given)
    show(rows, format)
    if "leak" in rows.column("result"):
        raise click.ClickException("The audit found a leak. Figures from this model cannot be trusted.")


@click.command()
@click.argument("path", metavar="[FILE]", required=False)
@click.option(
    "--output", "-o", metavar="FILE", default="report.html", show_default=True, help="The same as FILE."
)
@_split_option
@click.option("--model", metavar="NAME", help="Report on this model instead of the active ones.")
@_baseline_option
@click.option("--ablations", is_flag=True, help="Also run `ablate`, which trains many models.")
@click.option("--identifiable", is_flag=True, help="Show stays' ids and counts under 11.")
@force_option
def report(path: str | None, output: str, **given: Any) -> None:
    """Write one self-contained HTML file on the data, the models and the evidence for them.

    heteromed report report.html
    """
    click.echo(printable(f"Wrote {connect().report(path or output, **given)}."))


COMMANDS = (evaluate, ablate, audit, report)
