"""The lexicons that a database keeps, so that loading notes and ranking from text use the same words."""

from pathlib import Path

from heteromed_cypher.graph import Graph
from heteromed_cypher.terminologies import stored_terminologies
from heteromed_loaders.notes.lexicon import Lexicon, parse_lines

MESH, OWN = "mesh", "own"


def read_lexicon_file(path: Path) -> str:
    from heteromed_loaders.files.delimited import read_text

    text = read_text(path)
    list(parse_lines(text, str(path)))
    return text


def lexicon_of(graph: Graph | None, own: str | None = None) -> Lexicon:
    """`own` stands in for the user's stored lines."""
    stored = stored_terminologies(graph, MESH, OWN) if graph else {}
    return Lexicon(stored.get(OWN, "") if own is None else own, stored.get(MESH, ""))
