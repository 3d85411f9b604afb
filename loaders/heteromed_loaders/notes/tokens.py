"""Words and marks, with their offsets."""

import re
from itertools import accumulate

# A blank line ends a sentence, and so does a line that starts a list item. Other line breaks only wrap text.
_TOKEN = re.compile(r"(\d+(?:\.\d+)+|[^\W_]+|[.;:?!/,()+&]|\n(?=[ \t\r]*[\n*•-]))")
SENTENCE_ENDS = frozenset(".;?!\n")


def split(text: str) -> list[str]:
    """Lower-case tokens at odd places, and what lies between them at even ones."""
    # This one letter would grow longer in lower case, and shift every offset.
    return _TOKEN.split(text.replace("İ", "I").lower())


def offsets(pieces: list[str]) -> list[int]:
    """Token `n` of the pieces starts at entry `2 * n`, and ends at the next."""
    return list(accumulate(map(len, pieces)))


def tokens_of(phrase: str) -> tuple[str, ...]:
    return tuple(split(phrase)[1::2])
