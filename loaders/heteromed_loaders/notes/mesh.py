"""MeSH's branch C23 as lexicon lines, from NLM's descriptor file or from a pair of tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import Files, Text
from heteromed_loaders.files.survey import opened

_SIGNS_AND_SYMPTOMS = "C23.888"
# Most of the rest of C23 is diseases and their mechanisms. These branches can be seen at the bedside.
_BEDSIDE_BRANCHES = (
    "C23.300.035", "C23.300.070", "C23.300.122", "C23.300.505", "C23.300.775", "C23.300.808", "C23.300.820",
    "C23.550.081", "C23.550.414", "C23.550.568", "C23.550.695", "C23.550.755", "C23.550.759", "C23.550.891",
)  # fmt: skip
_NOT_A_SYMPTOM = re.compile(
    r"\b(disease|syndrome|disorder|manifestation|sign|symptom|body|weight|change)s?$|itis$", re.IGNORECASE
)


@dataclass(frozen=True)
class _Concept:
    tree_numbers: list[str]
    name: str
    terms: list[str]

    @property
    def is_symptom(self) -> bool:
        if any(number.startswith(_SIGNS_AND_SYMPTOMS + ".") for number in self.tree_numbers):
            return True
        is_disease = any(number[0] == "C" and not number.startswith("C23") for number in self.tree_numbers)
        return not is_disease and any(number.startswith(_BEDSIDE_BRANCHES) for number in self.tree_numbers)


def mesh_lexicon(path: Path) -> str:
    """A line for each MeSH concept, since a descriptor's concepts need not be synonyms."""
    lines = set()
    for concept in _from_xml(path) if ".xml" in path.name.lower() else _from_tables(path):
        name = _uninverted(concept.name)
        if concept.is_symptom and not _NOT_A_SYMPTOM.search(name):
            terms = {_uninverted(term) for term in concept.terms if not term.isupper()} - {name}
            lines.add(
                f"{name}: {', '.join(sorted(term for term in terms if not _NOT_A_SYMPTOM.search(term)))}"
            )
    if not lines:
        raise InputError(
            f"{path} holds no signs or symptoms of MeSH C23. Give NLM's descriptor file, descYEAR.xml."
        )
    return "\n".join(sorted(lines))


def _uninverted(term: str) -> str:
    """ "Pain, Chest" is "chest pain"."""
    return " ".join(reversed(term.lower().replace(":", " ").split(", "))).replace(",", " ")


def _from_xml(path: Path) -> Iterator[_Concept]:
    with opened(path) as stream:
        try:
            for _, record in ElementTree.iterparse(stream):
                if record.tag == "DescriptorRecord":
                    numbers = [it.text or "" for it in record.iterfind("TreeNumberList/TreeNumber")]
                    for concept in record.iterfind("ConceptList/Concept"):
                        terms = [it.text or "" for it in concept.iterfind("TermList/Term/String")]
                        yield _Concept(numbers, concept.findtext("ConceptName/String", ""), terms)
                    record.clear()
        except ElementTree.ParseError as error:
            raise InputError(f"{path} is not whole XML: {error}. Download it again.") from error


def _from_tables(path: Path) -> Iterator[_Concept]:
    """The folder that holds the tables `descriptors` and `terms`, or either of them."""
    folder = path if path.is_dir() else path.parent
    found = [next(iter(sorted(folder.glob(f"{name}.*"))), None) for name in ("descriptors", "terms")]
    if not (path.exists() and found[0] and found[1]):
        raise InputError(
            f"{path} is neither NLM's descYEAR.xml nor beside tables named descriptors and terms."
        )

    def rows(file: Path, *columns: str) -> Iterator[dict[str, str]]:
        return Files().open(file, columns).stream({column: Text(column) for column in columns})

    trees = {
        row["descriptor"]: row["tree_numbers"] or "" for row in rows(found[0], "descriptor", "tree_numbers")
    }
    concepts: dict[tuple[str, str], list[str]] = {}
    for row in rows(found[1], "descriptor", "concept", "concept_name", "term"):
        terms = concepts.setdefault((row["descriptor"], row["concept"]), [])
        terms.insert(0 if row["concept_name"] == "1" else len(terms), row["term"] or "")
    for (descriptor, _), terms in concepts.items():
        yield _Concept([it for it in trees.get(descriptor, "").split("|") if it], terms[0], terms)
