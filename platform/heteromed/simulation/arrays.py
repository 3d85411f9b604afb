"""The simulated hospital straight as training arrays, for machines that have no Neo4j."""

import numpy as np
from scipy.sparse import csr_array

from heteromed.models.data import Concept, Ints, Stays, TrainingData, Vocabulary, only_columns, row_numbers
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
    walks = {name: shared_pairs(train, vocabulary, name.split("-"), random) for name in DEFAULT_METAPATHS}
    return TrainingData(vocabulary, train, everyone[trained:validated], walks)


def shared_pairs(train: Stays, vocabulary: Vocabulary, kinds: list[str], random: np.random.Generator) -> Ints:
    """In place of GDS's walks: pairs of concepts that share a stay."""
    sources, targets = (only_columns(train.links, vocabulary.of_kinds([kind])) for kind in kinds)
    drawn = random.integers(sources.nnz, size=5 * len(train))
    drawn = drawn[np.diff(targets.indptr)[row_numbers(sources)[drawn]] > 0]
    stays = row_numbers(sources)[drawn]
    partners = random.integers(targets.indptr[stays], targets.indptr[stays + 1])
    return np.stack([sources.indices[drawn], targets.indices[partners]], axis=1)
