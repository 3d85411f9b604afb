"""How much each candidate looks like a real phrase, learned from the seeds alone."""

import numpy as np
from numpy.random import Generator
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier

from heteromed_loaders.notes.mining.corpus import LONGEST, STOP_WORDS, Array, Phrases, Uses

_TREES = 1000
_DRAWN_OF_EACH_CLASS = 100
_NEARBY_WORDS = 60


def phrase_quality(
    phrases: Phrases, uses: Uses, positive: Array, negative: Array, random: Generator
) -> Array:
    """Single words and longer phrases each get a forest of their own."""
    counts = np.bincount(uses.phrase, minlength=len(phrases))
    features = _features(phrases, uses, counts)
    quality = np.zeros(len(phrases))
    # A seed that never stands as a whole segment teaches nothing.
    positive = positive & (counts > 0)
    for rows in (phrases.length == 1, phrases.length > 1):
        quality[rows] = _vote(features[rows], positive[rows], negative[rows], random)
    return quality


def _vote(features: Array, positive: Array, negative: Array, random: Generator) -> Array:
    """Each unpruned tree sees a small balanced draw, which dilutes the real phrases among the negatives."""
    classes = [np.flatnonzero(negative), np.flatnonzero(positive)]
    votes = np.zeros(len(features))
    if not all(map(len, classes)):
        return votes
    labels = np.repeat([0, 1], _DRAWN_OF_EACH_CLASS)
    tree = ExtraTreeClassifier(random_state=np.random.RandomState(random.integers(2**31)))
    with config_context(skip_parameter_validation=True):
        for _ in range(_TREES):
            drawn = np.concatenate([random.choice(rows, _DRAWN_OF_EACH_CLASS) for rows in classes])
            grown = tree.fit(features[drawn], labels, check_input=False).tree_
            votes += grown.value[:, 0, 1][grown.apply(features)]
    return votes / _TREES


def _features(phrases: Phrases, uses: Uses, counts: Array) -> Array:
    corpus = phrases.corpus
    first, last = phrases.example, phrases.example + phrases.length - 1
    is_stop = corpus.is_one_of(STOP_WORDS)[corpus.words]
    in_documents = np.unique(corpus.document * len(corpus.vocabulary) + corpus.words) % len(corpus.vocabulary)
    idf = np.log((corpus.document[-1] + 1) / np.maximum(np.bincount(in_documents), 1))[corpus.words]
    end = uses.start + phrases.length[uses.phrase]

    def mean_over(values: Array, starts: Array, ends: Array) -> Array:
        sums = np.concatenate([[0], np.cumsum(values)])
        return (sums[ends] - sums[starts]) / (ends - starts)

    def enclosed_by(opening: str, closing: str) -> Array:
        before, after = corpus.words[uses.start - 1], corpus.words[end]
        return corpus.is_one_of(opening)[before] & corpus.is_one_of(closing)[after]

    shares = [
        enclosed_by('"“', '"”'),
        enclosed_by("([", ")]"),
        corpus.is_mark[uses.start - 1] & corpus.is_mark[end],
        corpus.after_hyphen[end - 1],
        corpus.capitalised[uses.start] & corpus.capitalised[end - 1],
        mean_over(idf * _recurs_nearby(corpus.words), uses.start, end),
    ]
    columns = [
        np.log1p(counts),
        is_stop[first],
        is_stop[last],
        mean_over(is_stop, first, last + 1),
        mean_over(idf, first, last + 1),
        *(phrases.share_of_uses(uses, flags) for flags in shares),
        *_cohesion(phrases, counts),
        *_completeness(phrases, counts),
    ]
    return np.ascontiguousarray(np.column_stack(columns), np.float32)


def _recurs_nearby(words: Array) -> Array:
    order = np.argsort(words, kind="stable")
    close = (np.diff(words[order]) == 0) & (np.diff(order) <= _NEARBY_WORDS)
    recurs = np.zeros(len(words), bool)
    recurs[order[1:][close]] = recurs[order[:-1][close]] = True
    return recurs


def _cohesion(phrases: Phrases, counts: Array) -> list[Array]:
    """How much more often a phrase occurs than its likeliest two parts would by chance."""
    product = np.ones(len(phrases))
    for cut in range(1, LONGEST):
        rows = np.flatnonzero(phrases.length > cut)
        left = phrases.at[cut - 1, phrases.example[rows]]
        right = phrases.at[phrases.length[rows] - cut - 1, phrases.example[rows] + cut]
        product[rows] = np.maximum(product[rows], (counts[left] + 1.0) * (counts[right] + 1.0))
    log_ratio = np.log((counts + 1.0) * len(phrases.corpus) / product)
    return [log_ratio, counts * log_ratio, counts / np.sqrt(product)]


def _completeness(phrases: Phrases, counts: Array) -> list[Array]:
    """A phrase's count against the commonest phrase one word shorter, and one word longer."""
    rows = np.flatnonzero(phrases.length > 1)
    shorter, longer = np.ones(len(phrases)), np.zeros(len(phrases))
    for shift in (0, 1):
        parts = phrases.at[phrases.length[rows] - 2, phrases.example[rows] + shift]
        shorter[rows] = np.maximum(shorter[rows], counts[parts])
        np.maximum.at(longer, parts, counts[rows])
    return [counts / shorter, longer / np.maximum(counts, 1)]
