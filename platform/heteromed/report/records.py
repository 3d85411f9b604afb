"""Sections on the records themselves: what the graph holds, who is in a cohort, and whether anything leaks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from heteromed.evaluation.audit import LEAK, WARNING, audit
from heteromed.publishing.catalogue import Model
from heteromed.report.disclosure import POOL, WITHHELD, Disclosure
from heteromed.report.parts import Section, Table
from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import KINDS
from heteromed_cypher.statements import statement

UNKNOWN = "unknown"
_MOST_LOADS = 20


def summary(graph: Graph, disclosure: Disclosure) -> Section:
    counts, rough = graph.read(statement("status/kinds")).dicts()[0], disclosure.rough
    kinds = [
        (kind.label, kind.role, rough(counts[f"{name}_concepts"]), rough(counts[f"{name}_links"]))
        for name, kind in KINDS.items()
        if counts[f"{name}_links"]
    ]
    text = f"The graph holds {rough(counts['stays'])} stays of {rough(counts['patients'])} patients."
    if not disclosure.identifiable:
        text += " Counts in this section are rounded to tens."
    text += " `heteromed query loads` tells why records were left out."
    return Section(
        "Records",
        text,
        [
            Table(["kind", "role", "concepts", "links to stays"], kinds, words=(0, 1)),
            _loads(graph, disclosure),
        ],
    )


def _loads(graph: Graph, disclosure: Disclosure) -> Table:
    """A data set is named after its file unless told otherwise, and a file may be named after a patient."""
    loads = graph.read(statement("status/loads")).dicts()
    names = ["data set", "files"] * disclosure.identifiable
    rows = [
        (
            (load["finished"] or "unfinished").replace("T", " "),
            load["source"],
            *[load["dataset"], ", ".join(load["files"][:3]) + ", …" * (len(load["files"]) > 3)][: len(names)],
            disclosure.rough(load["stays"] or 0),
            disclosure.rough(load["left_out"]),
        )
        for load in loads[:_MOST_LOADS]
    ]
    caption = "Loads." if len(loads) <= _MOST_LOADS else f"The last {_MOST_LOADS} loads."
    return Table(
        ["finished", "format", *names, "stays", "records left out"], rows, caption, range(2 + len(names))
    )


def traits(graph: Graph, stays: Sequence[int]) -> dict[str, list[Any]]:
    """Each stay's sex, age group, ethnicity, setting and years of age."""
    rows = graph.read(statement("report/traits"), stays=stays)
    return dict(zip(rows.columns, rows.values[0], strict=True))


def cohort_table(
    splits: Mapping[str, Mapping[str, Sequence[Any]]],
    shown: Sequence[str],
    counted: str,
    disclosure: Disclosure,
) -> Table:
    """`splits` has the `traits` of each split's stays. Only columns have totals, so each is guarded by itself."""
    sizes = {split: len(it[shown[0]]) for split, it in splits.items()}
    rows = [(counted, "", *map(disclosure.count, sizes.values()))]
    for trait in shown:
        counts = {split: Counter(it[trait]) for split, it in splits.items()}
        if set().union(*counts.values()) != {UNKNOWN}:
            found = _trait_rows(
                [disclosure.pooled(dict(sorted(it.items()))) for it in counts.values()], list(sizes.values())
            )
            rows += [(trait * (n == 0), *row) for n, row in enumerate(found)]
    pooled = any(WITHHELD in row for row in rows)
    return Table(
        ["", "", *splits], rows, f"{WITHHELD} None, or counted among the smaller groups." * pooled, (0, 1)
    )


def _trait_rows(columns: Sequence[Mapping[str, int]], sizes: Sequence[int]) -> Iterator[tuple[str, ...]]:
    def cell(column: Mapping[str, int], size: int, level: str) -> str:
        if level in column:
            return f"{column[level]:,} ({column[level] / size:.1%})"
        return "0" if POOL not in column and sum(column.values()) == size else WITHHELD

    for level in sorted(set().union(*columns), key=lambda level: (level == POOL, level == UNKNOWN, level)):
        yield level, *(cell(column, size, level) for column, size in zip(columns, sizes, strict=True))


def leaks(graph: Graph, model: Model | None, disclosure: Disclosure) -> Section:
    checks = audit(graph, model, None).dicts()
    columns = ["check", "result", "count", "detail", *["example"] * disclosure.identifiable]
    rows = [
        [disclosure.count(check[key]) if key == "count" else check[key] or "" for key in columns]
        for check in checks
    ]
    named = {
        result: "; ".join(it["check"] for it in checks if it["result"] == result)
        for result in (LEAK, WARNING)
    }
    if named[LEAK]:
        finding = f"The audit found a leak, so these figures cannot be trusted: {named[LEAK]}."
    else:
        finding = "The audit found no leak" + (
            f", but warns of: {named[WARNING]}." if named[WARNING] else "."
        )
    return Section(
        "Audit",
        "The ways in which an answer can reach a model or its evaluation. `heteromed audit` gives examples.",
        [Table(columns, rows, words=(0, 1, 3, 4))],
        finding,
    )
