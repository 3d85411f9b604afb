"""Questions about one stay or concept. Each runs a catalogue query, and explains an empty answer."""

import logging
from collections.abc import Sequence
from typing import Any

from heteromed.cohort import cohort_tests
from heteromed.lexicons import lexicon_of
from heteromed.publishing.catalogue import Model
from heteromed_cypher.catalogue import query_named
from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS, KINDS, kind_named
from heteromed_cypher.statements import statement
from heteromed_loaders.notes.extract import PRESENT, Extractor

log = logging.getLogger("heteromed")

_SUGGESTIONS = 5


class Answers:
    def __init__(self, graph: Graph, model: Model) -> None:
        self.graph, self.model = graph, model
        model.warn_of_caveats()

    def rank(self, stay: str, top: int) -> Rows:
        rows = self._run("rank", stay=stay, top=top)
        if not rows.values:
            raise self._why_no_answer(stay)
        where = self.model.settings.where
        if (
            where
            and not self.graph.read(
                statement("training/in_cohort"), stay=stay, tests=cohort_tests(where)
            ).scalar()
        ):
            log.warning("Stay %s is outside the model's cohort (%s).", stay, " and ".join(where))
        return rows

    def rank_findings(self, names: Sequence[str], text: str | None, top: int) -> Rows:
        found, problems = self._symptoms_in(text) if text is not None else ([], [])
        for name in names:
            try:
                found.append(self._concept(name, self.model.settings.inputs, "finding"))
            except NotFoundError as error:
                problems.append(str(error))
        if not found:
            raise NotFoundError(
                "\n".join([*problems, "No finding is left to rank from. Name one with --finding."])
            )
        for problem in problems:
            log.warning("Left out: %s", problem)
        # What a text was taken to mean is part of the answer.
        (log.info if text is None else log.warning)(
            "Ranking from: %s.", "; ".join(dict.fromkeys(map(_described, found)))
        )
        return self._run("rank_findings", findings=[concept["id"] for concept in found], top=top)

    def explain(self, stay: str, code: str) -> Rows:
        diagnosis = self._concept(code, [DIAGNOSIS.name], "diagnosis")
        rows = self._run("explain", stay=stay, diagnosis=diagnosis["id"])
        if not rows.values:
            raise self._why_no_answer(stay)
        return rows

    def similar(self, thing: str, kind: str | None, top: int) -> Rows:
        wants_stays = kind is not None and kind.lower() in ("stay", "stays")
        if wants_stays or (kind is None and self._has_stay(thing)):
            rows = self._run("similar_stays", stay=thing, top=top)
            if not rows.values:
                raise self._why_no_answer(thing)
            return rows
        concept = self._concept(thing, list(KINDS), "concept" if kind else "stay or concept")
        log.info("Nearest to %s.", _described(concept))
        wanted = kind_named(kind).name if kind else concept["kind"]
        rows = self._run("similar_concepts", concept=concept["id"], kind=wanted, top=top)
        if not rows.values:
            raise NotFoundError(
                f"Model {self.model.name} has no other concept of kind {wanted}. Try another --kind."
            )
        return rows

    def _symptoms_in(self, text: str) -> tuple[list[dict[str, Any]], list[str]]:
        """The model's concepts for the symptoms that are present, and a sentence for each other mention."""
        extractor = Extractor(lexicon_of(self.graph))
        # The model's symptoms may come from another code system, so they are matched through their names.
        known: dict[str, dict[str, Any]] = {}
        for symptom in self.graph.read(
            statement("models/symptoms"), property=self.model.names["property"]
        ).dicts():
            for concept in extractor.concepts_of(symptom["name"].split(",")[0]) or [symptom["name"].lower()]:
                known.setdefault(concept, symptom)
        mentions = extractor.mentions(text, [(0, len(text))])
        found, problems = [], []
        for mention in mentions:
            said = f"{text[mention.start : mention.end]!r} ({mention.concept})"
            if mention.status != PRESENT:
                problems.append(f"{said}: {mention.status}.")
            elif mention.concept in known:
                found.append(known[mention.concept])
            else:
                problems.append(f"{said}: model {self.model.name} knows no such symptom.")
        return found, problems

    def _run(self, query: str, **parameters: Any) -> Rows:
        return self.graph.read(query_named(query).text_for_named_model, parameters, model=self.model.name)

    def _has_stay(self, stay: str) -> bool:
        return bool(self.graph.read(statement("status/has_stay"), stay=stay).scalar())

    def _why_no_answer(self, stay: str) -> Exception:
        if not self._has_stay(stay):
            return NotFoundError(
                f"There is no stay {stay!r}. Use the id from your file, with any --prefix of its load."
            )
        settings = self.model.settings
        by_then = "" if settings.within is None else f" by hour {settings.within:g}"
        return NotFoundError(
            f"Stay {stay!r} has no finding{by_then} that model {self.model.name} knows. "
            "Load its findings, or train again."
        )

    def _concept(self, text: str, kinds: Sequence[str], what: str) -> dict[str, Any]:
        """The concept of the model that this id, code or name means."""
        if not text.strip():
            raise InputError(f"Give the {what}'s name or code.")
        matches = self.graph.read(query_named("find_concept").text, text=text, top=1000).dicts()
        ids = [match["id"] for match in matches if match["kind"] in kinds]
        known = self.graph.read(
            statement("models/known"), ids=ids, property=self.model.names["property"]
        ).scalar()
        usable = [match for match in matches if match["id"] in known]
        exact = [match for match in usable if match["exact"]]
        if exact:
            if len(exact) > 1:
                log.warning(
                    "%r could also mean %s.", text, "; ".join(match["id"] for match in exact[1:_SUGGESTIONS])
                )
            return exact[0]
        # One partial match is not taken on trust: "pain" may only match "no pain".
        hint = (
            f"Did you mean: {'; '.join(map(_described, usable[:_SUGGESTIONS]))}?"
            if usable
            else "Search with `heteromed query find_concept --param text=WORD`."
        )
        raise NotFoundError(f"Model {self.model.name} knows no {what} {text!r}. {hint}")


def _described(concept: dict[str, Any]) -> str:
    return f"{concept['name']} ({concept['id']})"
