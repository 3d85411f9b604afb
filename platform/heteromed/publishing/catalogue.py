"""The published models: list, activate and drop. Changes need the caller to be the sole writer."""

import logging
from dataclasses import dataclass
from typing import Any

from heteromed.models.settings import Settings
from heteromed_cypher.errors import InputError, NotFoundError, choices_hint
from heteromed_cypher.graph import Graph, Transaction
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS_TASK, MODEL_POINTERS, NEXT_VISIT_TASK, SIMULATED_DATASET
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

# Reports set these beside the models.
BASELINE_NAMES = (
    "popularity", "history", "ridge", "med2vec", "skip-gram", "unsupervised", "forest", "mimic",
    "commonest", "repeat", "markov", "logistic",
)  # fmt: skip
_PROPERTIES = {
    DIAGNOSIS_TASK: ("lead", "padded", "sketch", "row", "stays", "with", "shared"),
    NEXT_VISIT_TASK: ("next", "after", "current"),
}
_CARRIERS = {DIAGNOSIS_TASK: "Concept|Group|Stay", NEXT_VISIT_TASK: "Patient"}


def stored_names(number: int, task: str = DIAGNOSIS_TASK) -> dict[str, str]:
    """The properties and indexes of the model with this number."""
    names = {f"{name}_property": f"{name}_{number}" for name in _PROPERTIES[task]}
    if task == DIAGNOSIS_TASK:
        names |= {
            "property": f"vector_{number}",
            "diagnosis_index": f"heteromed_diagnoses_{number}",
            "stay_index": f"heteromed_stays_{number}",
        }
    return names


@dataclass(frozen=True)
class Model:
    name: str
    task: str
    number: int
    preset: str
    settings: Settings
    stays: int
    diagnoses: int | None
    validation_map: float | None
    validation_loss: float | None
    simulated: bool
    caveats: list[str]
    # Its data and settings, for people.
    facts: list[str]
    created: str
    active: bool
    stale: bool

    @property
    def names(self) -> dict[str, str]:
        return stored_names(self.number, self.task)

    @property
    def retraining(self) -> str:
        return _training_command(self.task)

    def warn_of_caveats(self) -> None:
        if self.simulated:
            log.warning(
                "Model %s was trained on simulated records. Its answers say nothing about real patients.",
                self.name,
            )
        for caveat in self.caveats:
            log.warning("Model %s %s", self.name, caveat)
        if self.stale:
            log.warning(
                "Model %s is stale: its stays have changed since. Run `%s`.", self.name, self.retraining
            )


def all_models(graph: Graph) -> list[Model]:
    pointers = list(MODEL_POINTERS.values())
    rows: list[dict[str, Any]] = graph.read(statement("models/list"), pointers=pointers).column("model")
    return [Model(settings=Settings.from_json(row.pop("settings")), **row) for row in rows]


def find_model(graph: Graph, name: str | None, task: str | None = DIAGNOSIS_TASK) -> Model:
    """The task's model with this name, or else its active one. Without a task, diagnosis comes first."""
    every = sorted(all_models(graph), key=lambda model: model.task)
    models = [model for model in every if task in (None, model.task)]
    for model in models:
        if model.name == name or (name is None and model.active):
            return model
    if other := next((model for model in every if model.name == name), None):
        raise InputError(f"Model {name} is for the task {other.task}, and this needs one for {task}.")
    if not models:
        what = f"{task} model" if every else "model"
        raise NotFoundError(f"There is no {what} yet. Train one with `{_training_command(task)}`.")
    if name is None:
        raise NotFoundError(f"No model is active. Run `heteromed models activate {models[-1].name}`.")
    raise NotFoundError(f"No model is named {name!r}. {choices_hint(name, [model.name for model in models])}")


def model_with_cutoff(graph: Graph, within: float) -> Model:
    """Probabilities hold only for the cut-off that a model was trained with."""
    fitting = [it for it in all_models(graph) if it.task == DIAGNOSIS_TASK and it.settings.within == within]
    if not fitting:
        raise NotFoundError(
            f"No model was trained on the first {within:g} hours. Run `heteromed train --within {within:g} --no-activate`."
        )
    return max(fitting, key=lambda model: (model.active, model.number))


def _training_command(task: str | None) -> str:
    return "heteromed train" + (f" --task {task}" if task == NEXT_VISIT_TASK else "")


def check_new_name(graph: Graph, name: str | None) -> None:
    if name is not None and (not name.strip() or name in BASELINE_NAMES or len(name) > 200):
        raise InputError(f"A model cannot be named {name[:200]!r}. Choose another --name.")
    if name in [model.name for model in all_models(graph)]:
        raise InputError(
            f"A model named {name!r} exists, and models are never overwritten. "
            "Choose another --name, or remove it with `heteromed models drop`."
        )


def listing(models: list[Model]) -> Rows:
    columns = "name task active stale preset target stays diagnoses validation_map@10 validation_loss"
    return Rows.of(
        [*columns.split(), "cohort", "within", "simulated", "created"],
        (
            vars(model)
            | {
                "target": model.settings.classes
                or model.settings.target + ", primary" * model.settings.primary,
                "validation_map@10": model.validation_map,
                "cohort": " and ".join(model.settings.where) or None,
                "within": model.settings.within,
            }
            for model in models
        ),
    )


def begin(graph: Graph, settings: Settings, name: str | None, stays: int) -> dict[str, Any]:
    """Take a number for a new model, and return the properties that every model has."""
    sweep(graph)
    number = graph.write(statement("models/begin"), task=settings.task).scalar()
    taken = {model.name for model in all_models(graph)}
    stem = settings.preset if settings.task == DIAGNOSIS_TASK else f"next-{settings.preset}"
    name = name or next(free for n in range(len(taken) + 1) if (free := f"{stem}-{number + n}") not in taken)
    log.info("Publishing %s.", name)
    datasets = graph.read(statement("training/datasets")).scalar()
    return stored_names(number, settings.task) | {
        "name": name,
        "task": settings.task,
        "number": number,
        "preset": settings.preset,
        "settings": settings.to_json(),
        "stays": stays,
        "simulated": SIMULATED_DATASET in datasets,
        "facts": [f"data: {', '.join(datasets)}", f"training stays: {stays}", *settings.facts()],
    }


def finish(graph: Graph, properties: dict[str, Any], activate: bool = True) -> None:
    """The Model node comes last, so that no query can meet half of a model."""
    # Neo4j updates its indexes at the very end of a commit. In the same one as the pointer, the node could not yet
    # be found by its name, and queries would have no answer meanwhile.
    graph.write(statement("models/create"), properties=properties)

    def work(transaction: Transaction) -> None:
        transaction.run(statement("models/delete_leftover"), number=properties["number"])
        if activate:
            _point_at(transaction, properties["name"], properties["task"])

    graph.transact(work)


def point_at(graph: Graph, name: str | None, task: str) -> None:
    graph.transact(lambda transaction: _point_at(transaction, name, task))


def _point_at(transaction: Transaction, name: str | None, task: str) -> None:
    transaction.run(statement("models/activate"), name=name, task=task, pointer=MODEL_POINTERS[task])


def drop(graph: Graph, model: Model) -> None:
    if model.active:
        point_at(graph, None, model.task)
    graph.write(statement("models/withdraw"), name=model.name)
    sweep(graph)


def sweep(graph: Graph) -> None:
    """Remove what dropped models and interrupted publications left."""
    for number, task in graph.read(statement("models/leftovers")).values:
        graph.write(statement("models/delete_unfinished"), number=number)
        names = stored_names(number, task)
        for index in (name for key, name in names.items() if key.endswith("index")):
            graph.write(statement("models/drop_index", index=index))
        nulls = dict.fromkeys(name for key, name in names.items() if key.endswith("property"))
        graph.write(statement("models/sweep", labels=_CARRIERS[task]), nulls=nulls)
        graph.write(statement("models/delete_leftover"), number=number)
