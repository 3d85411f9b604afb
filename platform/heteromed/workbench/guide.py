"""Browser's guide and style, made from the catalogue and filled with examples from the loaded data."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from heteromed.private_files import check_writable, write_private
from heteromed.publishing.catalogue import all_models
from heteromed_cypher.catalogue import Query, literal, query_named, query_names
from heteromed_cypher.errors import InputError
from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import CANDIDATE_METAPATHS, DIAGNOSIS_TASK, KINDS, NEXT_VISIT_TASK, Metapath
from heteromed_cypher.statements import statement

# A query that is not named here comes last.
_SLIDES = {
    "Diagnoses": ("rank", "explain", "rank_findings"),
    "Beyond diagnoses": ("treatments", "next_test", "review"),
    "Neighbours": ("similar_concepts", "similar_stays", "picture"),
    "Codes and cohorts": ("find_concept", "describe", "cohort"),
    "The next visit": ("next_visit", "follows", "next_visit_mix"),
}
_COLOURS = (
    "#57C7E3", "#FFC454", "#8DCC93", "#D9C8AE", "#ECB5C9", "#C4B7E6", "#A5D8C8", "#E3D26F", "#F79767", "#C990C0",
    "#F16667", "#8FB4EA", "#B5C96A", "#E8A3A0", "#DDA7E8", "#A5ABB6", "#BFC7D5", "#CDB79E", "#9FD0D6",
)  # fmt: skip
_GREY = "#A5ABB6"
_CAPTIONS = {kind.label: "{name}" for kind in KINDS.values()} | {
    "Diagnosis": "{code} {name}", "Patient": "{id}", "Stay": "{id}", "Category": "{code} {name}", "Group": "{name}",
    "Model": "{name}", "Metapath": "{name}", "Load": "{dataset}", "Terminology": "{name}",
}  # fmt: skip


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


def style() -> str:
    """Browser lets the last rule that fits a node win, so the shared labels come first."""
    colours = dict(zip(_CAPTIONS, _COLOURS, strict=True))
    colours = {"Concept": _GREY, "TrainStay": colours["Stay"]} | colours
    captions = {"Concept": "{name}", "TrainStay": "{id}"} | _CAPTIONS
    node = {"border-color": "#5A6070", "text-color-internal": "#111111"}
    rules = {
        "node": {"diameter": "80px", "color": _GREY, "border-width": "1px", "font-size": "10px", **node},
        "relationship": {
            "color": "#7C8491", "shaft-width": "1px", "font-size": "8px", "padding": "3px",
            "text-color-external": "#000000", "text-color-internal": "#FFFFFF", "caption": "'<type>'",
        },
    }  # fmt: skip
    for label, caption in captions.items():
        rules[f"node.{label}"] = {"color": colours[label], **node, "caption": f"'{caption}'"}
    # Browser draws every relationship between the nodes that it shows, and metapaths would hide the rest.
    for name in CANDIDATE_METAPATHS:
        rules[f"relationship.{Metapath.named(name).link}"] = {
            "color": "#E9ECF0",
            "text-color-internal": "#111111",
            "caption": "' '",
        }
    return "".join(
        f"{selector} {{ {' '.join(f'{key}: {value};' for key, value in rule.items())} }}\n"
        for selector, rule in rules.items()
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
