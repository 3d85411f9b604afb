"""The report's chapters, in order."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from heteromed.publishing.catalogue import Model
from heteromed.report import diagnosis, next_visit, origins, records
from heteromed.report.disclosure import FEWEST, Disclosure
from heteromed.report.parts import Section
from heteromed_cypher.errors import NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS_TASK, KINDS, SIMULATED_DATASET, TEST
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")


@dataclass(frozen=True)
class Options:
    split: str = TEST
    baselines: Sequence[str] = ()
    identifiable: bool = False
    ablate: Callable[[Model], Rows] | None = None


def render(graph: Graph, models: Sequence[Model], options: Options) -> str:
    """`models` has at most one model for each task."""
    disclosure = Disclosure(1 if options.identifiable else FEWEST)
    models = sorted(models, key=lambda model: model.task)
    chapters = {"Data": [records.summary(graph, disclosure)]}
    audited = next((model for model in models if model.task == DIAGNOSIS_TASK), None)
    # The audit is mostly the server's work, and the scores are mostly ours.
    with ThreadPoolExecutor() as pool:
        leaks = pool.submit(records.leaks, graph, audited, disclosure)
        for model in models:
            title = "Diagnoses" if model.task == DIAGNOSIS_TASK else "The next visit"
            chapters[f"{title}: {model.name}"] = list(_sections(graph, model, options, disclosure))
        chapters["Leakage"] = [leaks.result()]
    datasets = graph.read(statement("training/datasets")).scalar()
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html.j2").render(
        chapters=chapters,
        models=models,
        split=options.split,
        kinds=[kind.label for kind in KINDS.values()],
        disclosure=disclosure,
        simulated=SIMULATED_DATASET in datasets or any(model.simulated for model in models),
        today=date.today(),
        version=version("heteromed"),
    )


def _sections(graph: Graph, model: Model, options: Options, disclosure: Disclosure) -> Iterator[Section]:
    log.info("Reporting on %s.", model.name)
    try:
        if model.task == DIAGNOSIS_TASK:
            yield from diagnosis.sections(graph, model, options.split, options.baselines, disclosure)
        else:
            yield from next_visit.sections(graph, model, options.split, disclosure)
    except NotFoundError as error:
        log.warning("The report has no scores for %s. %s", model.name, error)
        yield Section("Scores", str(error), finding="There are no scores.")
    if options.ablate:
        yield origins.ablations(options.ablate, model)
    yield origins.training(graph, model)
    yield origins.provenance(model, disclosure)
