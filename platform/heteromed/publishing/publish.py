"""Write a trained model. Its Model node comes last, so no query can meet half of it."""

import json
import logging

import numpy as np

from heteromed.models.data import TrainingData
from heteromed.models.metrics import CUTOFFS
from heteromed.models.ranker import Fitted
from heteromed.models.sketch import Sketcher
from heteromed.publishing import catalogue
from heteromed.publishing.sketches import write_missing_sketches
from heteromed.publishing.vectors import padded_diagnoses, ranker_properties, write_vectors
from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import SIMULATED_DATASET
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")


def publish(graph: Graph, fitted: Fitted, data: TrainingData, name: str | None) -> str:
    """Returns the model's name. The caller must have been the sole writer since the data was pulled."""
    catalogue.sweep(graph)
    ranker, settings, vocabulary = fitted.ranker, fitted.settings, data.vocabulary
    number = graph.write(statement("models/begin")).scalar()
    name = name or _free_name(graph, settings.preset, number)
    names = catalogue.stored_names(number)
    log.info("Publishing %s.", name)

    sketcher = Sketcher.fitted(ranker, data)
    write_missing_sketches(graph, names, settings, sketcher, lambda nodes: ranker)
    # The stay index takes longest, and fills while the rest is written.
    graph.write(statement("models/create_stay_index", names=names), dimensions=sketcher.projection.shape[1])
    padded, padded_length = padded_diagnoses(ranker)
    write_vectors(graph, names["property"], vocabulary.nodes, ranker.vectors)
    write_vectors(graph, names["lead_property"], vocabulary.nodes[ranker.lead_rows], ranker.lead_vectors)
    write_vectors(graph, names["padded_property"], vocabulary.nodes[vocabulary.first_diagnosis :], padded)
    graph.write(statement("models/create_diagnosis_index", names=names), dimensions=padded.shape[1])
    for index in (names["diagnosis_index"], names["stay_index"]):
        graph.read(statement("models/await_index"), index=index)

    commonest = np.argsort(-data.diagnosis_counts, kind="stable")[: max(CUTOFFS)]
    properties = {
        **names,
        **ranker_properties(ranker),
        "name": name,
        "task": "diagnosis",
        "number": number,
        "preset": settings.preset,
        "settings": settings.to_json(),
        "within": settings.within,
        "stays": len(data.train),
        "diagnoses": len(padded),
        "padded_length": padded_length,
        "sketch_centre": sketcher.centre.tolist(),
        "sketch_projection": sketcher.projection.ravel().tolist(),
        "commonest": [vocabulary.diagnoses[row].id for row in commonest],
        "validation_map": fitted.validation_map,
        "history": json.dumps(fitted.history),
        "simulated": graph.read(statement("training/uses_dataset"), dataset=SIMULATED_DATASET).scalar(),
    }
    graph.write(statement("models/create"), properties=properties)
    return name


def _free_name(graph: Graph, preset: str, number: int) -> str:
    taken = {model.name for model in catalogue.all_models(graph)}
    return next(name for n in range(len(taken) + 1) if (name := f"{preset}-{number + n}") not in taken)
