"""The parts of a note that were known on arrival. The rest was written with the answer in hand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache


class _Heading(Enum):
    STORY = "chief complaint or present illness"
    CHECK = "review of systems or examination"
    ADMISSION_CHECK = "the same, and said to be on admission"
    PART = "a part of the section that it stands in"
    LATE = "written after arrival"
    OTHER = "known, and not read"
    UNKNOWN = "a title that we do not know"


_BODY_PARTS = (
    r"general|gen|general appearance|appearance|constitutional|vitals?|vital signs|vs|t|temp|hr|bp|rr|heent|head|eyes?"
    r"|ears?|ent|nose|mouth|throat|neck|chest|breasts?|lungs?|pulm(onary)?|resp(iratory)?|heart|cor|cv|cvs|cardiac"
    r"|cardiovascular|vascular|pulses|abd(omen|ominal)?|gi|gastrointestinal|gu|genitourinary|rectal|pelvic|back"
    r"|spine|ext(r|remities)?|msk|musculoskeletal|skin|derm|integumentary|lymph( nodes|atic)?|neuro(logic(al)?)?"
    r"|mental status|cranial nerves|motor|sensory|sensation|reflexes|gait|coordination|psych(iatric)?|endocrine"
    r"|hematologic|onset|duration|location|severity|quality|(associated )?symptoms|positives?|negatives?|denies|reports"
)
_EXAM = r"((physical |clinical )?(exam|examination|findings)|pe)"
_ON_ARRIVAL = r"(on|at|upon) (the time of )?(admission|arrival|presentation)"
# The first pattern that fits decides.
_PATTERNS = [
    (_Heading.OTHER, r"(admission|discharge) date|date of \w+"),
    (_Heading.PART, r"(nasal|vaginal|nipple|ear|eye) discharge"),
    (_Heading.LATE, r".*\b(discharge|course|d/c|disposition|follow ?up|addendum|outcome|progress|evolution)\b.*"),
    (_Heading.OTHER, r".*\b(diagnos[ie]s|dx|assessment|impression|plan|a/p|a&p|problem list|conclusions?)\b.*"),
    (_Heading.STORY, r"(chief|presenting|main) (complaints?|concern|problem|symptoms?)|c/?c|complaints?"),
    (_Heading.STORY, r"reason for (visit|admission|consultation|presentation)|(case |clinical )?presentation"),
    (_Heading.STORY, r"((brief )?history of (the )?)?(present(ing)?|current) (illness|complaint)"),
    (_Heading.STORY, r"hpi|hpc|subjective|triage( note)?"),
    (_Heading.ADMISSION_CHECK, rf"(admission|admitting|initial) {_EXAM}|({_EXAM} )?{_ON_ARRIVAL}|admission"),
    (_Heading.CHECK, rf"review of (systems|symptoms)|systems review|ros|(on )?{_EXAM}|o/e|objective"),
    (_Heading.PART, _BODY_PARTS),
    (_Heading.OTHER, r".*\b(history|medications?|meds|allergies|results|labs|laboratory|imaging|studies)\b.*"),
    (_Heading.OTHER, r".*\b(procedures?|instructions|treatment|recommendations?|discussion|problems)\b.*"),
    (_Heading.OTHER, r"pmh|pmhx|psh|fh|fhx|sh|service|attending"),
]  # fmt: skip
_DECORATION = " \t\r#*_=>[]-"
_LONGEST_HEADING = 70
# A heading ends at a colon or a spaced dash, or is a short line that starts with a capital.
_HEADING_END = re.compile(r":| - |\n(?=([ \t#*_=>\[-]*+[A-Z][^\n:.,]{1,60}+)\n)")
_LAST_WORDS = re.compile(r"[A-Za-z&/'() \t*_-]*")
_SENTENCE_WORDS = re.compile(
    r"\b(was|were|is|are|had|has|showed|revealed|he|she|patient|a|with|no|for)\b(?![/&])"
)


@dataclass(frozen=True)
class Sections:
    has_headings: bool
    # Start and end offsets. For a note without headings, the whole note.
    spans: list[tuple[int, int]]


def arrival_sections(text: str) -> Sections:
    spans: list[tuple[int, int]] = []
    start: int | None = None
    has_headings = late = in_check = False
    for heading, first, last in _headings(text):
        # An unknown title within an examination is a body system, unless a blank line sets it apart.
        if heading is _Heading.UNKNOWN and in_check and not text.endswith(("\n\n", "\n\r\n"), 0, first):
            continue
        if heading in (_Heading.CHECK, _Heading.ADMISSION_CHECK) and not has_headings:
            # What leads straight up to the examination is the story, although it has no heading.
            start = 0
        has_headings |= heading is not _Heading.UNKNOWN
        if start is not None:
            spans.append((start, max(first, start)))
        # An examination after the course may be the one at discharge.
        late = heading is _Heading.LATE or (late and heading is not _Heading.STORY)
        in_check = heading is _Heading.ADMISSION_CHECK or (heading is _Heading.CHECK and not late)
        start = last if in_check or heading is _Heading.STORY else None
    if start is not None:
        spans.append((start, len(text)))
    return Sections(has_headings, spans if has_headings else [(0, len(text))])


def _headings(text: str) -> Iterator[tuple[_Heading, int, int]]:
    """Each heading with its start and end."""
    # With a line break in front, a match's end in `padded` is one more than in the text.
    padded = f"\n{text}\n"
    for match in _HEADING_END.finditer(padded):
        if line := match[1]:
            if heading := _line_heading(line):
                yield heading, match.start(), match.start() + len(line)
            continue
        before = padded[max(match.start() - _LONGEST_HEADING, 0) : match.start()]
        if found := _heading_before(before[max(before.rfind("\n"), 0) :], match[0] == ":"):
            yield found[0], match.start() - 1 - found[1], match.end() - 1


@lru_cache(maxsize=4096)
def _line_heading(line: str) -> _Heading | None:
    words = line.strip(_DECORATION)
    heading = _named(words)
    # A wrapped sentence can leave a heading's words alone on a line.
    fits = len(words.split()) <= 4 or words.isupper() or heading in (_Heading.STORY, _Heading.ADMISSION_CHECK)
    return heading if fits and heading is not _Heading.PART else None


@lru_cache(maxsize=4096)
def _heading_before(before: str, has_colon: bool) -> tuple[_Heading, int] | None:
    """The heading that ends this piece of a line, and its length."""
    run = _LAST_WORDS.match(before[::-1])
    assert run
    length = run.end()
    words = before[len(before) - length :].strip(_DECORATION).split()
    starts_line = before.startswith("\n") and not before[: len(before) - length].strip(
        _DECORATION + "\n0123456789."
    )
    if not words or not (starts_line or has_colon):
        return None
    # Where line breaks were lost, the heading is only the last few words.
    for first, word in enumerate(words if has_colon else words[:1]):
        heading = _named(" ".join(words[first:]))
        is_whole = first == 0 and (starts_line or before[: len(before) - length].endswith("."))
        is_late = heading is _Heading.LATE and len(words) - first <= 2
        if heading is _Heading.PART:
            return None
        if heading and (is_whole or is_late or word[0].isupper()):
            return heading, len(before) - before.rfind(word) if first else length
    title = " ".join(words)
    return (
        (_Heading.UNKNOWN, length)
        if starts_line and has_colon and (title.istitle() or title.isupper())
        else None
    )


@lru_cache(maxsize=4096)
def _named(words: str) -> _Heading | None:
    name = " ".join(re.sub(r"\(.*", "", words).lower().replace("-", " ").split())
    # Running text can hold the same words: "the course was as follows:".
    if _SENTENCE_WORDS.search(name) and not name.startswith("reason for"):
        return None
    return next((heading for heading, pattern in _PATTERNS if re.fullmatch(pattern, name)), None)
