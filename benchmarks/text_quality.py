"""How well symptoms and their negation are found, on public annotated text.

Each set is cut in two by a hash. Rules and lists were adjusted on the `working` halves only.
"""

import gzip
import json
import zlib
from collections import Counter
from pathlib import Path

from heteromed_loaders.notes.extract import NEGATED, Extractor
from heteromed_loaders.notes.lexicon import Lexicon, Meaning
from heteromed_loaders.notes.reading import Reading
from heteromed_loaders.notes.texts import Note
from heteromed_loaders.notes.tokens import tokens_of

HALVES = ("working", "held out")


def json_lines(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def in_half(key, half):
    return half == "all" or HALVES[zlib.crc32(str(key).encode()) % 2] == half


def scores(right, found, recalled, true):
    precision, recall = right / max(found, 1), recalled / max(true, 1)
    return {
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall or 1),
    }


def agreement(pairs):
    """`pairs` counts (said, true)."""
    both = pairs[True, True]
    return scores(both, both + pairs[True, False], both, both + pairs[False, True])


def maccrobat(data: Path, lexicon, half):
    """Overlap with `Sign_symptom` spans, and negation on the spans that were found."""
    extractor, counts, negation = Extractor(lexicon), Counter(), Counter()
    for case in json_lines(data / "maccrobat/cases.jsonl.gz"):
        if not in_half(case["pmid"], half):
            continue
        sections = Reading().sections(Note(data, 1, "", case["text"], None))
        found = {(it.start, it.end): it.status for it in extractor.mentions(case["text"], sections.spans)}
        gold = [it for it in case["entities"] if it["type"] == "Sign_symptom"]
        overlaps = [
            (span, n)
            for span in found
            for n, entity in enumerate(gold)
            if any(start < span[1] and span[0] < end for start, end in entity["spans"])
        ]
        matched = {n: span for span, n in overlaps}
        counts.update(right=len(dict(overlaps)), found=len(found), recalled=len(matched), true=len(gold))
        negation.update(
            (found[span] == NEGATED, gold[n].get("polarity") == "NEG") for n, span in matched.items()
        )
    return scores(**counts), agreement(negation)


def negex_rows(data: Path):
    with gzip.open(data / "negex-kit/sentences.tsv.gz", "rt", encoding="utf-8") as file:
        rows = [line.rstrip("\n").split("\t") for line in file][1:]
    return [(condition, sentence, negation == "Negated") for _, condition, sentence, negation, *_ in rows]


def says_negated(lexicon, condition, sentence):
    """The condition is given, as it is to every system on this kit. One that is not found is affirmed."""
    lexicon.meanings = {tokens_of(condition): Meaning(("given",))} if tokens_of(condition) else {}
    mentions = Extractor(lexicon).mentions(sentence, [(0, len(sentence))])
    # The kit writes the intended mention in capitals.
    meant = [it for it in mentions if sentence[it.start : it.end].isupper()] or mentions
    return bool(meant) and meant[0].status == NEGATED


def negex_kit(data: Path):
    lexicon = Lexicon()
    return agreement(Counter((says_negated(lexicon, *row[:2]), row[2]) for row in negex_rows(data)))
