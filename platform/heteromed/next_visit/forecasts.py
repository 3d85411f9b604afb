"""Next-visit models in the graph, with each patient's probabilities."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from heteromed.models.settings import Settings
from heteromed.next_visit.classes import ClassMap
from heteromed.next_visit.codebook import Codebook, Concepts
from heteromed.next_visit.histories import Histories, pull_histories, visit_data
from heteromed.progress import progress
from heteromed.publishing import catalogue
from heteromed.publishing.vectors import model_properties
from heteromed.sampling.links import Read
from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import CHAPTERS
from heteromed_cypher.statements import statement
from heteromed_cypher.writing import sole_writer
from heteromed_loaders.terminology.codes import ICD9, ICD10

if TYPE_CHECKING:
    import torch

    from heteromed.training.next_visit import Forecaster

log = logging.getLogger("heteromed")

COLUMNS = ("patient", "rank", "code", "name", "probability")
_PATIENTS_IN_A_TRANSACTION = 5000


@dataclass(frozen=True)
class NextVisitModel:
    settings: Settings
    codebook: Codebook
    forecaster: Forecaster

    @classmethod
    def read(cls, graph: Graph, model: catalogue.Model) -> NextVisitModel:
        from heteromed.training.next_visit import Forecaster

        stored = model_properties(graph, model.name)
        concepts = Concepts(
            graph.read, model.settings, ClassMap(stored["classes"], json.loads(stored["class_prefixes"]))
        )
        codebook = Codebook(concepts, stored["words"], stored["tokens"], stored["class_codes"])
        forecaster = Forecaster.from_bytes(
            bytes(stored["weights"]), codebook.tokens_of.shape[1], model.settings
        )
        return cls(model.settings, codebook, forecaster)

    def store_forecasts(self, graph: Graph, names: dict[str, str]) -> None:
        """For the patients who have none, or whose stays have changed. The caller must be the sole writer."""
        outdated = graph.read(statement("next_visit/outdated", current=names["current_property"])).scalar()
        cypher = statement("next_visit/store", names=names)

        def store(patients: list[int]) -> int:
            visits = Histories.pulled(graph.read, patients, self.settings, with_unused=True).as_visits(
                self.codebook
            )
            lasts = visits.lasts
            found = zip(
                visits.nodes[lasts].tolist(), self.forecaster.chances(visits, lasts).tolist(), strict=True
            )
            of_patient = dict(zip(visits.patients[lasts].tolist(), found, strict=True))
            stays, chances = zip(
                *(of_patient.get(n, (None, None)) for n in range(len(patients))), strict=True
            )
            graph.write(cypher, patients=patients, stays=list(stays), chances=list(chances))
            return len(patients)

        step = _PATIENTS_IN_A_TRANSACTION
        with progress(f"Predicting for {len(outdated):,} patients", len(outdated)) as advance:
            for count in in_parallel(
                store, (outdated[start : start + step] for start in range(0, len(outdated), step))
            ):
                advance(count)


def train_and_publish(
    graph: Graph, read: Read, settings: Settings, name: str | None, device: torch.device
) -> dict[str, Any]:
    """Returns the properties for `catalogue.finish`. The caller must be the sole writer."""
    from heteromed.training.next_visit import fit_next_visit

    assert settings.classes
    classes = ClassMap.named(settings.classes)
    settings = replace(settings, classes=classes.name)
    codebook, data = visit_data(graph, settings, classes, *pull_histories(read, settings))
    forecaster, history = fit_next_visit(data, settings, device)
    common = catalogue.begin(graph, settings, name, len(data.train))
    NextVisitModel(settings, codebook, forecaster).store_forecasts(graph, common)
    watched = data.validation.windows
    chances = forecaster.chances(data.validation, watched)[np.arange(len(watched)), data.validation.targets]
    mixed = classes.name == CHAPTERS and {ICD9, ICD10} <= set(codebook.concepts.systems)
    own: dict[str, Any] = {
        "classes": classes.name,
        "class_prefixes": json.dumps(classes.prefixes),
        "class_codes": codebook.classes,
        "class_names": codebook.class_names,
        "words": codebook.words,
        "tokens": codebook.tokens,
        "weights": forecaster.to_bytes(),
        "transitions": data.train.transitions().ravel().tolist(),
        "validation_loss": float(-np.log(chances).mean()) if len(watched) else None,
        "history": json.dumps(history),
        "caveats": [
            "takes a chapter of ICD-9 and its like in ICD-10 for two classes. --classes 7 or 16 joins them."
        ]
        * mixed,
    }
    return common | own


def predict(graph: Graph, model: catalogue.Model, named: Sequence[str], split: str | None, top: int) -> Rows:
    if named and split:
        raise InputError("Give either patients or --split.")
    stored = _current_chances(graph, model, named, split)
    if missing := [id for id in named if id not in stored]:
        raise NotFoundError(
            f"There is no patient {missing[0]!r}. Use the id from your file, with any --prefix of its load."
        )
    patients = [id for id, chances in stored.items() if chances]
    if lacking := len(stored) - len(patients):
        log.warning(
            "%s patients have no ordered visit with a diagnosis in the model's cohort, and were left out.",
            f"{lacking:,}",
        )
    if not patients:
        raise NotFoundError(f"Model {model.name} has no visit of these patients to predict from.")
    properties, chances = model_properties(graph, model.name), np.array([stored[id] for id in patients])
    order = np.argsort(-chances, axis=1, kind="stable")[:, :top]
    codes, names = (np.array(properties[key], object)[order] for key in ("class_codes", "class_names"))
    cells = np.broadcast_arrays(
        np.array(patients, object)[:, None],
        np.arange(1, order.shape[1] + 1),
        codes,
        names,
        np.take_along_axis(chances, order, 1),
    )
    return Rows(COLUMNS, list(zip(*(column.ravel().tolist() for column in cells), strict=True)))


def _current_chances(
    graph: Graph, model: catalogue.Model, named: Sequence[str], split: str | None
) -> dict[str, list[float] | None]:
    """Other patients are looked at only if one of these is out of date."""
    read = partial(
        graph.read, statement("next_visit/stored", named=bool(named)), named=list(named), split=split,
        property=model.names["next_property"], current=model.names["current_property"],
    )  # fmt: skip
    rows = read().values
    if not all(is_current for _, _, is_current in rows):
        with sole_writer(graph, "heteromed predict"):
            NextVisitModel.read(graph, model).store_forecasts(graph, model.names)
            rows = read().values
    return {id: chances for id, chances, _ in rows}
