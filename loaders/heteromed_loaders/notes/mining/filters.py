"""Phrase mining finds "mitral valve" as readily as a symptom. These filters keep what behaves like one."""

import re

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from heteromed_loaders.notes.lexicon import Lexicon, Tokens
from heteromed_loaders.notes.mining.corpus import STOP_WORDS, Array, Phrases
from heteromed_loaders.terminology import icd

_UNITS = frozenset(
    ("mg", "g", "kg", "ml", "l", "dl", "cm", "mm", "mmhg", "mmol", "meq", "iu", "bpm", "cc", "mcg", "ng")
)
_DISEASE = re.compile(
    r"(itis|oma|omas|osis|iasis|pathy|emia|penia)$|^(disease|syndrome|disorder|infection|cancer|failure|tumor)s?$"
)
_NOT_ADVERBS = ("megaly", "anomaly", "belly", "scaly")
_FOLDS = 3


def known_terms() -> set[Tokens]:
    """The names of diseases and procedures in ICD, up to their first comma or bracket."""
    entries = icd.entries().filter(
        ~pl.col("code").str.contains(r"^(R|7[89]\d)"), pl.col("system") != "icd10pcs"
    )
    heads = (
        entries["name"]
        .str.to_lowercase()
        .str.replace(r"[,(\[].*", "")
        .str.replace(r"^(other|unspecified|acute|chronic) ", "")
    )
    return {tuple(words) for words in heads.unique().str.extract_all(r"[a-z0-9]+").to_list()}


def unfit(words: Tokens, lexicon: Lexicon, diseases: set[Tokens]) -> bool:
    """Measurements, adverbs and symbols, as in the published method; also diseases and dangling words."""
    return (
        any(not word.isalpha() or word in _UNITS or len(word) < 2 for word in words)
        or any(word.endswith("ly") and not word.endswith(_NOT_ADVERBS) for word in words)
        or any(_DISEASE.search(word) for word in words)
        or words in diseases
        or words in lexicon.meanings
        or words in lexicon.sites
        or not STOP_WORDS.isdisjoint((words[0], words[-1]))
        or not {"and", "or", "with", "without", "no"}.isdisjoint(words)
    )


def symptom_likeness(phrases: Phrases, seeds: Array) -> Array:
    """The chance that a phrase is a symptom, from the words that stand beside it.

    Each phrase is judged by a model that has not seen it, so that being no seed does not count against it.
    """
    corpus, uses = phrases.corpus, phrases.occurrences
    end = uses.start + phrases.length[uses.phrase]
    in_seed = np.zeros(len(corpus), bool)
    for offset in range(phrases.length.max()):
        in_seed[uses.start[seeds[uses.phrase] & (phrases.length[uses.phrase] > offset)] + offset] = True
    # A neighbour that is itself a symptom says the same, whichever one it is.
    size = len(corpus.vocabulary) + 1
    context = np.where(in_seed, size - 1, corpus.words)
    places = (uses.start - 2, uses.start - 1, end, end + 1)
    columns = np.concatenate([context[place] + n * size for n, place in enumerate(places)])
    counts = np.bincount(uses.phrase)
    shares = csr_array(
        (np.tile(1 / counts[uses.phrase], 4), (np.tile(uses.phrase, 4), columns)), (len(phrases), 4 * size)
    )
    features = shares[:, np.flatnonzero(np.bincount(shares.indices) >= 5)].sqrt()

    likeness = np.zeros(len(phrases))
    fold = np.arange(len(phrases)) % _FOLDS
    for held_out in range(_FOLDS):
        seen = fold != held_out
        if features.shape[1] and len(set(seeds[seen])) == 2 and not seen.all():
            model = LogisticRegression(alpha=1 / 3, class_weight={True: 4}, max_iter=200).fit(
                features[seen], seeds[seen]
            )
            likeness[~seen] = model.predict_proba(features[~seen])[:, 1]
    return likeness
