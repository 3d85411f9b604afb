"""What the simulated hospital knows: its concepts, and which of them each diagnosis brings.

Common conditions come from `conditions.toml`. A long tail of real ICD-9 codes, each with made-up tests and
drugs of its own, fills the vocabulary up to that of the published study.
"""

import tomllib
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from heteromed.models.data import Floats
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import SENSATIONS, Lexicon
from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import ICD9

PAPER_SCALE = 46_641
# The number of concepts in each list at paper scale.
_SIZES = {"brings": 5605, "labs": 935, "drugs": 6000, "symptoms": 1602, "procedures": 1673, "cultures": 120}
# A rare diagnosis has a concept of its own for each of these chances.
_CHANCES = {"labs": (0.6, 0.3), "drugs": (0.6, 0.3), "symptoms": (0.45,), "procedures": (0.2,)}
LISTS = tuple(_SIZES)
_SPECIMENS = 24
# Codes for one sex, pregnancy and newborns would not fit patients drawn at random.
_UNSUITED = r"^(17[459]|18[0-7]|21[89]|22[0-2]|23[36]|25[67]|6[0-7]|7[4-7]|V[0-3]|V[4-9]|E9[7-9])"
_UNSUITED_PROCEDURES = r"^(6|7[0-5]|85)"
ROUTINE_DRUGS = (
    "Acetaminophen", "Heparin", "Docusate Sodium", "Senna", "Potassium Chloride", "Magnesium Sulfate",
    "Ondansetron", "Bisacodyl", "Famotidine", "Oxycodone", "Calcium Gluconate", "Multivitamins",
)  # fmt: skip


class Clinic:
    """Concepts are numbered within each of `LISTS`, the common ones first. Diagnoses are the list `brings`."""

    def __init__(self, scale: float) -> None:
        """`scale` is the share of paper scale. A smaller hospital meets fewer rare things."""
        self.given = tomllib.loads(Path(__file__).with_name("conditions.toml").read_text("utf-8"))
        self._conditions = {**self.given["acute"], **self.given["chronic"], **self.given["complication"]}
        self._random = np.random.default_rng(0)
        first = {"brings": self._conditions, "labs": self.given["labs"], "drugs": ROUTINE_DRUGS}
        self.names: dict[str, list[str]] = {}
        self.common: dict[str, int] = {}
        for name, pool in _rare_names(self.given).items():
            listed = (key for condition in self._conditions.values() for key in condition.get(name, ()))
            common = dict.fromkeys([*first.get(name, ()), *listed])
            rare = [str(it) for it in self._random.permutation(pool) if it not in common]
            self.names[name] = [*common, *rare[: max(round((_SIZES[name] - len(common)) * scale**0.7), 8)]]
            self.common[name] = len(common)
        self.effects = {name: self._effects(name) for name in LISTS}

    def number(self, diagnosis: str) -> int:
        return self.names["brings"].index(diagnosis)

    def rare_shares(self, name: str) -> Floats:
        """Each concept's share of chance occurrences: a long tail, thick enough for nearly all to occur."""
        ranks = np.arange(len(self.names[name]) - self.common[name])
        weights = np.concatenate([np.zeros(self.common[name]), 1 / (ranks + 12) + 1.2 / len(ranks)])
        return weights / weights.sum()

    def _effects(self, name: str) -> pl.DataFrame:
        """`diagnosis, concept, chance`"""
        rows = [
            (self.number(code), self.names[name].index(concept), float(chance))
            for code, condition in self._conditions.items()
            for concept, chance in condition.get(name, {}).items()
        ]
        rare = range(self.common["brings"], len(self.names["brings"]))
        for chance in _CHANCES.get(name, ()):
            concepts = self._random.integers(self.common[name], len(self.names[name]), len(rare))
            rows += [
                (diagnosis, int(concept), chance) for diagnosis, concept in zip(rare, concepts, strict=True)
            ]
        return pl.DataFrame(rows, ["diagnosis", "concept", "chance"], orient="row")


def _rare_names(given: dict[str, Any]) -> dict[str, list[str]]:
    codes = icd.entries().filter(system=ICD9, has_children=False).sort("code")
    extractor = Extractor(lexicon := Lexicon())
    sited = (
        f"{site} {sensation}" for site, sensation in product(sorted(set(lexicon.sites.values())), SENSATIONS)
    )
    specimens = [
        *given["specimens"],
        *(f"SIMULATED SPECIMEN {n}" for n in range(_SPECIMENS - len(given["specimens"]))),
    ]
    return {
        "brings": codes.filter(~pl.col("procedure"), ~pl.col("code").str.contains(_UNSUITED))[
            "code"
        ].to_list(),
        "labs": [f"Simulated assay {n}" for n in range(_SIZES["labs"])],
        "drugs": [f"Simulated drug {n}" for n in range(_SIZES["drugs"])],
        "symptoms": [name for name in sited if extractor.concepts_of(name) == (name,)],
        "procedures": codes.filter("procedure", ~pl.col("code").str.contains(_UNSUITED_PROCEDURES))[
            "code"
        ].to_list(),
        "cultures": [
            f"{specimens[n % _SPECIMENS]}/SIMULATED ORGANISM {n}" for n in range(_SIZES["cultures"])
        ],
    }
