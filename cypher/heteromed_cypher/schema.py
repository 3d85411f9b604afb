"""The one place that names kinds of event, their labels and their relationship types."""

from dataclasses import dataclass
from typing import Literal

from heteromed_cypher.errors import InputError, choices_hint

FORMAT_VERSION = 1

TRAIN, VALIDATION, TEST, UNUSED = SPLITS = ("train", "validation", "test", "unused")
LOCAL_SYSTEM = "local"
SIMULATED_DATASET = "simulated"

DIAGNOSIS_TASK, NEXT_VISIT_TASK = TASKS = ("diagnosis", "next-visit")
# The property of Meta that names each task's active model.
MODEL_POINTERS = {task: f"{task.replace('-', '_')}_model" for task in TASKS}

# The `scheme` of a Group. The first two differ between ICD-9 and ICD-10; the others join them.
CATEGORIES, CHAPTERS, CCS, CCSR, DISEASE_GROUPS = SCHEMES = (
    "categories",
    "chapters",
    "ccs",
    "ccsr",
    "groups",
)


@dataclass(frozen=True)
class Kind:
    name: str
    label: str
    role: Literal["finding", "treatment", "target"]
    demographic: bool = False  # known from hour 0
    ordered: bool = False  # sources list the main one first

    @property
    def link(self) -> str:
        return f"HAS_{self.label.upper()}"


KINDS = {
    kind.name: kind
    for kind in (
        Kind("lab", "Lab", "finding"),
        Kind("symp", "Symptom", "finding", ordered=True),
        Kind("micro", "Microbiology", "finding"),
        Kind("age", "Age", "finding", demographic=True),
        Kind("gender", "Gender", "finding", demographic=True),
        Kind("eth", "Ethnicity", "finding", demographic=True),
        Kind("vital", "Vital", "finding"),
        Kind("hist", "History", "finding"),
        Kind("pres", "Prescription", "treatment"),
        Kind("proc", "Procedure", "treatment", ordered=True),
        Kind("diag", "Diagnosis", "target", ordered=True),
    )
}
DIAGNOSIS = KINDS["diag"]
FINDINGS = tuple(name for name, kind in KINDS.items() if kind.role == "finding")
TREATMENTS = tuple(name for name, kind in KINDS.items() if kind.role == "treatment")
KIND_SPELLINGS = {spelling.lower(): kind for kind in KINDS.values() for spelling in (kind.name, kind.label)}


def kind_named(name: str) -> Kind:
    """The kind with this short name or label, in any case."""
    try:
        return KIND_SPELLINGS[name.strip().lower()]
    except KeyError:
        raise InputError(f"Unknown kind {name!r}. {choices_hint(name, KINDS)}") from None


@dataclass(frozen=True)
class Metapath:
    """Concept - stay - concept, stored as one weighted relationship for each pair of concepts."""

    source: Kind
    target: Kind

    @classmethod
    def named(cls, name: str) -> Metapath:
        parts = name.replace("_", "-").split("-")
        if len(parts) != 2:
            raise InputError(f"A metapath is two kinds joined by a dash, such as lab-diag, not {name!r}.")
        # Both spellings of a pair mean one metapath, directed as the table of kinds is ordered.
        source, target = sorted(map(kind_named, parts), key=list(KINDS.values()).index)
        return cls(source, target)

    @property
    def name(self) -> str:
        return f"{self.source.name}-{self.target.name}"

    @property
    def link(self) -> str:
        return f"{self.source.name}_{self.target.name}".upper()


DEFAULT_METAPATHS = ("lab-diag", "symp-diag", "lab-symp", "lab-pres")
CANDIDATE_METAPATHS = (*DEFAULT_METAPATHS, "lab-proc", "symp-pres", "symp-proc", "lab-micro", "symp-micro")
