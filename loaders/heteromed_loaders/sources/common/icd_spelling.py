"""Telling ICD diagnosis codes from local ones, where an export names no system."""

import re
from collections.abc import Collection

from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import ICD9, ICD10

# Both revisions have codes such as V58.61, and ICD-9's E codes have three digits before the dot.
DOTTED = {ICD10: r"^[A-UW-Z][0-9][0-9A-Z]\.[0-9A-Z]{1,4}$", ICD9: r"^E?[0-9]{3}\.[0-9]{1,2}$"}
_SHAPE = re.compile(r"[A-Z0-9][0-9][0-9A-Z]\.?[0-9A-Z.]{0,4}")
_NEARLY_ALL = 0.9


def icd_systems(codes: Collection[str]) -> dict[str, str]:
    """The system of each of a column's distinct, upper-case codes that is surely ICD.

    A dot shows it. Local codes such as D001 or 101 are ICD codes by chance, so the others count only if the
    column is nearly all ICD, and is more than one series.
    """
    systems = {code: system for system, shape in DOTTED.items() for code in codes if re.match(shape, code)}
    others = [code for code in codes if code not in systems and _SHAPE.fullmatch(code)]
    if not others or (not systems and len({code[0] for code in others}) == 1):
        return systems
    entries = icd.entries().filter(procedure=False).select("system", "code").rows()
    known = {(system, code.replace(".", "")) for system, code in entries}
    listed = {code: {it for it in DOTTED if (it, code.replace(".", "")) in known} for code in others}
    if len(systems) + sum(map(bool, listed.values())) < _NEARLY_ALL * len(codes):
        return systems
    systems |= {code: min(found) for code, found in listed.items() if len(found) == 1}
    # A code of both revisions goes with the rest, if those are of one.
    if len(revisions := set(systems.values())) == 1:
        systems |= {code: min(revisions) for code, found in listed.items() if len(found) > 1}
    return systems
