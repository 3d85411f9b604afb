"""From what a user types to the concepts that a model knows."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from heteromed.lexicons import lexicon_of
from heteromed.publishing.catalogue import Model
from heteromed_cypher.catalogue import query_named
from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.statements import statement
from heteromed_loaders.notes.extract import PRESENT, Extractor

log = logging.getLogger("heteromed")

Found = dict[str, Any]
_SUGGESTIONS = 5


def find_concept(graph: Graph, model: Model, text: str, kinds: Sequence[str], what: str) -> Found:
    """The concept of the model that this id, code or name means."""
    if not text.strip():
        raise InputError(f"Give the {what}'s name or code.")
    matches = graph.read(query_named("find_concept").text, text=text, top=1000).dicts()
    ids = [match["id"] for match in matches if match["kind"] in kinds]
    known = graph.read(statement("models/known"), ids=ids, property=model.names["stays_property"]).scalar()
    usable = [match for match in matches if match["id"] in known]
    if exact := [match for match in usable if match["exact"]]:
        if len(exact) > 1:
            log.warning(
                "%r could also mean %s.", text, "; ".join(match["id"] for match in exact[1:_SUGGESTIONS])
            )
        return exact[0]
    # "ECG" can only be "ECG: ordered". Any other partial match is not taken on trust: "pain" may only match "no pain".
    ordered = [match for match in usable if match["name"].lower() == f"{text.strip().lower()}: ordered"]
    if len(ordered) == 1:
        return ordered[0]
    hint = (
        f"Did you mean: {'; '.join(map(described, usable[:_SUGGESTIONS]))}?"
        if usable
        else "Search with `heteromed query find_concept --param text=WORD`."
    )
    raise NotFoundError(f"Model {model.name} knows no {what} {text!r}. {hint}")


class Symptoms:
    """Everyday wordings to a model's symptoms. The lexicon is read only once it is needed."""

    def __init__(self, graph: Graph, model: Model) -> None:
        self._graph, self._model = graph, model

    def worded(self, text: str) -> Found | None:
        """The symptom of which this whole text is a wording, such as SOB."""
        concepts = self._extractor.concepts_of(text.strip())
        return self._known.get(concepts[0]) if len(concepts) == 1 else None

    def within(self, text: str) -> tuple[list[Found], list[str]]:
        """The symptoms that are present, and a sentence for each other mention."""
        found, problems = [], []
        for mention in self._extractor.mentions(text, [(0, len(text))]):
            said = f"{text[mention.start : mention.end]!r} ({mention.concept})"
            if mention.status != PRESENT:
                problems.append(f"{said}: {mention.status}.")
            elif mention.concept in self._known:
                found.append(self._known[mention.concept])
            else:
                problems.append(f"{said}: model {self._model.name} knows no such symptom.")
        return found, problems

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(lexicon_of(self._graph))

    @cached_property
    def _known(self) -> dict[str, Found]:
        """By the lexicon's concept. The model's may come from another code system, so names are matched."""
        known: dict[str, Found] = {}
        stored = self._graph.read(statement("models/symptoms"), property=self._model.names["stays_property"])
        for symptom in stored.dicts():
            wordings = symptom["name"].split(",")[0].split(" - ")
            concepts = [it for text in wordings for it in self._extractor.concepts_of(text)]
            for concept in concepts or [symptom["name"].lower()]:
                known.setdefault(concept, symptom)
        return known


def described(concept: Found) -> str:
    return f"{concept['name']} ({concept['id']})"
