"""Commands for the managed database."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from heteromed.cli.shared import connect, format_option, import_driver_quickly, printable, show
from heteromed_cypher.rows import Rows

if TYPE_CHECKING:
    from heteromed.api import HeteroMed
    from heteromed.server.home import Home


@click.group()
def server() -> None:
    """Run the managed Neo4j. Other commands start it when they need it.

    heteromed server status
    """


def _uses_own_server() -> bool:
    import_driver_quickly()
    from heteromed.server.home import own_server

    return own_server() is not None


def _managed() -> Home:
    if _uses_own_server():
        click.echo(
            "NEO4J_URI is set, so other commands use that server. This is about the managed one.", err=True
        )
    return connect().home


@server.command()
def start() -> None:
    """Start the managed database.

    heteromed server start
    """
    click.echo(f"Neo4j is running at {_managed().address().uri}.")


@server.command()
def stop() -> None:
    """Stop the managed database. Its data is kept.

    heteromed server stop
    """
    click.echo("Neo4j has stopped." if _managed().stop() else "Neo4j was not running.")


@server.command()
@format_option
def status(format: str) -> None:
    """Say whether the database is running, and where.

    heteromed server status
    """
    hm = connect()
    row: dict[str, str]
    if _uses_own_server():
        row = {"state": "running", "uri": hm.graph.address.uri}
    elif hm.home.is_running:
        row = {
            "state": "running",
            "uri": hm.home.address().uri,
            "browser": hm.home.browser_url(),
            "home": str(hm.home.folder),
        }
    else:
        row = {"state": "stopped", "home": str(hm.home.folder)}
    show(Rows.of(["state", "uri", "browser", "home"], [row]), format)


@server.command()
def browser() -> None:
    """Open Neo4j Browser on a guide with clickable queries, and say how to log in.

    heteromed server browser
    """
    hm = connect()
    say_where_browser_is(hm)
    if sys.stdout.isatty() and not _uses_own_server():
        import webbrowser

        webbrowser.open(hm.home.browser_url())


def say_where_browser_is(hm: HeteroMed[Rows]) -> None:
    if _uses_own_server():
        click.echo(printable(f"Open the Browser of your own server, and connect to {hm.graph.address.uri}."))
        click.echo("For the guide, style and queries as files, run `heteromed export browser DIR`.")
    else:
        play = hm.refresh_guide()
        click.echo(f"Neo4j Browser: {hm.home.browser_url()}")
        click.echo("Log in as neo4j, with the password that `heteromed server env` prints.")
        click.echo(f"If the guide does not open by itself, enter {play}")


@server.command()
def env() -> None:
    """Print NEO4J_URI, NEO4J_USERNAME and NEO4J_PASSWORD, for other tools.

    export $(heteromed server env)
    """
    address = connect().graph.address
    for name in ("uri", "username", "password"):
        click.echo(f"NEO4J_{name.upper()}={shlex.quote(getattr(address, name))}")


@server.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def jars(folder: Path) -> None:
    """Put Neo4j, GDS and Browser in a folder, for a machine with no network.

    heteromed server jars offline-jars
    """
    from heteromed.server.jars import copy_jars

    copy_jars(folder)
    click.echo(printable(f"Copy {folder} to the other machine, and set HETEROMED_JARS to its path there."))


COMMANDS = (server,)
