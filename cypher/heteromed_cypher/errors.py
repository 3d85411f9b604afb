"""Failures that a user can act on. Each message gives the cause and the next step."""

from collections.abc import Iterable
from difflib import get_close_matches


class HeteroMedError(Exception):
    """The root of all our errors."""


class InputError(HeteroMedError):
    """A file, mapping or option cannot be used as it is."""


class NotFoundError(HeteroMedError):
    """The graph lacks the stay, concept, model or data that was asked for."""


class ServerError(HeteroMedError):
    """Neo4j cannot be started, reached or used."""


class QueryError(HeteroMedError):
    """Neo4j refused a statement."""


def choices_hint(given: str, choices: Iterable[str]) -> str:
    """A sentence that leads from a wrong name to the right ones."""
    names = list(choices)
    close = get_close_matches(given.lower(), names, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}Choose from: {', '.join(names)}."
