"""What a model must beat. Each baseline is fitted on training stays, and tuned on validation stays if at all."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array, hstack

from heteromed.models.data import LEAD, Floats, Stays, TrainingData, drawn_walks
from heteromed.models.metrics import hits_of, summary
from heteromed.models.ranker import Scorer, in_parts, top_columns
from heteromed.models.settings import Settings
from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import DEFAULT_METAPATHS

Baseline = Callable[[TrainingData, Settings], Scorer]

CHEAP = ("popularity", "history", "ridge")
# These fit a model for each target, or hold all targets in each leaf.
FOR_GROUPS = ("forest", "mimic")
_MOST_GROUPS = 50
_RIDGE_FEATURES, _TREE_FEATURES, _PUPIL_FEATURES = 3000, 1000, 100
_PENALTIES = (20, 100, 500)
_TUNING_STAYS = 1000


def popularity(data: TrainingData, settings: Settings) -> Scorer:
    shares = (data.diagnosis_counts / len(data.train)).astype(np.float32)
    return _in_parts(data, lambda stays, rows: np.tile(shares, (rows.stop - rows.start, 1)))


def history(data: TrainingData, settings: Settings) -> Scorer:
    """The patient's earlier codes by how often they were given, and then the commonest."""
    shares = (data.diagnosis_counts / (len(data.train) + 1)).astype(np.float32)

    def scores(stays: Stays, rows: slice) -> Floats:
        assert stays.earlier is not None
        return stays.earlier[rows][:, data.vocabulary.first_diagnosis :].toarray() + shares

    return _in_parts(data, scores)


def ridge(data: TrainingData, settings: Settings) -> Scorer:
    features = _features(data, settings, _RIDGE_FEATURES)
    inputs, truth = features(data.train), _truth(data)
    gram, moments = (inputs.T @ inputs).toarray().astype(np.float64), (inputs.T @ truth).toarray()
    watched = data.validation[:_TUNING_STAYS]

    def solved(penalty: float, right: Floats) -> Floats:
        # The last feature is the constant, which is not penalised.
        penalties = np.append(np.full(len(gram) - 1, penalty), 0)
        factor, lower = cho_factor(gram + np.diag(penalties), check_finite=False)
        return cho_solve((factor.astype(np.float32), lower), right, check_finite=False)

    def merit(penalty: float) -> float:
        leaders = top_columns(solved(penalty, features(watched).toarray().T).T @ moments, 10)
        return summary(hits_of(watched, leaders + data.vocabulary.first_diagnosis), watched.codes)["map@10"]

    weights = np.ascontiguousarray(
        solved(max(_PENALTIES, key=merit) if len(watched) else _PENALTIES[0], moments)
    )
    return _in_parts(data, lambda stays, rows: features(stays[rows]) @ weights)


def forest(data: TrainingData, settings: Settings) -> Scorer:
    from sklearn.ensemble import RandomForestRegressor

    features = _features(data, settings, _TREE_FEATURES)
    # On zeros and ones, squared error splits as Gini impurity does.
    trees = RandomForestRegressor(200, min_samples_leaf=3, max_features="sqrt", n_jobs=-1, random_state=0)
    trees.fit(features(data.train).toarray(), _few_targets(data, "forest"))
    return _in_parts(data, lambda stays, rows: trees.predict(features(stays[rows]).toarray()))


def mimic(data: TrainingData, settings: Settings) -> Scorer:
    """Mimic learning (Che et al. 2016): boosted trees fitted to a deep network's outputs."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.neural_network import MLPClassifier

    features = _features(data, settings, _TREE_FEATURES)
    inputs, truth = features(data.train), _few_targets(data, "mimic")
    teacher = MLPClassifier((256, 128), alpha=0.01, early_stopping=True, n_iter_no_change=3, random_state=0)
    soft = teacher.fit(inputs, truth).predict_proba(inputs).clip(1e-4, 1 - 1e-4)
    logits = np.log(soft / (1 - soft))
    # Boosting reads every cell for every tree, so each pupil gets the features that tell most about its own group.
    counts = inputs.sum(axis=0)[:, None]
    strengths = (inputs.T @ (logits - logits.mean(axis=0))) ** 2 / (counts * (len(logits) - counts) + 1)
    pupils = [
        (
            own,
            HistGradientBoostingRegressor(learning_rate=0.2, random_state=0).fit(
                inputs[:, own].toarray(), wanted
            ),
        )
        for own, wanted in zip(np.argsort(-strengths.T)[:, :_PUPIL_FEATURES], logits.T, strict=True)
    ]

    def scores(stays: Stays, rows: slice) -> Floats:
        given = features(stays[rows]).toarray()
        return np.column_stack([pupil.predict(given[:, own]) for own, pupil in pupils])

    return _in_parts(data, scores)


def _trained_by_torch(name: str) -> Baseline:
    def baseline(data: TrainingData, settings: Settings) -> Scorer:
        walks = drawn_walks(data.train, data.vocabulary, DEFAULT_METAPATHS)
        return getattr(import_module("heteromed.training.baselines"), name)(
            replace(data, walks=walks), settings
        )

    return baseline


BASELINES: dict[str, Baseline] = {
    "popularity": popularity,
    "history": history,
    "ridge": ridge,
    "med2vec": _trained_by_torch("med2vec"),
    "skip-gram": _trained_by_torch("skip_gram"),
    "unsupervised": _trained_by_torch("unsupervised"),
    "forest": forest,
    "mimic": mimic,
}


def _in_parts(data: TrainingData, scores: Callable[[Stays, slice], Floats]) -> Scorer:
    def scorer(stays: Stays) -> Iterator[tuple[slice, Floats]]:
        return ((rows, scores(stays, rows)) for rows in in_parts(len(stays), len(data.vocabulary.diagnoses)))

    return scorer


def _features(data: TrainingData, settings: Settings, most: int) -> Callable[[Stays], csr_array]:
    """What the model sees, as columns: the commonest findings and main complaints, and a constant."""
    findings = np.flatnonzero(data.vocabulary.of_kinds(settings.inputs))

    def every(stays: Stays) -> csr_array:
        links = stays.links[:, findings]
        return hstack([links > 0, links == LEAD], "csr", np.float32)

    counts = every(data.train).sum(axis=0)
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))])
    return lambda stays: hstack(
        [every(stays)[:, kept], csr_array(np.ones((len(stays), 1)))], "csr", np.float32
    )


def _truth(data: TrainingData) -> csr_array:
    return data.train.links[:, data.vocabulary.first_diagnosis :].astype(np.float32)


def _few_targets(data: TrainingData, name: str) -> Floats:
    if not 2 <= len(data.vocabulary.diagnoses) <= _MOST_GROUPS:
        raise InputError(
            f"The baseline {name} is for 2 to {_MOST_GROUPS} groups. Use it with `evaluate --cohorts`."
        )
    return _truth(data).toarray()
