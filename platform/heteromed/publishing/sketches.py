"""Stays' vectors for similarity search. A load removes those of the stays that it changes."""

from collections.abc import Callable

import numpy as np

from heteromed.models.data import Ints
from heteromed.models.ranker import Ranker
from heteromed.models.settings import Settings
from heteromed.models.sketch import Sketcher
from heteromed.publishing.catalogue import Model
from heteromed.publishing.vectors import model_properties, read_ranker, write_vectors
from heteromed.sampling.links import pull_links
from heteromed_cypher.graph import Graph
from heteromed_cypher.statements import statement

_STAYS_AT_ONCE = 50_000


def write_missing_sketches(
    graph: Graph,
    names: dict[str, str],
    settings: Settings,
    sketcher: Sketcher,
    ranker_for: Callable[[Ints], Ranker],
) -> None:
    """`ranker_for` gives a ranker that knows at least the concept nodes that it is handed."""
    missing = np.array(graph.read(statement("models/unsketched_stays", names=names)).scalar(), np.int64)
    for start in range(0, len(missing), _STAYS_AT_ONCE):
        nodes = missing[start : start + _STAYS_AT_ONCE]
        pulled = pull_links(graph.read, nodes.tolist(), settings.inputs, settings.within)
        ranker = ranker_for(pulled.concepts.nodes)
        links = pulled.as_stays(ranker.vocabulary).links
        has_findings = np.diff(links.indptr) > 0
        if has_findings.any():
            write_vectors(
                graph,
                names["sketch_property"],
                nodes[has_findings],
                sketcher.sketches(ranker, links[has_findings]),
            )


def refresh_sketches(graph: Graph, model: Model) -> None:
    stored = model_properties(graph, model.name)
    centre = np.array(stored["sketch_centre"], np.float32)
    sketcher = Sketcher(centre, np.array(stored["sketch_projection"], np.float32).reshape(len(centre), -1))
    write_missing_sketches(
        graph,
        model.names,
        model.settings,
        sketcher,
        lambda nodes: read_ranker(graph, stored, np.unique(nodes).tolist()),
    )
