"""Weighted random walks over one metapath at a time, by GDS."""

import math
import uuid

import numpy as np

from heteromed.models.data import KIND_NUMBERS, Ints, Vocabulary
from heteromed.sampling.links import Read
from heteromed_cypher.schema import Metapath
from heteromed_cypher.statements import statement

_LENGTH = 24
# Walks start at every concept alike. After this many steps their visits follow the pairs' weights.
_SETTLING_STEPS = 3


def pull_walks(read: Read, metapath: Metapath, build: int, steps: int, seed: int) -> Ints:
    """Walks of about `steps` steps in all, as rows of nodes. They are the same for the same data and seed."""
    name = f"heteromed-{uuid.uuid4()}"
    try:
        concepts = read(statement("training/project", metapath=metapath), graph=name, build=build).scalar()
        walks_from_each = math.ceil(steps / (concepts * (_LENGTH - 1 - _SETTLING_STEPS)))
        nodes = read(
            statement("training/walks"),
            graph=name,
            length=_LENGTH,
            walks=walks_from_each,
            seed=seed,
        ).scalar()
    finally:
        read(statement("training/drop_projection"), graph=name)
    return np.array(nodes)


def steps_of(nodes: Ints, metapath: Metapath, vocabulary: Vocabulary) -> Ints:
    """Rows of (source, target) within the vocabulary, in an order that does not depend on the nodes' ids."""
    walks = vocabulary.rows_of(nodes)
    walks = walks[np.lexsort(walks.T), _SETTLING_STEPS:]
    pairs = np.stack([walks[:, :-1].ravel(), walks[:, 1:].ravel()], axis=1)
    pairs = pairs[(pairs >= 0).all(axis=1)]
    backwards = vocabulary.kinds[pairs[:, 0]] != KIND_NUMBERS[metapath.source.name]
    pairs[backwards] = pairs[backwards, ::-1]
    return pairs
