"""What the commands have in common: the connection, and printing rows."""

import csv
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heteromed.spreadsheets import csv_cell
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import TASKS

if TYPE_CHECKING:
    from heteromed.api import HeteroMed

Command = Callable[..., None]

format_option = click.option(
    "--format", type=click.Choice(["table", "csv", "json"]), default="table", help="How to print the rows."
)
top_option = click.option("--top", type=int, default=10, show_default=True, help="How many rows to give.")
model_option = click.option("--model", metavar="NAME", help="Use this model instead of the active one.")
task_option = click.option(
    "--task", type=click.Choice(TASKS), default=TASKS[0], show_default=True, help="What is predicted."
)
where_option = click.option(
    "--where", metavar="CONDITION", multiple=True, help="The cohort, such as 'age>=65'. Repeatable."
)
split_option = click.option("--split", help="Only this split: train, validation, test or unused.")
force_option = click.option("--force", is_flag=True, help="Replace files that exist.")
lexicon_option = click.option(
    "--lexicon", metavar="FILE", help="Your own symptom wordings and blocked phrases."
)
all_sections_option = click.option(
    "--all-sections",
    is_flag=True,
    help="Read whole notes, although their later sections give away the diagnosis.",
)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Laying out a table for the terminal takes a millisecond a row.
_MOST_ROWS_LAID_OUT = 500


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(decorators), command)


def given_home() -> Path | None:
    home: Path | None = click.get_current_context().find_root().params["home"]
    return home


def connect(home: Path | None = None) -> HeteroMed[Rows]:
    import_driver_quickly()
    from heteromed.api import HeteroMed

    return click.get_current_context().with_resource(HeteroMed(home or given_home(), lambda rows: rows))


def import_driver_quickly() -> None:
    """The driver spends a second importing these, in case they are passed as parameters. We pass none."""
    hidden = [name for name in ("numpy", "pandas", "pyarrow") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("neo4j")
    finally:
        for name in hidden:
            del sys.modules[name]


def printable(text: str, keep: str = "") -> str:
    """Text from data must not steer the terminal."""
    return _CONTROL.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def show(rows: Rows, format: str = "table") -> None:
    show_batches(rows.columns, [rows], format)


def show_batches(columns: Sequence[str], batches: Iterable[Rows], format: str) -> None:
    """Print one result that arrives in parts."""
    # Nothing is printed until the first part has come, so an early error leaves the output empty.
    rest = iter(batches)
    parts = enumerate(chain([next(rest, Rows(columns, []))], rest))
    if format == "json":
        for number, rows in parts:
            click.echo((", " if number else "[") + _as_json(rows.dicts())[1:-1], nl=False)
        click.echo("]")
    elif format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        as_cell = (lambda cell: printable(str(csv_cell(cell)))) if sys.stdout.isatty() else csv_cell
        for number, rows in parts:
            writer.writerows(
                map(as_cell, row) for row in (rows.values if number else [columns, *rows.values])
            )
    else:
        for _, rows in parts:
            _show_table(rows)


def _as_json(value: Any) -> str:
    try:
        return json.dumps(value, default=str, allow_nan=False)
    except ValueError:
        return json.dumps(_for_json(value), default=str)


def _for_json(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    return [_for_json(item) for item in value] if isinstance(value, list) else value


def _for_people(cell: Any) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return "yes" if cell else "no"
        case int():
            return f"{cell:,}" if abs(cell) >= 10_000 else str(cell)
        case float():
            return f"{cell:.3f}"
        case list():
            return "; ".join(map(_for_people, cell))
    return printable(str(cell))


def _show_table(rows: Rows) -> None:
    lines = [[_for_people(cell) for cell in row] for row in [rows.columns, *rows.values]]
    numeric = [
        any(type(row[n]) in (int, float) for row in rows.values[:100]) for n in range(len(rows.columns))
    ]
    widths = [max(len(line[n]) for line in lines) for n in range(len(rows.columns))]
    if sys.stdout.isatty() and len(lines) <= _MOST_ROWS_LAID_OUT and _show_wrapped(lines, numeric, widths):
        return
    pads = [str.rjust if right else str.ljust for right in numeric]
    padded = (
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True))
        for line in lines
    )
    click.echo("\n".join(line.rstrip() for line in padded))


def _show_wrapped(lines: list[list[str]], numeric: list[bool], widths: list[int]) -> bool:
    """Wrap long text to the terminal's width, unless even the short columns do not fit."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console, wrapped_beyond = Console(), 20
    if sum(min(width, wrapped_beyond) + 2 for width in widths) > console.width:
        return False
    table = Table(box=None, pad_edge=False)
    for name, right, width in zip(lines[0], numeric, widths, strict=True):
        table.add_column(
            Text(name), justify="right" if right else "left", overflow="fold", no_wrap=width <= wrapped_beyond
        )
    for line in lines[1:]:
        table.add_row(*map(Text, line))
    console.print(table)
    return True
