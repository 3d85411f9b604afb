"""Cypher from templates. Templates fill in names from the schema only; values are always parameters."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from heteromed_cypher.schema import KINDS

if TYPE_CHECKING:
    from jinja2 import Environment


def statement(template: str, **names: object) -> str:
    """The text of `templates/<template>.cypher.j2`."""
    source = _source(template)
    # Quick commands use plain statements only, and so never wait for Jinja's import.
    if "{{" not in source and "{%" not in source:
        return source
    return _environment().get_template(template).render(names)


@cache
def _source(template: str) -> str:
    return (Path(__file__).parent / f"templates/{template}.cypher.j2").read_text("utf-8")


@cache
def _environment() -> Environment:
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    environment = Environment(
        loader=FunctionLoader(_source), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["all_kinds"] = list(KINDS.values())
    return environment
