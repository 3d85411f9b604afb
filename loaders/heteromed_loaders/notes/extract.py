"""Symptom mentions in text, each with its status. One pass finds the longest phrase at each word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from heteromed_loaders.notes.lexicon import (
    SENSATIONS,
    Lexicon,
    Meaning,
    Tokens,
    inflections,
    parse_lines,
    shipped,
)
from heteromed_loaders.notes.tokens import SENTENCE_ENDS, offsets, split, tokens_of

PRESENT, NEGATED, HISTORICAL, HYPOTHETICAL, OTHER_PERSON = (
    "present", "negated", "historical", "hypothetical", "other person",
)  # fmt: skip
# Where several cues reach a mention, the first of these wins.
_PRECEDENCE = (NEGATED, OTHER_PERSON, HYPOTHETICAL, HISTORICAL)
_REACH_FORWARDS, _REACH_BACKWARDS = 40, 8

_DISEASE_WORDS = frozenset(("disease", "syndrome", "disorder", "diseases", "syndromes", "disorders"))
_PREPOSITIONS = frozenset(("in", "of", "on", "over", "at", "to", "around", "behind", "from"))
_SITE_FILLERS = frozenset(
    ("the", "his", "her", "their", "my", "both", "left", "right", "bilateral", "l", "r")
)
_DURATIONS = frozenset(
    unit + ending
    for unit in ("minute", "hour", "hr", "day", "d", "week", "wk", "month", "mo", "year", "yr")
    for ending in ("", "s")
) | {"long", "recent", "short", "brief", "acute"}
_CLAUSE_OPENERS = frozenset(
    ("he", "she", "patient", "pt", "they", "i", "there", "has", "reports", "with", "+")
)
_DENIALS = frozenset(("no", "none", "denies", "denied", "negative", "neg", "absent"))
_ITEM_ENDS = frozenset((",", "with", "w"))
_END = ""


@dataclass(slots=True)
class Mention:
    start: int
    end: int
    concept: str
    status: str


@dataclass(frozen=True, slots=True)
class _Cue:
    status: str | None
    looks_back: bool = False
    stops: bool = False
    one_item: bool = False


class Extractor:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._site_words = {word for site in lexicon.sites for word in site}
        listed = {str(line.name): line.wordings for line in parse_lines(shipped("cues"))}
        self._informants = {tokens_of(it) for it in listed.pop("informant")}
        self._before_informants = {tokens_of(it)[-1] for it in listed.pop("informant before")}
        one_item = listed.pop("one item")
        phrases: dict[Tokens, _Cue | Meaning] = {(mark,): _Cue(None, stops=True) for mark in SENTENCE_ENDS}
        # A review of systems lists findings after "(+)" and "(-)".
        phrases |= {tokens_of("+"): _Cue(None, stops=True), tokens_of("(-)"): _Cue(NEGATED)}
        for name, wordings in listed.items():
            status, _, side = name.rpartition(" ")
            for wording in wordings:
                forms = inflections(wording) if status == OTHER_PERSON else {tokens_of(wording)}
                cue = _Cue(
                    status or None, side == "after", stops=name == "stop", one_item=wording in one_item
                )
                phrases.update(dict.fromkeys(forms, cue))
        self._trie: dict[str, Any] = {}
        for words, value in (phrases | lexicon.meanings).items():
            node = self._trie
            for word in words:
                node = node.setdefault(word, {})
            node[_END] = value

    def mentions(self, text: str, spans: Iterable[tuple[int, int]]) -> list[Mention]:
        """The mentions within these spans of the text, in order."""
        found = []
        for start, end in spans:
            pieces = split(text[start:end])
            if in_tokens := self._scan(pieces):
                places = offsets(pieces)
                for mention in in_tokens:
                    mention.start, mention.end = (
                        start + places[2 * mention.start],
                        start + places[2 * mention.end - 1],
                    )
                found += in_tokens
        return found

    def concepts_of(self, phrase: str) -> tuple[str, ...]:
        """What the phrase means as a whole, if it is one mention."""
        mentions = self.mentions(phrase, [(0, len(phrase))])
        return tuple(it.concept for it in mentions if (it.start, it.end) == (0, len(phrase)))

    def _scan(self, pieces: list[str]) -> list[Mention]:
        """Mentions whose start and end count tokens."""
        # The padding lets every rule look a few tokens ahead, or behind the first.
        words = [*pieces[1::2], *"\0" * 5]
        trie = self._trie
        found: list[Mention] = []
        # Each status in force, with the last token that it reaches.
        reach: dict[str, int] = {}
        done = clause_start = last_cue = 0
        for start in [n for n, word in enumerate(words[:-5]) if word in trie]:
            if start < done:
                continue
            value, end = self._longest(words, start)
            if value is None:
                continue
            done = end
            # "No change" denies nothing, but "no change in vision" does.
            if words[start] == "no" and isinstance(self._longest(words, start + 1)[0], Meaning):
                value, done = _Cue(NEGATED), start + 1
            if reach and _opens_clause(words, pieces, last_cue, start):
                reach.clear()
            last_cue = done
            if isinstance(value, Meaning):
                if value.concepts and words[done] not in _DISEASE_WORDS:
                    status = self._status(value, words, start, done, reach)
                    concepts, start, done = self._with_site(value.concepts, words, start, done)
                    found += [
                        Mention(start, done, it, status)
                        for it in concepts
                        if it not in self._lexicon.blocked_concepts
                    ]
            elif value.stops:
                reach.clear()
                clause_start = done
            elif value.status and value.looks_back:
                _mark_backwards(found, value.status, words, start, clause_start)
            elif value.status and self._applies(value.status, words, start, done):
                reach[value.status] = max(
                    reach.get(value.status, 0), _last_reached(value, words, start, done)
                )
            elif value.status == OTHER_PERSON:
                reach.pop(OTHER_PERSON, None)
        return found

    def _longest(self, words: Sequence[str], start: int) -> tuple[_Cue | Meaning | None, int]:
        """The longest phrase that starts here, and where it ends."""
        value, end, place = None, start, start
        node = self._trie
        while words[place] in node:
            node, place = node[words[place]], place + 1
            if _END in node:
                value, end = node[_END], place
        return value, end

    def _status(
        self, meaning: Meaning, words: Sequence[str], start: int, end: int, reach: dict[str, int]
    ) -> str:
        # "Fever: no" and "pain-free"
        answered_no = words[end] == ":" and words[end + 1] in _DENIALS
        if meaning.denies or answered_no or (words[end] == "free" and words[end + 1] != "of"):
            return NEGATED
        if not reach:
            return PRESENT
        return next((status for status in _PRECEDENCE if reach.get(status, -1) >= start), PRESENT)

    def _applies(self, status: str, words: Sequence[str], start: int, end: int) -> bool:
        if status == HISTORICAL:
            # "A three-day history of fever" is the present illness.
            return words[start - 1] not in _DURATIONS and words[start - 2] not in _DURATIONS
        if status == OTHER_PERSON:
            before = words[start - 2] if words[start - 1] in _SITE_FILLERS else words[start - 1]
            tells = (words[end],) in self._informants or tuple(words[end : end + 2]) in self._informants
            return words[start] in ("family", "fh", "fhx", "sick") or not (
                tells or before in self._before_informants
            )
        # In "Fever: no", the denial is the answer to what precedes it.
        return not (words[start - 1] == ":" and words[end] == ",")

    def _with_site(
        self, concepts: tuple[str, ...], words: Sequence[str], start: int, end: int
    ) -> tuple[tuple[str, ...], int, int]:
        """Widen "pain" to "knee pain", or to "pain in the left knee"."""
        if concepts[0] not in SENSATIONS:
            return concepts, start, end
        sites = self._lexicon.sites
        if words[start - 1] in self._site_words:
            for first in range(max(start - 3, 0), start):
                if site := sites.get(tuple(words[first:start])):
                    return self._named(site, concepts[0]), first, end
        first = end + 1 if words[end] in _PREPOSITIONS else end
        while words[first] in _SITE_FILLERS:
            first += 1
        # Without a preposition, only an adjective takes a site: "swollen ankles".
        if words[first] in self._site_words and (
            words[end] in _PREPOSITIONS or words[start] not in SENSATIONS
        ):
            for last in range(first + 3, first, -1):
                if site := sites.get(tuple(words[first:last])):
                    return self._named(site, concepts[0]), start, last
        return concepts, start, end

    def _named(self, site: str, sensation: str) -> tuple[str, ...]:
        """The lexicon may know the pair by another name: "head pain" is "headache"."""
        name = f"{site} {sensation}"
        known = self._lexicon.meanings.get(tuple(name.split()))
        return known.concepts if known else (name,)


def _last_reached(cue: _Cue, words: Sequence[str], start: int, end: int) -> int:
    if words[start] == "non":
        return end
    last = end + _REACH_FORWARDS
    if cue.one_item:
        return next((n for n, word in enumerate(words[end:last], end) if word in _ITEM_ENDS), last)
    return last


def _opens_clause(words: Sequence[str], pieces: Sequence[str], first: int, last: int) -> bool:
    """Whether a new statement starts between two tokens: "no fever, she has a cough", or a labelled line."""
    for n in range(first, last + 1):
        if words[n] == "," and n < last and words[n + 1] in _CLAUSE_OPENERS:
            return True
        if "\n" in pieces[2 * n] and (":" in words[n + 1 : n + 3] or words[n] in _CLAUSE_OPENERS):
            return True
    return False


def _mark_backwards(
    found: Sequence[Mention], status: str, words: Sequence[str], cue: int, clause_start: int
) -> None:
    """A cue reaches back over the nearest mention, and over those listed with it."""
    limit = _REACH_BACKWARDS
    for mention in reversed(found):
        if (
            mention.start < clause_start
            or cue - mention.end > limit
            or words[mention.end : cue][-1:] == [","]
        ):
            return
        if mention.status == PRESENT:
            mention.status = status
        cue, limit = mention.start, 3
        if words[cue - 1] == ",":
            cue -= 1
