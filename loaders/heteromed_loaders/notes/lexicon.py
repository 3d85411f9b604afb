"""Which wordings mean which symptoms.

A lexicon file has a line for each concept: `name`, or `name: wording, wording`. A wording that starts with `!`
denies the symptom. A line that starts with `-` blocks its phrases, and `#` starts a comment.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from heteromed_cypher.errors import InputError
from heteromed_loaders.notes.tokens import tokens_of
from heteromed_loaders.terminology.cached import cached_file

Tokens = tuple[str, ...]

# These join a body site to make a narrower concept.
SENSATIONS = (
    "pain", "swelling", "numbness", "tingling", "stiffness", "weakness", "tenderness", "erythema", "itching",
    "bruising", "burning", "cramps", "twitching", "rash", "mass", "bleeding", "discomfort", "edema", "lesion",
    "ulcer", "nodule", "deformity", "discoloration", "heaviness",
)  # fmt: skip
_MOST_WORDS = 40
_BRITISH = (
    ("hem", "haem"), ("emi", "aemi"), ("edem", "oedem"), ("rrhea", "rrhoea"), ("pne", "pnoe"), ("esthes", "aesthes"),
    ("melen", "melaen"), ("fec", "faec"), ("color", "colour"), ("behavior", "behaviour"), ("labor", "labour"),
    ("goiter", "goitre"), ("gynec", "gynaec"),
)  # fmt: skip


@dataclass(frozen=True)
class Meaning:
    """No concepts means that the wording is blocked."""

    concepts: tuple[str, ...]
    denies: bool = False


@dataclass(frozen=True)
class Line:
    name: str | None
    wordings: list[str]


def shipped(name: str) -> str:
    return (Path(__file__).parent / f"words/{name}.txt").read_text("utf-8")


def parse_lines(text: str, source: str = "The lexicon") -> Iterator[Line]:
    """A line without a name blocks its wordings."""
    for number, whole in enumerate(text.splitlines(), 1):
        line = re.split(r"(?:^|\s)#", whole)[0].strip()
        if not line:
            continue
        name, _, listed = (None, "", line[1:]) if line.startswith("-") else line.partition(":")
        wordings = [wording.strip() for wording in listed.split(",") if wording.strip()]
        for phrase in wordings if name is None else [name, *wordings]:
            if not re.search(r"[^\W_]", phrase) or len(tokens_of(phrase)) > _MOST_WORDS:
                raise InputError(
                    f"{source}, line {number}: {phrase[:80]!r} is not a phrase of 1 to {_MOST_WORDS} words. "
                    "Write `name`, `name: wording, wording` or `-blocked phrase`."
                )
        yield Line(name and " ".join(name.lower().split()), wordings)


class Lexicon:
    """The user's own lines come first, then our list, ICD-10-CM chapter R, and MeSH if it has been loaded."""

    def __init__(self, own: str = "", mesh: str = "") -> None:
        self.meanings: dict[Tokens, Meaning] = {}
        self.blocked_concepts: set[str] = set()
        self.sites = {
            form: str(line.name)
            for line in parse_lines(shipped("sites"))
            for wording in [str(line.name), *line.wordings]
            for form in inflections(wording)
        }
        self._add(shipped("symptoms"), overrides=True)
        for text in (cached_file("chapter-r.txt").read_text("utf-8"), mesh):
            self._add(text, overrides=False)
        self._add(own, overrides=True)

    def _add(self, text: str, overrides: bool) -> None:
        added: dict[Tokens, Meaning] = {}
        for line in parse_lines(text):
            if line.name is None:
                self._block(line.wordings, added)
            elif concepts := self._concepts_named(line.name, overrides):
                self.blocked_concepts -= set(concepts)
                for wording in [line.name, *line.wordings]:
                    for form in inflections(wording):
                        # A wording under two names, such as N/V, means both.
                        earlier = added[form].concepts if overrides and form in added else ()
                        added[form] = Meaning(
                            tuple(dict.fromkeys([*earlier, *concepts])), wording.startswith("!")
                        )
        self.meanings = self.meanings | added if overrides else added | self.meanings

    def _block(self, phrases: Sequence[str], added: dict[Tokens, Meaning]) -> None:
        for phrase in phrases:
            # Blocking a concept by its name also blocks its other wordings.
            self.blocked_concepts.add(" ".join(phrase.lower().split()))
            added.update(dict.fromkeys(inflections(phrase), Meaning(())))

    def _concepts_named(self, name: str, overrides: bool) -> tuple[str, ...]:
        """A name that is already a wording joins that concept, so that synonyms from two lists stay one."""
        words = tokens_of(name)
        known = self.meanings.get(words)
        if known and (known.concepts or not overrides):
            return known.concepts
        return (self._sited(words) or name,)

    def _sited(self, words: Tokens) -> str | None:
        for cut in range(1, len(words)):
            sensation = self.meanings.get(words[cut:], Meaning(())).concepts
            if words[:cut] in self.sites and len(sensation) == 1 and sensation[0] in SENSATIONS:
                return f"{self.sites[words[:cut]]} {sensation[0]}"
        return None


def inflections(wording: str) -> set[Tokens]:
    american = british = wording.lower().removeprefix("!")
    for letters, replacement in _BRITISH:
        british = british.replace(letters, replacement)
    forms = {tokens_of(american), tokens_of(british.replace("haemi", "hemi").replace("aae", "ae"))}
    return forms | {(*form[:-1], _plural(form[-1])) for form in forms if form and len(form[-1]) > 2}


def _plural(word: str) -> str:
    if word.endswith("is"):
        return f"{word[:-2]}es"
    if re.search("[^aeiou]y$", word):
        return f"{word[:-1]}ies"
    return f"{word}es" if word.endswith(("ss", "sh", "ch", "x")) else f"{word}s"
