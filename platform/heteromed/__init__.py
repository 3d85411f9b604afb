"""HeteroMed: clinical records as a Neo4j graph, with diagnosis ranking in plain Cypher.

Nothing heavy is imported here, so that the CLI starts quickly and training runs without Neo4j.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from heteromed_cypher.errors import HeteroMedError, InputError, NotFoundError, QueryError, ServerError

if TYPE_CHECKING:
    import pandas as pd

    from heteromed.api import HeteroMed

__all__ = ["HeteroMedError", "InputError", "NotFoundError", "QueryError", "ServerError", "connect"]

# Read when torch loads. By default its idle threads spin so long that a busy machine trains ten times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")


# In quotes, since `inspect.signature` would look for these names.
def connect(home: str | Path | None = None) -> "HeteroMed[pd.DataFrame]":  # noqa: UP037
    """Open the server that NEO4J_URI names, or else the managed database in `home`, starting it if need be."""
    from heteromed.api import HeteroMed
    from heteromed.frames import as_frame

    return HeteroMed(home, as_frame)
