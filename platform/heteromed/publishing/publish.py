"""Write a trained diagnosis model."""

import json
from typing import Any

import numpy as np

from heteromed.models.data import TrainingData
from heteromed.models.ranker import Fitted, Ranker
from heteromed.models.settings import CODES
from heteromed.models.sketch import Sketcher
from heteromed.models.treatments import treatment_lines
from heteromed.publishing import catalogue
from heteromed.publishing.sketches import write_missing_sketches
from heteromed.publishing.vectors import padded, ranker_properties, write_properties, write_vectors
from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import DIAGNOSIS
from heteromed_cypher.statements import statement


def publish(graph: Graph, fitted: Fitted, data: TrainingData, name: str | None) -> dict[str, Any]:
    """Returns the properties for `catalogue.finish`. The caller must have been the sole writer since the pull."""
    ranker, settings, vocabulary = fitted.ranker, fitted.settings, data.vocabulary
    common = catalogue.begin(graph, settings, name, len(data.train))
    names = catalogue.stored_names(common["number"])

    sketcher = Sketcher.fitted(ranker, data)
    write_missing_sketches(graph, names, settings, sketcher, lambda nodes: ranker)
    # The stay index takes longest, and fills while the rest is written.
    graph.write(statement("models/create_stay_index", names=names), dimensions=sketcher.projection.shape[1])
    write_vectors(graph, names["property"], vocabulary.nodes, ranker.vectors)
    write_vectors(graph, names["lead_property"], vocabulary.nodes[ranker.lead_rows], ranker.lead_vectors)
    diagnoses, padded_length = padded(np.column_stack([ranker.diagnosis_vectors, ranker.biases]))
    write_vectors(graph, names["padded_property"], vocabulary.nodes[vocabulary.first_diagnosis :], diagnoses)
    given = np.flatnonzero(vocabulary.of_kinds(settings.treatments))
    treatments, treatment_length = padded(treatment_lines(ranker, data, given))
    write_vectors(graph, names["padded_property"], vocabulary.nodes[given], treatments)
    _write_support(graph, names, ranker, data)
    label = DIAGNOSIS.label if settings.target == CODES else "Group"
    graph.write(
        statement("models/create_diagnosis_index", names=names, label=label), dimensions=diagnoses.shape[1]
    )
    for index in (names["diagnosis_index"], names["stay_index"]):
        graph.read(statement("models/await_index"), index=index)

    own = {
        "within": settings.within,
        "diagnoses": len(diagnoses),
        "padded_length": padded_length,
        "treatment_length": treatment_length,
        "sketch_centre": sketcher.centre.tolist(),
        "sketch_projection": sketcher.projection.ravel().tolist(),
        "validation_map": fitted.validation_map,
        "history": json.dumps(fitted.history),
        "caveats": list(data.caveats),
    }
    return common | ranker_properties(ranker) | own


def _write_support(graph: Graph, names: dict[str, str], ranker: Ranker, data: TrainingData) -> None:
    """How many training stays have each concept, and each finding with each diagnosis. Counting when asked is too slow."""
    nodes, first = data.vocabulary.nodes, data.vocabulary.first_diagnosis
    links = (data.train.links > 0).astype(np.int32)
    totals = {names["row_property"]: range(len(nodes)), names["stays_property"]: links.sum(axis=0).tolist()}
    write_properties(graph, nodes, totals, 5000)
    shared = links[:, first:].T.tocsr() @ ranker.findings(links)
    shared.sort_indices()
    lists = {
        names[key]: [part.tolist() for part in np.split(values, shared.indptr[1:-1])]
        for key, values in (("with_property", shared.indices), ("shared_property", shared.data))
    }
    write_properties(graph, nodes[first:], lists, 200)
