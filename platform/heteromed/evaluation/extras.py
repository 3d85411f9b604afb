"""How good the answers beside ranking are: likely treatments, and the coding-review worklist."""

import numpy as np

from heteromed.evaluation.review import MISSING, UNSUPPORTED, worklists
from heteromed.evaluation.study import Entrant, Study
from heteromed.models.metrics import CUTOFFS, stay_metrics
from heteromed.models.ranker import top_columns
from heteromed.publishing.catalogue import Model
from heteromed.publishing.vectors import model_properties, read_ranker
from heteromed.sampling.links import pull_links
from heteromed.sampling.lists import NodeLists
from heteromed_cypher.rows import Row

_DAMAGED_SHARE = 0.1
# As in queries/treatments.cypher, which must stand alone.
_RAREST_TREATMENT = 1 / 1000


def treatment_rows(study: Study, model: Model) -> list[Row]:
    """Over the stays that were given something of each kind."""
    rows = []
    for kind in model.settings.treatments:
        ranker = read_ranker(study.graph, model_properties(study.graph, model.name), ranked=kind)
        vocabulary, given = ranker.vocabulary, pull_links(study.graph.read, study.nodes, [kind]).concepts
        if not vocabulary.diagnoses or not (among := given.lengths > 0).any():
            continue
        counts = np.array([it.stays for it in vocabulary.diagnoses], float)
        ranker.biases[counts < model.stays * _RAREST_TREATMENT] = -np.inf
        commonest = top_columns(counts[None], max(CUTOFFS))
        entrants = (
            Entrant.of(model.name, vocabulary, ranker.scores(study.stays(vocabulary, model.settings).links)),
            Entrant(
                "popularity",
                np.tile(vocabulary.nodes[commonest + vocabulary.first_diagnosis], (len(given), 1)),
            ),
        )
        for entrant in entrants:
            found = study.resampler.means(
                stay_metrics(entrant.hits(given)[among], given.lengths[among]), among
            )
            counted = {"kind": kind, "model": entrant.name, "stays": int(among.sum())}
            rows.append(counted | found["map@10"].cells("map@10") | {"recall@10": found["recall@10"].value})
    return rows


def review_rows(study: Study, model: Model) -> list[Row]:
    """Hide a tenth of the codes, or add as many from other stays, and count how many a worklist of that length finds."""
    ranker, stays = study.ranker(model)
    truth, random = study.truth, np.random.default_rng(0)
    # A stay with no code left would not be reviewed.
    hidden = (random.random(len(truth.nodes)) < _DAMAGED_SHARE) & (truth.lengths[truth.owners] > 1)
    owners, nodes = random.choice(truth.owners, hidden.sum()), random.choice(truth.nodes, hidden.sum())
    planted = NodeLists.of_pairs(owners, np.where(truth.holds(owners, nodes), -1, nodes), len(truth))
    with_planted = NodeLists.of_pairs(
        np.append(truth.owners, planted.owners), np.append(truth.nodes, planted.nodes), len(truth)
    )
    trials = {MISSING: (truth.keeping(hidden), truth.keeping(~hidden)), UNSUPPORTED: (planted, with_planted)}
    rows = []
    for flag, (damaged, coded) in trials.items():
        if not (count := len(damaged.nodes)):
            continue
        flagged = worklists(study.graph, model, ranker, stays.links, coded, count)[flag]
        found = damaged.holds(
            flagged.stays, ranker.vocabulary.nodes[flagged.columns + ranker.vocabulary.first_diagnosis]
        )
        open_places = len(coded.nodes) if flag == UNSUPPORTED else len(truth) * len(ranker.biases)
        rows.append({
            "model": model.name, "flag": flag, "damaged": count, "found": int(found.sum()), "share": found.sum() / count,
            "share_of_first_tenth": float(found[: count // 10 + 1].mean()) if len(found) else 0.0,
            "by_chance": count / open_places,
        })  # fmt: skip
    return rows
