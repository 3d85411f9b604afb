"""The Python API. Every command of the CLI calls one of its verbs.

Verbs import what they need when they are called, so that quick ones stay quick.
"""

from heteromed.api.admin import AdminVerbs
from heteromed.api.evidence import EvidenceVerbs
from heteromed.api.models import ModelVerbs
from heteromed.api.records import Loaded, RecordVerbs
from heteromed.api.workbench import WorkbenchVerbs

__all__ = ["HeteroMed", "Loaded"]


class HeteroMed[Table](
    RecordVerbs[Table], ModelVerbs[Table], WorkbenchVerbs[Table], EvidenceVerbs[Table], AdminVerbs[Table]
):
    """Made by `heteromed.connect()`, whose tables are pandas frames. The server is reached on first use."""
