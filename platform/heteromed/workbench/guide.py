"""Browser's guide, made from the catalogue and filled with examples from the loaded data."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from heteromed.private_files import check_writable, write_private
from heteromed.publishing.catalogue import all_models
from heteromed.workbench.style import style
from heteromed_cypher.catalogue import Query, literal, query_named, query_names
from heteromed_cypher.errors import InputError
from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import DIAGNOSIS_TASK, NEXT_VISIT_TASK
from heteromed_cypher.statements import statement

# A query that is not named here comes last.
_SLIDES = {
    "Diagnoses": ("rank", "explain", "rank_findings"),
    "Beyond diagnoses": ("treatments", "next_test", "review"),
    "Neighbours": ("similar_concepts", "similar_stays", "picture"),
    "Codes and cohorts": ("find_concept", "describe", "cohort"),
    "The next visit": ("next_visit", "follows", "next_visit_mix"),
}


def examples(graph: Graph) -> dict[str, Any]:
    """Values from the data for the catalogue's parameters."""
    rows = graph.read(statement("status/examples")).dicts()
    return {name: value for row in rows for name, value in row.items() if value}


def filled(query: Query, found: dict[str, Any]) -> dict[str, Any]:
    return {name: found.get(name, value) for name, value in query.example.items()}


def guide(graph: Graph) -> str:
    found, active = examples(graph), {model.task: model for model in all_models(graph) if model.active}
    listed = [name for names in _SLIDES.values() for name in names]
    slides = _SLIDES | {"The database": tuple(name for name in query_names() if name not in listed)}
    queries = {
        title: [it for it in map(query_named, names) if it.task in (None, *active)]
        for title, names in slides.items()
    }
    remarks = ["The records are simulated."] * any(model.simulated for model in active.values())
    remarks += [
        f"For {what}, run `heteromed train{option}`, and then `heteromed server browser` again."
        for task, what, option in (
            (DIAGNOSIS_TASK, "rankings", ""),
            (NEXT_VISIT_TASK, "next visits", " --task next-visit"),
        )
        if task not in active
    ]
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("guide.html.j2").render(
        slides={
            title: [(it, filled(it, found)) for it in of_slide]
            for title, of_slide in queries.items()
            if of_slide
        },
        remarks=remarks,
        literal=literal,
    )


def export_workbench(graph: Graph, folder: Path, force: bool) -> dict[Path, str]:
    """The guide, the style and the queries, for a server that we do not manage."""
    files = {folder / "guide.html": guide(graph), folder / "style.grass": style()}
    files |= {folder / f"{name}.cypher": query_named(name).text for name in query_names()}
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from error
    for path in files:
        check_writable(path, force)
    for path, text in files.items():
        write_private(path, text)
    return files
