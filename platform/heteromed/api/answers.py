"""Verbs that ask."""

from collections.abc import Mapping, Sequence
from typing import Any

from heteromed import queries
from heteromed.answers import Answers
from heteromed.api.connection import Connection, Table, known_split, positive
from heteromed.publishing import catalogue
from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import TEST


class AnswerVerbs(Connection[Table]):
    def rank(
        self,
        stay: str | int | None = None,
        *,
        findings: str | Sequence[str] = (),
        text: str | None = None,
        top: int = 10,
        model: str | None = None,
    ) -> Table:
        """The likeliest diagnoses for a stay; or for findings given by name, code or id, and those in a text."""
        if (stay is None) == (not findings and text is None):
            raise InputError("Give either a stay's id, or findings with --finding or --text.")
        answers = self._answers(model)
        if stay is not None:
            return self._as_table(answers.rank(str(stay), positive(top)))
        typed = [findings] if isinstance(findings, str) else findings
        return self._as_table(answers.rank_findings(typed, text, positive(top)))

    def explain(self, stay: str | int, code: str, *, model: str | None = None) -> Table:
        """A baseline and each finding's contribution, which add up to the diagnosis's score."""
        return self._as_table(self._answers(model).explain(str(stay), code))

    def similar(self, thing: str | int, *, kind: str | None = None, top: int = 10) -> Table:
        """Stays like a stay, or concepts near a concept: of its own kind, or of `kind`."""
        return self._as_table(self._answers(None).similar(str(thing), kind, positive(top)))

    def predict(
        self, *stays: str | int, split: str | None = None, top: int = 10, model: str | None = None
    ) -> Table:
        """`rank` for these stays, or else for all in the model's cohort: of one split, if one is named."""
        from heteromed.evaluation.predict import predict

        found = catalogue.find_model(self.graph, model)
        found.warn_of_caveats()
        return self._as_table(
            predict(self.graph, found, list(map(str, stays)), split and known_split(split), positive(top))
        )

    def evaluate(self, *, split: str = TEST, model: str | None = None) -> Table:
        """MAP, recall and hit rate of every model, or of one, beside the popularity baseline."""
        from heteromed.evaluation.evaluate import evaluate

        every = catalogue.all_models(self.graph)
        models = every if every and model is None else [catalogue.find_model(self.graph, model)]
        for found in models:
            found.warn_of_caveats()
        return self._as_table(evaluate(self.graph, models, known_split(split)))

    def query(
        self, name_or_cypher: str, parameters: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Table:
        """Run a catalogue query, or any Cypher that only reads."""
        return self._as_table(queries.run(self.graph, name_or_cypher, {**(parameters or {}), **more}))

    def queries(self) -> Table:
        return self._as_table(queries.listing())

    def _answers(self, model: str | None) -> Answers:
        return Answers(self.graph, catalogue.find_model(self.graph, model))
