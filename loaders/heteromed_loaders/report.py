"""What a load put in, what it left out, and why."""

from dataclasses import dataclass

import polars as pl

from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import KINDS, SIMULATED_DATASET, SPLITS, UNUSED
from heteromed_loaders.splits import split_of_new_stay
from heteromed_loaders.writer import Plan

_SAMPLES_OF_EACH_KIND = 2


@dataclass(frozen=True)
class LoadReport:
    """`counts` has a row for each fact, in the sections `loaded`, `change`, `split` and `left out`."""

    dataset: str
    counts: Rows
    samples: Rows
    unused_columns: dict[str, list[str]]
    notes: list[str]

    def account(self) -> dict[str, list[object]]:
        """Counts and remarks as parallel lists, which a Load node can hold."""
        rows = [*self.counts.values, *(("remark", "", 0, note) for note in self.notes)]
        return {f"{name}s": [row[n] for row in rows] for n, name in enumerate(self.counts.columns)}


def report_on(plan: Plan, split: str | None) -> LoadReport:
    reduced, tally = plan.reduced, plan.tally
    rows: list[tuple[str, str, int, str]] = [
        ("loaded", name, tally[name], "") for name in ("patients", "stays")
    ]
    concepts = dict(reduced.concepts["kind"].value_counts().rows())
    for kind in (kind for kind in KINDS if kind in reduced.kinds):
        detail = (
            f"links to {concepts.get(kind, 0):,} concepts, from {reduced.rows_by_kind.get(kind, 0):,} records"
        )
        rows.append(("loaded", kind, tally[kind], detail))
    rows += [
        ("change", state, tally[state], "stays") for state in ("new", "updated", "unchanged") if tally[state]
    ]
    splits = {name: tally[name] for name in SPLITS if tally[name]}
    why = {UNUSED: "stays, whose patients are already in another split"}
    rows += [("split", name, splits[name], why.get(name, "stays")) for name in SPLITS if name in splits]
    rows += [
        ("left out", kind, count, f"{file}: {reason}")
        for (file, kind, reason), count in sorted(reduced.left_out.items())
    ]
    return LoadReport(
        dataset=plan.dataset,
        counts=Rows(["section", "item", "count", "detail"], rows),
        samples=_samples(plan),
        unused_columns={file: columns for file, columns in reduced.unused_columns.items() if columns},
        notes=[*reduced.notes, *_remarks(plan, splits, split)],
    )


def _remarks(plan: Plan, splits: dict[str, int], request: str | None) -> list[str]:
    notes = []
    if plan.dataset == SIMULATED_DATASET:
        notes.append("These records are simulated.")
    if elsewhere := sum(count for name, count in splits.items() if split_of_new_stay(name, request) != name):
        notes.append(
            f"{elsewhere:,} stays keep the split of their first load, in spite of --split {request}."
        )
    return notes


def _samples(plan: Plan) -> Rows:
    links = plan.first_links.sort("kind", "id", "concept").filter(pl.col("id") == pl.first("id").over("kind"))
    links = links.group_by("kind", maintain_order=True).head(_SAMPLES_OF_EACH_KIND)
    samples = pl.concat(
        [
            links.select(stay="id", patient="patient"),
            plan.reduced.concepts.select("kind", "system", "code", "name")[links["concept"]],
            links.select("hour", "value", "priority"),
        ],
        how="horizontal",
    )
    return Rows(samples.columns, samples.rows())
