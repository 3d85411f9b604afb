"""The tables of `evaluate`, for diagnosis models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from heteromed.evaluation import extras, ranking, reliability
from heteromed.evaluation.baselines import BASELINES, CHEAP, FOR_GROUPS
from heteromed.evaluation.study import Entrant, Study
from heteromed.publishing.catalogue import Model
from heteromed_cypher.errors import InputError, NotFoundError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Row, Rows


@dataclass(frozen=True)
class Comparison:
    """Models that share a cohort and a target, and so their stays and baselines."""

    study: Study
    models: Sequence[Model]
    lead: Model
    asked_for: Sequence[str]

    @classmethod
    def of(cls, graph: Graph, models: Sequence[Model], split: str, baselines: Sequence[str]) -> Comparison:
        for name in baselines:
            if name not in (*BASELINES, "all"):
                raise InputError(f"Unknown baseline {name!r}. {choices_hint(name, [*BASELINES, 'all'])}")
        lead = max(models, key=lambda model: (model.active, model.number))
        return cls(Study(graph, lead.settings, split), models, lead, baselines)

    def summary(self) -> list[Row]:
        return ranking.summary_rows(self.study, self._entrants(), self.lead.name)

    def differences(self) -> list[Row]:
        entrants = self._entrants()
        return ranking.difference_rows(self.study, entrants[: len(self.models)], entrants[len(self.models) :])

    def breakdown(self, by: str, fewest: int = 1) -> list[Row]:
        return ranking.breakdown_rows(self.study, self._entrants(), self.lead.name, by, fewest)

    def cohorts(self) -> list[Row]:
        from heteromed.evaluation.cohorts import cohort_rows

        asked = (
            FOR_GROUPS if "all" in self.asked_for else [name for name in self.asked_for if name in FOR_GROUPS]
        )
        return cohort_rows(self.study, self.models, ["ridge", *dict.fromkeys(asked)])

    def calibration(self) -> list[Row]:
        return self._for_each(reliability.calibration_rows)

    def coverage(self) -> list[Row]:
        return self._for_each(reliability.coverage_rows)

    def treatments(self) -> list[Row]:
        return self._for_each(extras.treatment_rows)

    def review(self) -> list[Row]:
        return self._for_each(extras.review_rows)

    def _for_each(self, rows_of: Callable[[Study, Model], list[Row]]) -> list[Row]:
        return [row for model in self.models for row in rows_of(self.study, model)]

    def _entrants(self) -> list[Entrant]:
        asked = BASELINES if "all" in self.asked_for else self.asked_for
        return self.study.entrants(
            self.models, [it for it in dict.fromkeys([*CHEAP, *asked]) if it not in FOR_GROUPS]
        )


TABLES = ("summary", "differences", "cohorts", "calibration", "coverage", "treatments", "review")


def evaluate(
    graph: Graph, models: Sequence[Model], split: str, table: str, by: Sequence[str], baselines: Sequence[str]
) -> Rows:
    if table not in TABLES:
        raise InputError(f"Unknown table {table!r}. {choices_hint(table, TABLES)}")
    if table != "cohorts" and (misplaced := set(baselines) & set(FOR_GROUPS)):
        raise InputError(f"The baseline {min(misplaced)} is for disease groups. Add --cohorts.")
    if by and table != "summary":
        raise InputError(f"--by breaks the summary down, and cannot go with --{table}.")
    alike: dict[str, list[Model]] = {}
    for model in models:
        alike.setdefault(_scope(model), []).append(model)
    rows: list[Row] = []
    for scope, of_scope in alike.items():
        comparison = Comparison.of(graph, of_scope, split, baselines)
        found = (
            [row for name in by for row in comparison.breakdown(name)] if by else getattr(comparison, table)()
        )
        named = {name: f"{name} ({scope})" for name in BASELINES if scope}
        rows += [row | {"model": named.get(row["model"], row["model"])} for row in found]
    if not rows:
        raise NotFoundError(f"The {split} stays hold nothing for --{table} to measure.")
    return Rows.of(list(rows[0]), rows)


def _scope(model: Model) -> str:
    it = model.settings
    special = (
        [it.target] * (it.target != "codes")
        + ["primary"] * it.primary
        + ["no symptom codes"] * (not it.symptom_codes)
    )
    return " and ".join([*it.where, *special])
