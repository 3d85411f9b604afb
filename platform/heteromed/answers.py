"""Questions about one stay or concept. Each runs a catalogue query, and explains an empty answer."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from heteromed import metapaths
from heteromed.cohort import cohort_tests, refuse_unknown_properties
from heteromed.lookup import Found, Symptoms, described, find_concept
from heteromed.publishing.catalogue import Model
from heteromed_cypher.catalogue import query_named
from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS, KINDS, kind_named
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")


class Answers:
    def __init__(self, graph: Graph, model: Model) -> None:
        self.graph, self.model = graph, model
        model.warn_of_caveats()

    def rank(self, stay: str, top: int, coverage: float | None) -> Rows:
        rows = self._ranking(lambda top: self._about(stay, "rank", top=top), top, coverage)
        where = self.model.settings.where
        if (
            where
            and not self.graph.read(
                statement("training/in_cohort"), stay=stay, tests=cohort_tests(where)
            ).scalar()
        ):
            log.warning("Stay %s is outside the model's cohort (%s).", stay, " and ".join(where))
        return rows

    def rank_findings(self, names: Sequence[str], text: str | None, top: int, coverage: float | None) -> Rows:
        symptoms = Symptoms(self.graph, self.model)
        found, problems = symptoms.within(text) if text is not None else ([], [])
        for name in names:
            try:
                found.append(self._concept(name, self.model.settings.inputs, "finding"))
            except NotFoundError as error:
                if meant := symptoms.worded(name):
                    found.append(meant)
                else:
                    problems.append(str(error))
        if not found:
            raise NotFoundError(
                "\n".join([*problems, "No finding is left to rank from. Name one with --finding."])
            )
        for problem in problems:
            log.warning("Left out: %s", problem)
        # What a text was taken to mean is part of the answer.
        (log.info if text is None else log.warning)(
            "Ranking from: %s.", "; ".join(dict.fromkeys(map(described, found)))
        )
        ids = [concept["id"] for concept in found]
        return self._ranking(lambda top: self._run("rank_findings", findings=ids, top=top), top, coverage)

    def explain(self, stay: str, code: str, versus: str | None, without: Sequence[str]) -> Rows:
        diagnosis = self._concept(code, [DIAGNOSIS.name], "diagnosis")["id"]
        other = versus and self._concept(versus, [DIAGNOSIS.name], "diagnosis")["id"]
        rows = self._about(stay, "explain", diagnosis=diagnosis, versus=other, without=[])
        what, total = f"lead over {versus}" if versus else "score", sum(rows.column("contribution"))
        if without:
            dropped = [self._finding_among(rows, name, stay) for name in without]
            rows = self._run("explain", stay=stay, diagnosis=diagnosis, versus=other, without=dropped)
            if not rows.values:
                raise InputError(f"No finding of stay {stay!r} would be left. Name fewer with --without.")
            after = sum(rows.column("contribution"))
            log.warning("Without %s, the %s goes from %.3f to %.3f.", "; ".join(without), what, total, after)
        else:
            log.info("The terms add up to the %s, %.3f.", what, total)
        return rows if versus else Rows.of(rows.columns[:-1], rows.dicts())

    def treatments(self, stay: str, top: int) -> Rows:
        rows = self._run("treatments", stay=stay, top=top)
        if not rows.values:
            self._about(stay, "rank", top=1)
            raise NotFoundError(f"Model {self.model.name} was trained without prescriptions and procedures.")
        return rows

    def next_test(self, stay: str, candidates: int, top: int) -> Rows:
        if candidates < 2:
            raise InputError("--candidates must be 2 or more.")
        rows = self._run("next_test", stay=stay, candidates=candidates, top=top)
        if not rows.values:
            self._about(stay, "rank", top=1)
            if "lab-diag" not in metapaths.built(self.graph):
                raise NotFoundError(
                    "This needs lab events, and their metapath: `heteromed metapaths build lab-diag`."
                )
            log.warning("Every test that training stays with these diagnoses had has been done.")
        return rows

    def similar(self, thing: str, kind: str | None, where: Sequence[str], top: int) -> Rows:
        wants_stays = kind is not None and kind.lower() in ("stay", "stays")
        if wants_stays or (kind is None and self._has_stay(thing)):
            rows = self._run("similar_stays", stay=thing, where=cohort_tests(where), top=top)
            if not rows.values:
                self._about(thing, "rank", top=1)
                refuse_unknown_properties(self.graph, where)
                log.warning("No other patient has a stay with known findings in this cohort.")
            return rows
        concept = self._concept(thing, list(KINDS), "concept" if kind else "stay or concept")
        if where:
            raise InputError(f"--where chooses among stays, but {thing!r} is a concept.")
        log.info("Nearest to %s.", described(concept))
        wanted = kind_named(kind).name if kind else concept["kind"]
        rows = self._run("similar_concepts", concept=concept["id"], kind=wanted, top=top)
        if not rows.values:
            raise NotFoundError(
                f"Model {self.model.name} has no other concept of kind {wanted}. Try another --kind."
            )
        return rows

    def _ranking(self, ranked: Callable[[int], Rows], top: int, coverage: float | None) -> Rows:
        """The `top` diagnoses, or the conformal set that covers this share of a stay's codes on average."""
        if coverage is None:
            return ranked(top)
        thresholds = self.graph.read(statement("models/thresholds"), name=self.model.name).scalar()
        percent = round(coverage * 100) if 0 < coverage < 1 else 0
        if not 0 < percent < len(thresholds):
            raise InputError(
                f"--coverage must be a share between 0.01 and {max(len(thresholds) - 1, 0) / 100}, "
                f"which is all that the validation stays of model {self.model.name} can vouch for."
            )
        rows = ranked(top := 100)
        while len(rows.values) == top and rows.column("probability")[-1] >= thresholds[percent]:
            rows = ranked(top := top * 5)
        return Rows.of(
            rows.columns, (row for row in rows.dicts() if row["probability"] >= thresholds[percent])
        )

    def _finding_among(self, terms: Rows, name: str, stay: str) -> str:
        finding = self._concept(name, self.model.settings.inputs, "finding")
        if (finding["kind"], finding["code"]) not in [tuple(row[:2]) for row in terms.values]:
            raise NotFoundError(
                f"Stay {stay!r} does not have {described(finding)}. See `heteromed explain` for its findings."
            )
        return finding["id"]

    def _concept(self, text: str, kinds: Sequence[str], what: str) -> Found:
        return find_concept(self.graph, self.model, text, kinds, what)

    def _run(self, query: str, /, **parameters: Any) -> Rows:
        return self.graph.read(query_named(query).text_for_named_model, parameters, model=self.model.name)

    def _has_stay(self, stay: str) -> bool:
        return bool(self.graph.read(statement("status/has_stay"), stay=stay).scalar())

    def _about(self, stay: str, query: str, /, **parameters: Any) -> Rows:
        rows = self._run(query, stay=stay, **parameters)
        if rows.values:
            return rows
        if not self._has_stay(stay):
            raise NotFoundError(
                f"There is no stay {stay!r}. Use the id from your file, with any --prefix of its load."
            )
        within = self.model.settings.within
        by_then = "" if within is None else f" by hour {within:g}"
        raise NotFoundError(
            f"Stay {stay!r} has no finding{by_then} that model {self.model.name} knows. Load its findings, or train again."
        )
