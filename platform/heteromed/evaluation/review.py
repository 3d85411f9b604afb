"""A worklist for coding review. `queries/review.cypher` gives the same for a few stays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from heteromed.evaluation.predict import chosen_stays
from heteromed.models.data import Floats, Ints
from heteromed.models.ranker import Ranker
from heteromed.publishing.catalogue import Model
from heteromed.publishing.vectors import model_properties, read_ranker
from heteromed.sampling.links import pull_links, pull_vocabulary
from heteromed.sampling.lists import NodeLists
from heteromed.sampling.targets import Targets
from heteromed_cypher.errors import InputError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS

COLUMNS = ("flag", "stay", "code", "name", "probability", "lift", "evidence")
MISSING, UNSUPPORTED = "missing", "unsupported"
_EVIDENCE = 3


@dataclass(frozen=True)
class Flagged:
    """Pairs of a stay and a diagnosis's column, the most urgent first."""

    stays: Ints
    columns: Ints
    probabilities: Floats
    lifts: Floats


def review(graph: Graph, model: Model, named: Sequence[str], split: str | None, top: int) -> Rows:
    ids, nodes = chosen_stays(graph, model, named, split)
    ranker = read_ranker(graph, model_properties(graph, model.name))
    pulled = pull_links(graph.read, nodes, [*model.settings.inputs, DIAGNOSIS.name], model.settings.within)
    pulled = Targets.pulled(graph.read, model.settings).aimed(pulled)
    links, rows = pulled.as_stays(ranker.vocabulary).links, []
    for flag, flagged in worklists(graph, model, ranker, links, pulled.diagnoses, top).items():
        for stay, column, probability, lift in zip(
            *(it.tolist() for it in vars(flagged).values()), strict=True
        ):
            terms = ranker.contributions(links[[stay]], column)
            forces = {row: term if flag == MISSING else -term for row, term in terms.items()}
            strongest = sorted((row for row in forces if forces[row] > 0), key=lambda row: -forces[row])
            evidence = [ranker.vocabulary.concepts[row].name for row in strongest[:_EVIDENCE]]
            diagnosis = ranker.vocabulary.diagnoses[column]
            rows.append((flag, ids[stay], diagnosis.code, diagnosis.name, probability, lift, evidence))
    return Rows(COLUMNS, rows)


def worklists(
    graph: Graph, model: Model, ranker: Ranker, links: csr_array, coded: NodeLists, top: int
) -> dict[str, Flagged]:
    """Stays without a code or without a known finding are passed over."""
    if model.settings.primary:
        raise InputError(
            f"Model {model.name} knows primary diagnoses only. Review needs one trained on all codes."
        )
    diagnoses = ranker.vocabulary.diagnoses
    prevalence = np.array([it.stays for it in diagnoses], np.float32) / model.stays
    carried = coded.matrix(ranker.vocabulary)[:, ranker.vocabulary.first_diagnosis :] > 0
    covered = _of_coded_categories(graph, ranker, coded)
    usable = (coded.lengths > 0) & (np.diff(ranker.findings(links).indptr) > 0)
    found: dict[str, list[Floats]] = {MISSING: [np.zeros((0, 4))], UNSUPPORTED: [np.zeros((0, 4))]}
    least = 0.0
    for rows, chances in ranker.chances(links):
        candidates = {
            MISSING: ((chances > np.maximum(prevalence, least)) & ~covered[rows].toarray()).nonzero(),
            UNSUPPORTED: carried[rows].nonzero(),
        }
        for flag, (stay, column) in candidates.items():
            chance = chances[stay, column]
            table = np.column_stack([stay + rows.start, column, chance, chance / prevalence[column]])
            found[flag].append(table[usable[rows][stay] & ((table[:, 3] < 1) | (flag == MISSING))])
        found[MISSING] = [best := _most_urgent(MISSING, found[MISSING], top)]
        least = best[-1, 2] if len(best) == top else 0
    tables = {flag: _most_urgent(flag, parts, top).T for flag, parts in found.items()}
    return {flag: Flagged(it[0].astype(int), it[1].astype(int), it[2], it[3]) for flag, it in tables.items()}


def _most_urgent(flag: str, parts: list[Floats], top: int) -> Floats:
    table = np.concatenate(parts)
    return table[np.argsort(-table[:, 2] if flag == MISSING else table[:, 3], kind="stable")[:top]]


def _of_coded_categories(graph: Graph, ranker: Ranker, coded: NodeLists) -> csr_array:
    """Stays by diagnoses. Beside a code of its own category, a code is a matter of detail, not an omission."""
    used = pull_vocabulary(graph.read, coded.nodes)
    heads = [it.code.partition(".")[0] for it in (*used.concepts, *ranker.vocabulary.diagnoses)]
    category = np.unique(heads, return_inverse=True)[1]
    membership = csr_array((np.ones(len(heads), bool), (np.arange(len(heads)), category)))
    return (coded.matrix(used) > 0) @ membership[: len(used)] @ membership[len(used) :].T
