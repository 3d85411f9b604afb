"""The simulated hospital straight as training arrays, for machines that have no Neo4j."""

import numpy as np
from scipy.sparse import csr_array

from heteromed.models.data import Concept, Stays, TrainingData, Vocabulary, drawn_walks
from heteromed.simulation.clinic import PAPER_SCALE, Clinic
from heteromed.simulation.stays import draw_events, draw_stays
from heteromed_cypher.schema import DEFAULT_METAPATHS, DIAGNOSIS

_KINDS = {
    "brings": "diag", "labs": "lab", "normal labs": "lab", "symptoms": "symp", "cultures": "micro",
    "drugs": "pres", "procedures": "proc",
}  # fmt: skip


def simulated_arrays(stays: int, seed: int = 0) -> TrainingData:
    """The first 80% of the stays train and the next 10% validate."""
    random = np.random.default_rng(seed)
    events = draw_events(Clinic(min(stays / PAPER_SCALE, 1)), draw_stays(stays, random), random)
    trained, validated = stays * 8 // 10, stays * 9 // 10
    rows = np.concatenate([events[name]["stay"] for name in _KINDS])
    nodes = np.concatenate([events[name]["concept"] * len(_KINDS) + n for n, name in enumerate(_KINDS)])
    kinds = list(_KINDS.values())
    vocabulary = Vocabulary(
        Concept(node, str(node), kinds[node % len(kinds)], str(node), str(node))
        for node in np.unique(nodes[rows < trained]).tolist()
    )
    columns = vocabulary.rows_of(nodes)
    known = columns >= 0
    links = csr_array(
        (np.ones(known.sum(), np.int8), (rows[known], columns[known])), (stays, len(vocabulary))
    )
    everyone = Stays(
        links, np.bincount(rows[nodes % len(kinds) == kinds.index(DIAGNOSIS.name)], minlength=stays)
    )
    train = everyone[:trained]
    walks = drawn_walks(train, vocabulary, DEFAULT_METAPATHS, seed)
    return TrainingData(vocabulary, train, everyone[trained:validated], walks)
