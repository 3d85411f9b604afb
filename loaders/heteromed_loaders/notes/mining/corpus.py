"""Notes as one array of word numbers, and the phrases that are frequent in it."""

import logging
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import numpy.typing as npt
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

log = logging.getLogger("heteromed")

Array = npt.NDArray[Any]
LONGEST = 6
MOST_WORDS = 20_000_000
# These are on the usual list, but are clinical words too.
STOP_WORDS = ENGLISH_STOP_WORDS - {"back", "side", "full", "empty", "thick", "thin"}

_TOKEN = re.compile(r"\d+(?:\.\d+)+|[^\W_]+|(?<=\w)-(?=\w)|[^\w\s]|\n\s*\n")


class Corpus:
    """Marks are tokens too, and no phrase crosses one. A hyphen within a word only flags its neighbours."""

    def __init__(self, texts: Iterable[str]) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        tokens, ends = array("i", [numbers["."]] * LONGEST), []
        for text in texts:
            tokens.extend(map(numbers.__getitem__, [*_TOKEN.findall(text), "."]))
            ends.append(len(tokens))
            if len(tokens) > MOST_WORDS:
                log.warning("Mining stops after the first %s words, which is plenty.", f"{MOST_WORDS:,}")
                break
        tokens.extend([numbers["."]] * LONGEST)
        spelled = np.frombuffer(tokens, np.int32)
        vocabulary, lowered = np.unique(
            np.array([word.lower() for word in numbers], object), return_inverse=True
        )
        self.vocabulary: list[str] = vocabulary.tolist()
        is_hyphen = spelled == numbers.get("-", -1)
        kept = np.flatnonzero(~is_hyphen)

        self.words: Array = lowered[spelled[kept]]
        self.document: Array = np.searchsorted(ends, kept, side="right")
        self.capitalised: Array = np.array([word[0].isupper() for word in numbers])[spelled[kept]]
        self.after_hyphen: Array = is_hyphen[kept - 1]
        self.is_mark: Array = ~np.array([word[0].isalnum() for word in self.vocabulary])[self.words]

    def __len__(self) -> int:
        return len(self.words)

    def is_one_of(self, words: Iterable[str]) -> Array:
        """For each word of the vocabulary."""
        wanted = set(words)
        return np.array([word in wanted for word in self.vocabulary])


@dataclass(frozen=True)
class Uses:
    """Places where phrases stand."""

    start: Array
    phrase: Array


class Phrases:
    """Every run of up to six words that occurs `min_count` times, numbered by length."""

    def __init__(self, corpus: Corpus, min_count: int) -> None:
        self.corpus = corpus
        # Row n holds the phrase of n + 1 words that starts at each place, or -1.
        self.at: Array = np.full((LONGEST, len(corpus)), -1, np.int32)
        starts = np.flatnonzero(~corpus.is_mark)
        keys = corpus.words[starts]
        examples, lengths, total = [], [], 0
        for row in range(LONGEST):
            _, first, inverse, counts = np.unique(
                keys, return_index=True, return_inverse=True, return_counts=True
            )
            frequent = counts >= min_count
            examples.append(starts[first[frequent]])
            lengths.append(np.full(frequent.sum(), row + 1))
            self.at[row, starts] = np.where(frequent, total + np.cumsum(frequent) - 1, -1)[inverse]
            total += int(frequent.sum())
            # A longer phrase can only be frequent where both of its overlapping parts are.
            starts = starts[(self.at[row, starts] >= 0) & (self.at[row, starts + 1] >= 0)]
            keys = (
                self.at[row, starts].astype(np.int64) * len(corpus.vocabulary)
                + corpus.words[starts + row + 1]
            )
        self.example: Array = np.concatenate(examples)
        self.length: Array = np.concatenate(lengths)
        self.words = [
            tuple(corpus.vocabulary[word] for word in corpus.words[start : start + length])
            for start, length in zip(self.example, self.length, strict=True)
        ]
        self.texts = [" ".join(words) for words in self.words]
        rows, starts = np.nonzero(self.at >= 0)
        self.occurrences = Uses(starts, self.at[rows, starts])

    def __len__(self) -> int:
        return len(self.length)

    def share_of_uses(self, uses: Uses, flags: Array) -> Array:
        """For each phrase, the mean of `flags` over its uses."""
        counts = np.bincount(uses.phrase, minlength=len(self))
        return np.bincount(uses.phrase, flags, len(self)) / np.maximum(counts, 1)
