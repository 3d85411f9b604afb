"""Vectors, cohorts and predictions as files, with codes and names attached."""

import csv
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from heteromed import queries
from heteromed.cohort import PROPERTY_SPELLINGS, cohort_tests, refuse_unknown_properties
from heteromed.private_files import check_writable, private_file, write_private
from heteromed.publishing.catalogue import Model
from heteromed.spreadsheets import csv_cell
from heteromed_cypher.errors import InputError, NotFoundError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import kind_named
from heteromed_cypher.statements import statement

_SUFFIXES = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".vec": "word2vec",
    ".txt": "word2vec",
    ".tsv": "projector",
}
_FOR_VECTORS = ("word2vec", "projector")
_FACTS = 6


def vector_rows(graph: Graph, model: Model, kinds: Sequence[str]) -> Rows:
    names, wanted = model.names, [kind_named(kind).name for kind in kinds]
    rows = graph.read(
        statement("export/vectors"), property=names["property"], stays=names["stays_property"], kinds=wanted
    )
    if not rows.values:
        raise NotFoundError(
            f"Model {model.name} has no vectors of kind {', '.join(wanted)}. Try another --kind."
        )
    columns = [*rows.columns[:_FACTS], *(f"v{n}" for n in range(len(rows.values[0][-1])))]
    return Rows(columns, [(*row[:_FACTS], *row[-1]) for row in rows.values])


def cohort_rows(graph: Graph, concept: str | None, where: Sequence[str], split: str | None) -> Rows:
    ids = (
        None
        if concept is None
        else queries.run(graph, "cohort", {"concept": concept, "top": 2**31 - 2}).column("stay")
    )
    if ids == []:
        raise NotFoundError(
            f"No stay has {concept!r}. Look it up with `heteromed query find_concept --param text=WORD`."
        )
    keys = [
        key
        for key in graph.read(statement("training/stay_properties")).column("key")
        if key not in ("id", *PROPERTY_SPELLINGS)
    ]
    found = graph.read(
        statement("export/stays"), ids=ids, split=split, tests=cohort_tests(where), keys=keys
    ).values
    if not found:
        refuse_unknown_properties(graph, where)
        raise NotFoundError("No stay is in this cohort. Widen it.")
    rows = [
        (*first, *map(queries.plain, values), *("; ".join(it[n] for it in diagnoses) for n in (0, 1)))
        for *first, values, diagnoses in found
    ]
    return Rows(["stay", "patient", "sex", "ethnicity", *keys, "diagnosis_codes", "diagnosis_names"], rows)


def export(what: str, rows_of: Callable[[], Rows], path: Path, format: str | None, force: bool) -> Rows:
    """Returns each file with its number of rows."""
    format = format or _SUFFIXES.get(path.suffix.lower())
    allowed = [name for name in _WRITERS if what == "vectors" or name not in _FOR_VECTORS]
    if format is None or format not in allowed:
        raise InputError(
            f"Cannot write {what} as {format or path.name!r}. Give --format. {choices_hint(format or '', allowed)}"
        )
    paths = [path, *[_metadata_path(path)] * (format == "projector")]
    for each in paths:
        check_writable(each, force)
    _WRITERS[format](rows := rows_of(), path)
    return Rows(["file", "rows"], [(str(each), len(rows.values)) for each in paths])


def _write_csv(rows: Rows, path: Path) -> None:
    with private_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(csv_cell, row) for row in [rows.columns, *rows.values])


def _write_parquet(rows: Rows, path: Path) -> None:
    import polars as pl

    columns = [pl.Series(name, rows.column(name), strict=False) for name in rows.columns]
    with private_file(path) as partial, partial.open("wb") as file:
        pl.DataFrame(columns).write_parquet(file)


def _write_word2vec(rows: Rows, path: Path) -> None:
    """The format has one word for each vector, with no blanks: here the id and the name."""
    words = (re.sub(r"\s", "_", f"{row[0]}|{row[4]}") for row in rows.values)
    lines = (f"{word} {_numbers(row, ' ')}\n" for word, row in zip(words, rows.values, strict=True))
    write_private(path, f"{len(rows.values)} {len(rows.columns) - _FACTS}\n" + "".join(lines))


def _write_projector(rows: Rows, path: Path) -> None:
    write_private(path, "".join(_numbers(row, "\t") + "\n" for row in rows.values))
    # The projector labels points by the first column, and knows no quoting.
    facts = (
        [re.sub(r"\s", " ", str(csv_cell(cell))) for cell in (row[4], *row[:4], row[5])]
        for row in [rows.columns, *rows.values]
    )
    write_private(_metadata_path(path), "".join("\t".join(line) + "\n" for line in facts))


def _numbers(row: Sequence[float], separator: str) -> str:
    return separator.join(f"{number:.7g}" for number in row[_FACTS:])


def _metadata_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}.metadata.tsv")


_WRITERS = {
    "csv": _write_csv,
    "parquet": _write_parquet,
    "word2vec": _write_word2vec,
    "projector": _write_projector,
}
