"""Verbs that ask."""

from collections.abc import Mapping, Sequence
from typing import Any

from heteromed import queries
from heteromed.answers import Answers
from heteromed.api.connection import Connection, known_split, known_task, listed, positive
from heteromed.publishing import catalogue
from heteromed_cypher.errors import InputError
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS_TASK, NEXT_VISIT_TASK


class AnswerVerbs[Table](Connection[Table]):
    def rank(
        self,
        stay: str | int | None = None,
        *,
        findings: str | Sequence[str] = (),
        text: str | None = None,
        top: int = 10,
        coverage: float | None = None,
        within: float | None = None,
        model: str | None = None,
    ) -> Table:
        """The likeliest diagnoses for a stay; or for findings given by name, code or id, and those in a text.

        `coverage` gives, in place of the `top`, the set that holds this share of a stay's codes on average.
        `within` picks the model that was trained on that many first hours.
        """
        if (stay is None) == (not findings and text is None):
            raise InputError("Give either a stay's id, or findings with --finding or --text.")
        if within is not None and model is not None:
            raise InputError("A model has its own cut-off. Give either --within or --model.")
        answers = self._answers(
            model if within is None else catalogue.model_with_cutoff(self.graph, within).name
        )
        if stay is not None:
            return self._as_table(answers.rank(str(stay), positive(top), coverage))
        return self._as_table(answers.rank_findings(listed(findings), text, positive(top), coverage))

    def explain(
        self,
        stay: str | int,
        code: str,
        *,
        versus: str | None = None,
        without: str | Sequence[str] = (),
        model: str | None = None,
    ) -> Table:
        """A baseline and each finding's contribution, which add up to the diagnosis's score, or its lead over `versus`."""
        return self._as_table(self._answers(model).explain(str(stay), code, versus, listed(without)))

    def similar(
        self, thing: str | int, *, kind: str | None = None, where: str | Sequence[str] = (), top: int = 10
    ) -> Table:
        """Other patients' stays like a stay, within a cohort; or concepts near a concept, of its own kind or of `kind`."""
        return self._as_table(self._answers(None).similar(str(thing), kind, listed(where), positive(top)))

    def treatments(self, stay: str | int, *, top: int = 5, model: str | None = None) -> Table:
        """The prescriptions and procedures that stays with these findings were given."""
        return self._as_table(self._answers(model).treatments(str(stay), positive(top)))

    def next_test(
        self, stay: str | int, *, candidates: int = 5, top: int = 5, model: str | None = None
    ) -> Table:
        """The tests not yet done that would best separate the leading `candidates`."""
        return self._as_table(self._answers(model).next_test(str(stay), candidates, positive(top)))

    def review(
        self, *stays: str | int, split: str | None = None, top: int = 20, model: str | None = None
    ) -> Table:
        """The `top` codes that are likely missing, and the `top` that nothing supports, with their evidence."""
        from heteromed.evaluation.review import review

        found = self._answers(model).model
        return self._as_table(
            review(self.graph, found, list(map(str, stays)), split and known_split(split), positive(top))
        )

    def predict(
        self,
        *ids: str | int,
        task: str = DIAGNOSIS_TASK,
        split: str | None = None,
        top: int = 10,
        model: str | None = None,
    ) -> Table:
        """`rank` for these stays, or the next visit of these patients; or else for all, of one split if one is named."""
        return self._as_table(self._predictions(ids, task, split, top, model))

    def query(
        self, name_or_cypher: str, parameters: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Table:
        """Run a catalogue query, or any Cypher that only reads."""
        return self._as_table(queries.run(self.graph, name_or_cypher, {**(parameters or {}), **more}))

    def queries(self) -> Table:
        return self._as_table(queries.listing())

    def _predictions(
        self, ids: Sequence[str | int], task: str, split: str | None, top: int, model: str | None
    ) -> Rows:
        if known_task(task) == NEXT_VISIT_TASK:
            from heteromed.next_visit.forecasts import predict
        else:
            from heteromed.evaluation.predict import predict

        found = catalogue.find_model(self.graph, model, task)
        found.warn_of_caveats()
        return predict(self.graph, found, list(map(str, ids)), split and known_split(split), positive(top))

    def _answers(self, model: str | None) -> Answers:
        return Answers(self.graph, catalogue.find_model(self.graph, model))
