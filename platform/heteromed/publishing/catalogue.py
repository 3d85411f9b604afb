"""The published models: list, activate and drop. Changes need the caller to be the sole writer."""

import logging
from dataclasses import dataclass
from typing import Any

from heteromed.models.settings import Settings
from heteromed_cypher.errors import InputError, NotFoundError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

BASELINE = "popularity"


def stored_names(number: int) -> dict[str, str]:
    """The properties and indexes of the model with this number."""
    return {
        "property": f"vector_{number}",
        "lead_property": f"lead_{number}",
        "padded_property": f"padded_{number}",
        "sketch_property": f"sketch_{number}",
        "diagnosis_index": f"heteromed_diagnoses_{number}",
        "stay_index": f"heteromed_stays_{number}",
    }


@dataclass(frozen=True)
class Model:
    name: str
    task: str
    number: int
    preset: str
    settings: Settings
    stays: int
    diagnoses: int
    validation_map: float | None
    simulated: bool
    # The ids of the commonest training diagnoses: the popularity baseline.
    commonest: list[str]
    created: str
    active: bool
    stale: bool

    @property
    def names(self) -> dict[str, str]:
        return stored_names(self.number)

    def warn_of_caveats(self) -> None:
        if self.simulated:
            log.warning(
                "Model %s was trained on simulated records. Its answers say nothing about real patients.",
                self.name,
            )
        if self.stale:
            log.warning("Model %s is stale: its stays have changed since. Run `heteromed train`.", self.name)


def all_models(graph: Graph) -> list[Model]:
    rows: list[dict[str, Any]] = graph.read(statement("models/list")).column("model")
    return [Model(settings=Settings.from_json(row.pop("settings")), **row) for row in rows]


def find_model(graph: Graph, name: str | None) -> Model:
    """The model with this name, or else the active one."""
    models = all_models(graph)
    for model in models:
        if model.name == name or (name is None and model.active):
            return model
    if not models:
        raise NotFoundError("There is no model yet. Train one with `heteromed train`.")
    if name is None:
        raise NotFoundError(f"No model is active. Run `heteromed models activate {models[-1].name}`.")
    raise NotFoundError(f"No model is named {name!r}. {choices_hint(name, [model.name for model in models])}")


def check_new_name(graph: Graph, name: str | None) -> None:
    if name is not None and (not name.strip() or name.startswith(BASELINE) or len(name) > 200):
        raise InputError(f"A model cannot be named {name[:200]!r}. Choose another --name.")
    if name in [model.name for model in all_models(graph)]:
        raise InputError(
            f"A model named {name!r} exists, and models are never overwritten. "
            "Choose another --name, or remove it with `heteromed models drop`."
        )


def listing(models: list[Model]) -> Rows:
    columns = (
        "name",
        "active",
        "stale",
        "preset",
        "stays",
        "diagnoses",
        "validation_map@10",
        "cohort",
        "within",
        "simulated",
        "created",
    )
    return Rows.of(
        columns,
        (
            vars(model)
            | {
                "validation_map@10": model.validation_map,
                "cohort": " and ".join(model.settings.where) or None,
                "within": model.settings.within,
            }
            for model in models
        ),
    )


def point_at(graph: Graph, name: str | None) -> None:
    graph.write(statement("models/activate"), name=name)


def drop(graph: Graph, model: Model) -> None:
    if model.active:
        point_at(graph, None)
    graph.write(statement("models/withdraw"), name=model.name)
    sweep(graph)


def sweep(graph: Graph) -> None:
    """Remove what dropped models and interrupted publications left."""
    for (number,) in graph.read(statement("models/leftovers")).values:
        names = stored_names(number)
        for index in (names["diagnosis_index"], names["stay_index"]):
            graph.write(statement("models/drop_index", index=index))
        graph.write(statement("models/sweep", names=names))
        graph.write(statement("models/swept"), number=number)
