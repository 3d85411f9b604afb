"""The settings of a model. Ranking and evaluation inherit them."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.schema import (
    DIAGNOSIS_TASK,
    FINDINGS,
    NEXT_VISIT_TASK,
    SCHEMES,
    TASKS,
    TREATMENTS,
    Metapath,
    kind_named,
)

PRESETS = ("default", "paper")
CODES = "codes"
EMBEDDINGS = ("scratch", "word2vec", "graph", "poincare")
_CHOICES = {"task": TASKS, "preset": PRESETS, "embedding": EMBEDDINGS, "target": (CODES, *SCHEMES, "primary")}
_TARGET_SPELLINGS = {
    "code": CODES,
    "exact": CODES,
    "category": "categories",
    "chapter": "chapters",
    "group": "groups",
}
DIAGNOSIS_SETTINGS = ("target", "primary", "symptom_codes", "inputs", "treatments", "metapaths", "within")
NEXT_VISIT_DEFAULTS: dict[str, dict[str, Any]] = {
    "default": {
        "classes": "7", "embedding": "scratch", "history": 200, "patients": 200_000, "dimensions": 32, "epochs": 30,
        "patience": 3, "batch_size": 256, "learning_rate": 0.003, "weight_decay": 0.1, "dropout": 0.3,
    },
    "paper": {
        "classes": "7", "embedding": "word2vec", "history": 2, "patients": 200_000, "dimensions": 300, "epochs": 75,
        "patience": 8, "batch_size": 128, "learning_rate": 0.001,
    },
}  # fmt: skip

# Neo4j's vector index takes 4,096 numbers, two of which are padding.
_RANGES = {
    "seed": (0, 2**63 - 1),
    "dimensions": (2, 4094),
    "epochs": (1, math.inf),
    "patience": (1, math.inf),
    "batch_size": (1, math.inf),
    "learning_rate": (1e-9, 10),
    "weight_decay": (0, 100),
    "dropout": (0, 0.95),
    "negatives": (1, 10_000),
    "negative_power": (0, 1),
    "unsupervised_share": (0, 0.99),
    "margin": (0, math.inf),
    "within": (-1e9, 1e9),
    "history": (1, 1000),
    "patients": (1, math.inf),
}


@dataclass(frozen=True)
class Settings:
    """A hyperparameter left at None is chosen by the preset, from the size of the data."""

    task: str = DIAGNOSIS_TASK
    preset: str = "default"
    # Exact codes or a scheme of groups; whether only the primary diagnosis counts, and whether symptom codes do.
    target: str = CODES
    primary: bool = False
    symptom_codes: bool = True
    inputs: Sequence[str] = FINDINGS
    treatments: Sequence[str] = TREATMENTS
    metapaths: Sequence[str] | None = None
    within: float | None = None
    where: Sequence[str] = ()
    seed: int = 0
    dimensions: int | None = None
    epochs: int | None = None
    patience: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    dropout: float | None = None
    negatives: int | None = None
    negative_power: float | None = None
    unsupervised_share: float | None = None
    margin: float | None = None
    # For the next visit.
    classes: str | None = None
    embedding: str | None = None
    history: int | None = None
    patients: int | None = None

    @classmethod
    def checked(cls, **given: Any) -> Settings:
        """Settings from a user. A list may be one comma-separated text, and None means the default."""
        given = {name: value for name, value in given.items() if value is not None}
        known = [field.name for field in fields(cls)]
        for name, value in given.items():
            if name not in known:
                raise InputError(f"Unknown setting {name!r}. {choices_hint(name, known)}")
            if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
                low, high = _RANGES[name]
                limits = f"{low} or more" if high == math.inf else f"between {low} and {high}"
                raise InputError(f"--{name.replace('_', '-')} must be {limits}, not {value}.")
        if "target" in given:
            given |= _target(given["target"])
        if "classes" in given:
            given["classes"] = str(given["classes"])
        for name, choices in _CHOICES.items():
            if given.get(name, choices[0]) not in choices:
                raise InputError(f"Unknown {name} {given[name]!r}. {choices_hint(given[name], choices)}")
        for name, allowed in (("inputs", FINDINGS), ("treatments", TREATMENTS)):
            if name in given:
                given[name] = _kinds(name, given[name], allowed)
        if "metapaths" in given:
            given["metapaths"] = tuple(Metapath.named(name).name for name in _listed(given["metapaths"]))
        if isinstance(given.get("where"), str):
            given["where"] = (given["where"],)
        if given.get("task") == NEXT_VISIT_TASK:
            given = NEXT_VISIT_DEFAULTS[given.get("preset", PRESETS[0])] | given
        return cls(**given)

    @classmethod
    def from_json(cls, text: str) -> Settings:
        return cls(**json.loads(text))

    def facts(self) -> list[str]:
        """`name: value` for each setting that has one."""
        shown = {
            name: ", ".join(it) if isinstance(it, list | tuple) else it for name, it in asdict(self).items()
        }
        unused = DIAGNOSIS_SETTINGS if self.task == NEXT_VISIT_TASK else ()
        return [
            f"{name}: {value}"
            for name, value in shown.items()
            if value not in (None, "") and name not in unused
        ]

    def to_json(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value is not None})


def _listed(given: str | Sequence[str]) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    return [name for text in texts for name in text.replace(",", " ").split() if name.lower() != "none"]


def _target(given: str | Sequence[str]) -> dict[str, Any]:
    """`ccsr`, `primary` or `ccsr,primary`."""
    names = [_TARGET_SPELLINGS.get(name.lower(), name.lower()) for name in _listed(given)]
    levels = [name for name in names if name != "primary"]
    return {"target": ",".join(levels) or CODES} | ({"primary": True} if "primary" in names else {})


def _kinds(setting: str, given: str | Sequence[str], allowed: Sequence[str]) -> tuple[str, ...]:
    names = {kind_named(name).name for name in _listed(given)}
    if wrong := sorted(names - set(allowed)):
        raise InputError(f"--{setting} cannot hold {wrong[0]!r}. {choices_hint(wrong[0], allowed)}")
    return tuple(name for name in allowed if name in names)
