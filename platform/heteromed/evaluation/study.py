"""One split's stays under one model's cohort and target, pulled once for all tables."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from heteromed.evaluation.baselines import BASELINES
from heteromed.evaluation.intervals import Resampler
from heteromed.models.data import Floats, Ints, Mask, Stays, TrainingData, Vocabulary
from heteromed.models.metrics import CUTOFFS
from heteromed.models.ranker import Ranker, top_columns
from heteromed.models.settings import Settings
from heteromed.progress import quietly
from heteromed.publishing.catalogue import Model
from heteromed.publishing.vectors import model_properties, read_ranker
from heteromed.sampling.links import PulledLinks, pull_links, pull_stays
from heteromed.sampling.lists import NodeLists
from heteromed.sampling.targets import Targets
from heteromed.sampling.training_data import pull_stays_only
from heteromed_cypher.errors import NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import DIAGNOSIS
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

Scores = Iterator[tuple[slice, Floats]]


@dataclass(frozen=True)
class Entrant:
    """A model or a baseline, with the nodes that it ranks first for each stay."""

    name: str
    leaders: Ints

    @classmethod
    def of(cls, name: str, vocabulary: Vocabulary, scores: Scores) -> Entrant:
        columns = np.concatenate([top_columns(part, max(CUTOFFS)) for _, part in scores])
        return cls(name, vocabulary.nodes[columns + vocabulary.first_diagnosis])

    def hits(self, truth: NodeLists) -> Mask:
        return truth.holds(np.arange(len(self.leaders))[:, None], self.leaders)


class Study:
    def __init__(self, graph: Graph, settings: Settings, split: str) -> None:
        """The baselines get the inputs and the cut-off of these settings."""
        self.graph, self.settings, self.split = graph, settings, split
        self.targets = Targets.pulled(graph.read, settings)
        nodes = pull_stays(graph.read, split, settings.where)[1]
        truth = self.targets.aimed(pull_links(graph.read, nodes, [DIAGNOSIS.name])).diagnoses
        if not truth.lengths.any():
            raise NotFoundError(
                f"No {split} stay has a diagnosis to score. Load some, or choose another --split."
            )
        self.nodes: list[int] = np.array(nodes)[truth.lengths > 0].tolist()
        self.truth = truth[truth.lengths > 0]
        self._findings: dict[object, PulledLinks] = {}
        self._rankers: dict[str, Ranker] = {}
        self._entrants: dict[str, Entrant] = {}

    @cached_property
    def resampler(self) -> Resampler:
        return resampler_for(self.graph, self.nodes)

    @cached_property
    def data(self) -> TrainingData:
        with quietly():
            return pull_stays_only(self.graph, self.graph.read, self.settings)[0]

    @cached_property
    def earlier(self) -> NodeLists:
        """The targets of each patient's earlier stays, with repeats."""
        coded = NodeLists.of(self.graph.read(statement("training/earlier"), stays=self.nodes).scalar())
        targets = replace(coded, nodes=self.targets.of(coded.nodes))
        return targets.keeping(targets.nodes >= 0)

    def stays(self, vocabulary: Vocabulary, settings: Settings) -> Stays:
        if (key := (tuple(settings.inputs), settings.within)) not in self._findings:
            self._findings[key] = pull_links(self.graph.read, self.nodes, *key)
            self._findings[key].warn_of_untimed(self.split)
        return replace(self._findings[key], diagnoses=self.truth).as_stays(vocabulary)

    def ranker(self, model: Model) -> tuple[Ranker, Stays]:
        if model.name not in self._rankers:
            self._rankers[model.name] = read_ranker(self.graph, model_properties(self.graph, model.name))
        ranker = self._rankers[model.name]
        return ranker, self.stays(ranker.vocabulary, model.settings)

    def baseline_scores(self, name: str) -> Scores:
        log.info("Fitting the baseline %s.", name)
        with quietly():
            scorer = BASELINES[name](self.data, self.settings)
        earlier = self.earlier.matrix(self.data.vocabulary).astype(np.float32) if name == "history" else None
        return scorer(replace(self.stays(self.data.vocabulary, self.settings), earlier=earlier))

    def entrants(self, models: Sequence[Model], baselines: Sequence[str]) -> list[Entrant]:
        for model in (model for model in models if model.name not in self._entrants):
            ranker, stays = self.ranker(model)
            self._entrants[model.name] = Entrant.of(model.name, ranker.vocabulary, ranker.scores(stays.links))
        for name in (name for name in baselines if name not in self._entrants):
            self._entrants[name] = Entrant.of(name, self.data.vocabulary, self.baseline_scores(name))
        return [self._entrants[name] for name in (*(model.name for model in models), *baselines)]

    def groups_of(self, nodes: Ints, scheme: str) -> tuple[Ints, list[str]]:
        """The node and name of each target's group. -1 is none."""
        rows = self.graph.read(statement("training/groups_of"), nodes=nodes.tolist(), scheme=scheme).scalar()
        return np.array([node for node, _ in rows]), [name for _, name in rows]


def resampler_for(graph: Graph, stays: Sequence[int]) -> Resampler:
    patients = graph.read(statement("training/patients"), stays=stays).scalar()
    return Resampler(np.unique(patients, return_inverse=True)[1])
