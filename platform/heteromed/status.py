"""What the graph holds, what is stale, and what to do next."""

from collections.abc import Iterator
from pathlib import PurePath

from heteromed import metapaths
from heteromed.publishing.catalogue import Model, all_models
from heteromed_cypher.errors import NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS, KINDS, NEXT_VISIT_TASK, SIMULATED_DATASET, SPLITS, TEST, TRAIN
from heteromed_cypher.statements import statement

_Row = tuple[str, str, int | None, str]
_LAST_LOADS = 5


def status(graph: Graph) -> Rows:
    counts = graph.read(statement("status/kinds")).dicts()[0]
    splits = {row[0]: row[1] for row in graph.read(statement("status/splits")).values}
    loads = graph.read(statement("status/loads")).dicts()
    models = all_models(graph)
    rows: list[_Row] = [
        ("graph", "patients", counts["patients"], ""),
        ("graph", "stays", counts["stays"], ""),
    ]
    rows += [
        ("graph", kind, counts[f"{kind}_links"], f"links to {counts[f'{kind}_concepts']:,} concepts")
        for kind in KINDS
        if counts[f"{kind}_concepts"]
    ]
    rows += [("split", split, splits[split], "stays") for split in SPLITS if split in splits]
    rows += [_load_row(**load) for n, load in enumerate(loads) if n < _LAST_LOADS or not load["finished"]]
    rows += [
        ("metapath", name, it["pairs"], f"pairs; {it['state']}")
        for name, it in metapaths.built(graph).items()
    ]
    rows += [("model", it.name, it.stays, "; ".join(_model_facts(it))) for it in models]

    active = min((model for model in models if model.active), key=lambda model: model.task, default=None)
    if not counts["stays"]:
        step = "Load records with `heteromed load`, or try `heteromed demo`."
    elif not all(load["finished"] for load in loads):
        step = "A load is running or was interrupted. If it has stopped, run it again."
    elif not counts[f"{DIAGNOSIS.name}_links"]:
        step = "Load diagnoses, which training needs."
    elif models and not active:
        step = f"Run `heteromed models activate {models[-1].name}`."
    elif not active or active.stale:
        step = f"Run `{active.retraining if active else 'heteromed train'}`."
    elif active.task == NEXT_VISIT_TASK:
        step = "Try `heteromed predict --task next-visit` or `heteromed evaluate`."
    else:
        stay = graph.read(statement("status/example_stay"), split=TEST if TEST in splits else TRAIN).scalar()
        step = f"Try `heteromed rank {stay}` or `heteromed evaluate`."
    return Rows(["section", "item", "count", "detail"], [*rows, ("next", "step", None, step)])


def require_stays(graph: Graph) -> None:
    if not graph.read(statement("load/any_patients")).scalar():
        raise NotFoundError(
            "The graph has no stays. Load some with `heteromed load`, or try `heteromed demo`."
        )


def _load_row(
    dataset: str, source: str, files: list[str], stays: int, left_out: int, finished: str | None
) -> _Row:
    names = ", ".join(PurePath(file).name for file in files[:3]) + (", ..." if len(files) > 3 else "")
    simulated = "simulated " if dataset == SIMULATED_DATASET else ""
    return (
        "load",
        dataset,
        stays,
        f"{simulated}stays from {names} ({source}); {left_out:,} records left out; {finished or 'unfinished'}",
    )


def _model_facts(model: Model) -> Iterator[str]:
    yield "training stays"
    yield f"{model.task}, preset {model.preset}"
    yield from (flag for flag in ("active", "stale", "simulated") if getattr(model, flag))
