"""Looks for the ways in which an answer can leak into a model or its evaluation."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, triu

from heteromed import metapaths
from heteromed.models.data import Concept
from heteromed.models.settings import Settings
from heteromed.publishing.catalogue import Model
from heteromed.sampling.links import pull_links, pull_stays, pull_vocabulary
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS, KINDS, TEST, TRAIN, VALIDATION, Metapath
from heteromed_cypher.statements import statement

OK, WARNING, LEAK = "ok", "warning", "leak"
_FEWEST_STAYS = 10
_NEARLY_ALWAYS = 0.9
_SHOWN = 5


@dataclass(frozen=True)
class Check:
    check: str
    result: str
    count: int
    detail: str
    # Stay ids and single codes, which a report leaves out.
    example: str | None = None

    @classmethod
    def of(cls, check: str, if_any: str, count: int, detail: str, example: str | None = None) -> Check:
        return cls(check, if_any if count else OK, int(count), detail, example if count else None)


def audit(graph: Graph, model: Model | None, cutoff: float | None) -> Rows:
    return Rows(
        [field.name for field in fields(Check)], list(map(astuple, _Audit(graph, model).checks(cutoff)))
    )


class _Audit:
    def __init__(self, graph: Graph, model: Model | None) -> None:
        self.graph, self.model, self.settings = graph, model, model.settings if model else Settings()
        splits = [pull_stays(graph.read, split, ()) for split in (TRAIN, VALIDATION, TEST)]
        self.ids, self.trained = [id for ids, _ in splits for id in ids], len(splits[0][0])
        self.nodes = [node for _, nodes in splits for node in nodes]
        self.split_of = np.repeat(np.arange(3), [len(ids) for ids, _ in splits])
        pulled = pull_links(graph.read, self.nodes, list(KINDS))
        self.vocabulary = pull_vocabulary(
            graph.read, np.append(pulled.concepts.nodes, pulled.diagnoses.nodes)
        )
        self.links = (pulled.as_stays(self.vocabulary).links > 0).astype(np.int32)

    def checks(self, cutoff: float | None) -> Iterator[Check]:
        count, stay = self.graph.read(statement("audit/splits")).values[0]
        yield Check.of(
            "patients in two splits", LEAK, count, "stays that are not in their patient's split", stay
        )
        yield self._metapaths()
        yield self._model_counts()
        yield self._late_inputs(cutoff)
        yield self._duplicates()
        yield from self._giveaways()
        whole = self.graph.read(statement("audit/whole_notes")).column("detail")
        detail = "loads that read notes whole, later sections included"
        yield Check.of("notes read whole", WARNING, len(whole), detail, " ".join(whole))

    @cached_property
    def _inputs(self) -> csr_array:
        """Training stays as the model sees them."""
        kinds = [*self.settings.inputs, *self.settings.treatments]
        pulled = pull_links(self.graph.read, self.nodes[: self.trained], kinds, self.settings.within)
        return pulled.concepts.matrix(self.vocabulary).astype(np.int32)

    def _metapaths(self) -> Check:
        surplus, train = {}, self.links[: self.trained]
        built = metapaths.built(self.graph)
        for name, stored in built.items():
            metapath = Metapath.named(name)
            sources, targets = (
                train[:, self.vocabulary.of_kinds([it.name])] for it in (metapath.source, metapath.target)
            )
            shared = sources.T @ targets
            counts = (triu(shared, 1) if metapath.source == metapath.target else shared).data
            weight = self.graph.read(
                statement("audit/metapath", metapath=metapath), build=stored["build"]
            ).scalar()
            surplus[name] = max(weight - int(counts[counts >= stored["min_stays"]].sum()), 0)
        wrong = [name for name, count in surplus.items() if count]
        # A stale metapath may count training stays that have changed since.
        result = WARNING if all(built[name]["stale"] for name in wrong) else LEAK
        detail = "paths that today's training stays do not explain; drop the metapath and train again"
        return Check.of(
            "held-out stays in metapaths", result, sum(surplus.values()), detail, ", ".join(wrong)
        )

    def _model_counts(self) -> Check:
        name = "held-out or late events in the model"
        if self.model is None:
            return Check(name, OK, 0, "there is no model")
        nodes, stored = self.graph.read(
            statement("audit/model_counts"), property=self.model.names["stays_property"]
        ).values[0]
        allowed = np.append(self._inputs.sum(axis=0), 0)[self.vocabulary.rows_of(np.array(nodes, np.int64))]
        detail = (
            "concepts that the model saw more often than training stays have them by its cut-off; train again"
        )
        return Check.of(
            name, WARNING if self.model.stale else LEAK, (np.array(stored) > allowed).sum(), detail
        )

    def _late_inputs(self, cutoff: float | None) -> Check:
        cypher = statement("audit/late", kinds=[KINDS[kind] for kind in self.settings.inputs])
        count = self.graph.read(cypher, cutoff=cutoff, within=self.settings.within).scalar()
        when = "over a day after their stay's end" if cutoff is None else f"after hour {cutoff:g}"
        detail = f"findings recorded {when}, which the model reads; train with --within"
        return Check.of("inputs after the cut-off", WARNING if cutoff is None else LEAK, count, detail)

    def _duplicates(self) -> Check:
        """Stays with the same events, too many and too rare to match by chance."""
        stays = max(len(self.ids), 1)
        surprise = self.links @ np.log(stays / np.maximum(self.links.sum(axis=0), 1))
        marks = np.random.default_rng(0).integers(1 << 50, size=len(self.vocabulary))
        _, first, group = np.unique(self.links @ marks, return_index=True, return_inverse=True)
        (copies,) = np.nonzero(
            (self.split_of != self.split_of[first[group]]) & (surprise > 3 * np.log(stays))
        )
        example = "; ".join(f"{self.ids[n]} = {self.ids[first[group[n]]]}" for n in copies[:_SHOWN])
        detail = "held-out stays with exactly the events of a stay in another split"
        return Check.of("duplicate stays across splits", WARNING, len(copies), detail, example)

    def _giveaways(self) -> Iterator[Check]:
        concepts, first = self.vocabulary.concepts, self.vocabulary.first_diagnosis
        truth = self.links[: self.trained][:, first:]
        shared = (self._inputs.T @ truth).tocoo()
        is_input = self.vocabulary.of_kinds(self.settings.inputs)[shared.row]
        larger = np.maximum(self._inputs.sum(axis=0)[shared.row], truth.sum(axis=0)[shared.col])
        # What nearly every stay has says nothing.
        equal = (
            is_input
            & (shared.data >= _FEWEST_STAYS)
            & (shared.data >= _NEARLY_ALWAYS * larger)
            & (larger < 0.8 * self.trained)
        )

        def examples(among: np.ndarray) -> str:
            strongest = np.flatnonzero(among)[np.argsort(-shared.data[among], kind="stable")[:_SHOWN]]
            return "; ".join(
                f"{concepts[shared.row[n]].id} = {concepts[first + shared.col[n]].id}" for n in strongest
            )

        detail = "pairs that come together in nine of ten stays that have either"
        yield Check.of("a finding all but equals a diagnosis", WARNING, equal.sum(), detail, examples(equal))
        spelled = np.unique([_bare_code(concept) for concept in concepts], return_inverse=True)[1]
        same = is_input & (spelled[shared.row] == spelled[first + shared.col])
        detail = "findings that carry the code of their stay's diagnosis, as an admitting diagnosis does"
        yield Check.of(
            "a finding has a diagnosis's code", WARNING, shared.data[same].sum(), detail, examples(same)
        )


def _bare_code(concept: Concept) -> str:
    code = concept.code if concept.kind == DIAGNOSIS.name else concept.code.rpartition(":")[2]
    return code.replace(".", "").upper()
