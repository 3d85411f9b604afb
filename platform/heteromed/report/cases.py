"""Worked cases. A real stay's findings could identify it, so by default a case is put together from many."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from heteromed.evaluation.study import Study
from heteromed.models.data import LEAD, LINKED, Concept
from heteromed.models.ranker import Ranker, top_columns
from heteromed.publishing.catalogue import Model
from heteromed.report.disclosure import Disclosure
from heteromed.report.parts import Section, Table
from heteromed_cypher.schema import KINDS
from heteromed_cypher.statements import statement

_CASES, _FINDINGS, _RANKS, _REASONS, _CANDIDATES = 3, 4, 5, 3, 50
# A description, and one row of links.
_Case = tuple[str, csr_array]


def section(study: Study, model: Model, disclosure: Disclosure) -> Section:
    ranker = study.ranker(model)[0]
    if disclosure.identifiable:
        text, cases = f"The first {study.split} stays, in order of id.", _real(study, model)
    else:
        text = (
            "These are no real stays. Each joins the findings that are most typical of one common diagnosis."
        )
        cases = _composite(study, ranker, disclosure.fewest)
    tables = [_worked(ranker, case, disclosure) for case in islice(cases, _CASES)]
    text += " The numbers beside the findings are their terms in the score."
    return Section(
        "Worked cases", text if tables else "Too few findings are common enough to make a case.", tables
    )


def _real(study: Study, model: Model) -> Iterator[_Case]:
    ranker, stays = study.ranker(model)
    concepts, first = ranker.vocabulary.concepts, ranker.vocabulary.first_diagnosis
    for row in np.flatnonzero(np.diff(ranker.findings(stays.links).indptr)):
        id = study.graph.read(statement("report/stay_id"), node=study.nodes[row]).scalar()
        coded = [concepts[column] for column in stays.links[[row]].indices if column >= first]
        yield f"Stay {id}, coded as: {_names(coded) or 'nothing that the model knows'}.", stays.links[[row]]


def _composite(study: Study, ranker: Ranker, fewest: int) -> Iterator[_Case]:
    """For the commonest diagnoses that share no typical finding."""
    data, used = study.data, set[int]()
    train, own = (data.train.links > 0).astype(np.int32), ranker.vocabulary.rows_of(data.vocabulary.nodes)
    known = data.vocabulary.of_kinds(ranker.weights) & (own >= 0)
    totals, by_concept = train.sum(axis=0), train.T.tocsr()
    for column in (
        data.vocabulary.first_diagnosis + np.argsort(-data.diagnosis_counts, kind="stable")[:_CANDIDATES]
    ):
        shared = (by_concept[[column]] @ train).toarray()[0]
        lift = shared * len(data.train) / np.maximum(totals * totals[column], 1)
        merit = shared * np.log(lift.clip(1)) * (known & (shared >= fewest))
        rows = [int(own[it]) for it in np.argsort(-merit, kind="stable")[:_FINDINGS] if merit[it] > 0]
        if rows and not used & set(rows):
            used |= set(rows)
            findings = [ranker.vocabulary.concepts[row] for row in rows]
            lead = next((it for it in findings if KINDS[it.kind].ordered), None)
            entries = [LEAD if it is lead else LINKED for it in findings]
            links = csr_array((entries, ([0] * len(rows), rows)), (1, len(ranker.vocabulary)))
            yield f"Typical of {data.vocabulary.concepts[column].name}: {_names(findings)}.", links


def _worked(ranker: Ranker, case: _Case, disclosure: Disclosure) -> Table:
    description, links = case
    ((_, chances),) = ranker.chances(links)
    rows = []
    for column in top_columns(chances, _RANKS)[0]:
        diagnosis, terms = ranker.vocabulary.diagnoses[column], ranker.contributions(links, column)
        strongest = sorted(terms, key=lambda row: -abs(terms[row]))[:_REASONS]
        reasons = "; ".join(f"{ranker.vocabulary.concepts[row].name} {terms[row]:+z.1f}" for row in strongest)
        if diagnosis.stays < disclosure.fewest:
            rows.append(("", "a diagnosis too rare to name", f"{chances[0, column]:.1%}", ""))
        else:
            rows.append((diagnosis.code, diagnosis.name, f"{chances[0, column]:.1%}", reasons))
    return Table(["code", "diagnosis", "probability", "strongest findings"], rows, description, (0, 1, 3))


def _names(concepts: Sequence[Concept]) -> str:
    return "; ".join(concept.name for concept in concepts)
