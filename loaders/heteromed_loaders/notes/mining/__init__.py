"""New symptom phrases from a hospital's own notes, by the method of AutoPhrase (Shang et al. 2018)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.notes.mining.corpus import Corpus, Phrases
from heteromed_loaders.notes.mining.filters import known_terms, symptom_likeness, unfit
from heteromed_loaders.notes.mining.quality import phrase_quality
from heteromed_loaders.notes.mining.segmentation import segment

_LEAST_QUALITY = 0.5
_LEAST_LIKENESS = 0.5


@dataclass(frozen=True)
class Mined:
    phrase: str
    count: int
    quality: float
    likeness: float
    # Likelier a symptom than not. The others are written out too, but commented out.
    accepted: bool


def mine(texts: Iterable[str], lexicon: Lexicon, min_count: int = 10, seed: int = 0) -> list[Mined]:
    """Well-formed phrases that the lexicon lacks, the most symptom-like first."""
    phrases = Phrases(Corpus(texts), min_count)
    extractor = Extractor(lexicon)
    seeds = np.array([extractor.concepts_of(text) != () for text in phrases.texts], bool)
    names = known_terms()
    known = np.array([words in names or words in lexicon.meanings for words in phrases.words], bool)
    if not seeds.any():
        return []

    random = np.random.default_rng(seed)
    uses = phrases.occurrences
    for _ in range(2):
        # The second round counts whole segments only, so "pain in" no longer borrows from "pain in throat".
        quality = phrase_quality(phrases, uses, seeds, ~(seeds | known), random)
        uses = segment(phrases, uses, np.where(seeds, np.maximum(quality, _LEAST_QUALITY), quality), seeds)
    counts = np.bincount(uses.phrase, minlength=len(phrases))
    likeness = symptom_likeness(phrases, seeds)
    found = [
        Mined(
            phrases.texts[n],
            int(counts[n]),
            float(quality[n]),
            float(likeness[n]),
            bool(likeness[n] >= _LEAST_LIKENESS),
        )
        for n in np.flatnonzero(~seeds & (quality >= _LEAST_QUALITY) & (counts >= min_count / 2))
        if not unfit(phrases.words[n], lexicon, names)
        # "High fever" is already found as fever, and as a phrase of its own would only hide it.
        and not extractor.mentions(phrases.texts[n], [(0, len(phrases.texts[n]))])
    ]
    return sorted(found, key=lambda it: (-it.likeness, it.phrase))


def lexicon_text(mined: list[Mined]) -> str:
    header = (
        "# Phrases mined from notes. Review them before use: delete what is not a symptom, and remove the #\n"
        "# before any that is. To join one to a known symptom, write `known name: phrase`.\n"
    )
    return header + "".join(
        f"{'' if it.accepted else '# '}{it.phrase}\t"
        f"# count {it.count}\tquality {it.quality:.2f}\tsymptom-like {it.likeness:.2f}\n"
        for it in mined
    )
