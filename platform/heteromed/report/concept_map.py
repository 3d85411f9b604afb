"""A map of the concepts' vectors, with names on hover."""

import numpy as np

from heteromed.models.data import Floats
from heteromed.models.ranker import Ranker
from heteromed.report.disclosure import Disclosure
from heteromed.report.parts import ConceptMap, Dot, Section
from heteromed.report.plots import COLOURS, short
from heteromed.report.projections import FEWEST_POINTS, t_sne
from heteromed_cypher.schema import DIAGNOSIS, KINDS

_TITLE = "Map of the embeddings"
_MOST_CONCEPTS, _MOST_LABELS = 1200, 24
_WIDTH, _HEIGHT = 860, 620
_SIZE, _MARGIN, _LABEL_ROOM = np.array([_WIDTH, _HEIGHT]), np.array([70, 40]), np.array([150, 34])


def section(ranker: Ranker, disclosure: Disclosure) -> Section:
    concepts = ranker.vocabulary.concepts
    stays = np.array([concept.stays for concept in concepts])
    rows = np.argsort(-stays, kind="stable")[: min(_MOST_CONCEPTS, (stays >= disclosure.fewest).sum())]
    directions = ranker.vectors[rows] / np.linalg.norm(ranker.vectors[rows], axis=1, keepdims=True).clip(1e-9)
    if len(np.unique(directions, axis=0)) < FEWEST_POINTS:
        return Section(_TITLE, "Too few concepts are common enough to show.")
    points = t_sne(directions)
    points = _MARGIN + (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-9) * (
        _SIZE - 2 * _MARGIN
    )
    labelled = _apart(points, np.flatnonzero(rows >= ranker.vocabulary.first_diagnosis).tolist())
    dots = [
        Dot(
            round(float(x), 1),
            round(float(y), 1),
            # In steps, so that a size tells no count.
            2 + int(np.log10(concept.stays)),
            KINDS[concept.kind].label,
            concept.name if concept.name == concept.code else f"{concept.name} ({concept.code})",
            short(concept.name, 26) * (place in labelled),
        )
        for place, (concept, (x, y)) in enumerate(zip((concepts[row] for row in rows), points, strict=True))
    ]
    kinds = dict(zip(dict.fromkeys(it.label for it in (DIAGNOSIS, *KINDS.values())), COLOURS, strict=False))
    present = {dot.kind for dot in dots}
    return Section(
        _TITLE,
        "The commonest findings and diagnoses, placed by t-SNE so that vectors which point the same way lie together. "
        "Long distances mean little. Point at a dot for its name.",
        [
            ConceptMap(
                _WIDTH, _HEIGHT, dots, {kind: colour for kind, colour in kinds.items() if kind in present}
            )
        ],
    )


def _apart(points: Floats, candidates: list[int]) -> list[int]:
    """The first candidates whose labels would not overlap."""
    chosen: list[int] = []
    for place in candidates:
        if not (np.abs(points[chosen] - points[place]) < _LABEL_ROOM).all(axis=1).any():
            chosen.append(place)
    return chosen[:_MOST_LABELS]
