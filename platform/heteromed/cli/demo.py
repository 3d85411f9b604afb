"""Commands for the simulated hospital."""

import os
import shlex
from pathlib import Path

import click

from heteromed.cli.load import show_loaded
from heteromed.cli.server import say_where_browser_is
from heteromed.cli.shared import connect, given_home, show
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import NEXT_VISIT_TASK

_SHOWN_FINDINGS = 6


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--stays",
    type=click.IntRange(1, 1_000_000_000),
    default=2000,
    show_default=True,
    help="46641 is paper scale, and 28000000 is state scale.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed gives the same records.")
@click.option(
    "--form", type=click.Choice(["mimic3", "state"]), default="mimic3", help="Which export to imitate."
)
def simulate(folder: Path, stays: int, seed: int, form: str) -> None:
    """Write a simulated hospital in MIMIC-III form, or a state's emergency visits as one wide table.

    heteromed simulate hospital --stays 5000
    """
    from heteromed.simulation import simulate

    simulate(folder, stays, seed, form)
    source = "table --mapping state-ed" if form == "state" else "mimic3"
    click.echo(
        f"Wrote {stays:,} simulated stays. Load them with: heteromed load {source} {shlex.quote(str(folder))}"
    )


@click.command()
@click.option(
    "--stays",
    type=click.IntRange(100),
    default=1500,
    show_default=True,
    help="The hospital's size.",
)
def demo(stays: int) -> None:
    """Simulate a hospital, load it, train, evaluate, explain one ranking, and predict one next visit.

    Without --home it has a database of its own, so that it never mixes with your records.

    heteromed demo
    """
    from platformdirs import user_data_path

    hm = connect(given_home() or user_data_path("heteromed") / "demo")
    from heteromed.demo import load_simulated_hospital, pick_stay, train_unless_current

    _heading(f"1. Loading a simulated hospital of {stays:,} stays")
    show_loaded(load_simulated_hospital(hm, stays))
    _heading("2. Training, then scoring on held-out patients")
    train_unless_current(hm)
    show(Rows.of(["model", "split", "stays", "map@3", "map@10", "recall@10"], hm.evaluate().dicts()))

    stay, coded, patient = pick_stay(hm)
    _heading(f"3. Ranking simulated stay {stay}")
    ranking = hm.rank(stay, top=5)
    show(
        Rows([*ranking.columns, "coded"], [(*row.values(), row["code"] in coded) for row in ranking.dicts()])
    )
    best = ranking.dicts()[0]
    _heading(f"4. The strongest reasons for {best['code']} {best['name']}")
    reasons = hm.explain(stay, best["code"])
    show(Rows(reasons.columns, reasons.values[: 1 + _SHOWN_FINDINGS]))

    _heading(f"5. The likely category of patient {patient}'s next visit")
    show(hm.predict(patient, task=NEXT_VISIT_TASK, top=3))

    _heading("6. Your turn")
    if not given_home() and not os.environ.get("NEO4J_URI"):
        click.echo(f"export HETEROMED_HOME={shlex.quote(str(hm.home.folder))}")
    click.echo('heteromed rank --text "three days of fever and cough, no chest pain"')
    click.echo("heteromed similar 428.0 --kind pres")
    say_where_browser_is(hm)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


COMMANDS = (demo, simulate)
