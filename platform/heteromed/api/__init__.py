"""The Python API. Every command of the CLI calls one of its verbs.

Verbs import what they need when they are called, so that quick ones stay quick.
"""

from heteromed.api.answers import AnswerVerbs
from heteromed.api.connection import Table
from heteromed.api.models import ModelVerbs
from heteromed.api.records import Loaded, RecordVerbs

__all__ = ["HeteroMed", "Loaded"]


class HeteroMed(RecordVerbs[Table], ModelVerbs[Table], AnswerVerbs[Table]):
    """Made by `heteromed.connect()`, whose tables are pandas frames. The server is reached on first use."""
