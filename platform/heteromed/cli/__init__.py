"""The `heteromed` command. A command parses, calls one verb of the API, and prints."""

import logging
from pathlib import Path

import click

from heteromed.cli import admin, answers, demo, evidence, export, load, models, server, symptoms
from heteromed.cli.shared import printable
from heteromed_cypher.errors import HeteroMedError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except HeteroMedError as error:
            raise click.ClickException(printable(str(error), keep="\n")) from error
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(
                printable(f"{error.strerror}: {error.filename or 'check the disk'}.")
            ) from error


class _StandardError(logging.Handler):
    """Says each thing once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            click.echo(printable(message, keep="\n"), err=True)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.option(
    "--home",
    type=click.Path(path_type=Path),
    envvar="HETEROMED_HOME",
    show_envvar=True,
    help="Folder of the managed database. NEO4J_URI, NEO4J_USERNAME and NEO4J_PASSWORD name your own server instead.",
)
@click.option("--quiet", "-q", is_flag=True, help="Show warnings, but no progress.")
@click.version_option(package_name="heteromed")
def main(home: Path | None, quiet: bool) -> None:
    """Clinical records as a Neo4j graph, with diagnosis ranking in plain Cypher.

    Start with: heteromed demo
    """
    log = logging.getLogger("heteromed")
    log.handlers = [_StandardError()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    # The driver logs each retry, which would bury our one message.
    logging.getLogger("neo4j").addHandler(logging.NullHandler())


for module in (admin, answers, demo, evidence, export, load, models, server, symptoms):
    for command in module.COMMANDS:
        main.add_command(command)
