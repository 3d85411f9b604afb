"""One spelling for each system and each ICD code."""

import re

from heteromed_cypher.schema import LOCAL_SYSTEM

ICD9, ICD10, ICD10_PROCEDURES = "icd9cm", "icd10cm", "icd10pcs"
ICD_SYSTEMS = (ICD9, ICD10, ICD10_PROCEDURES)
_ALIASES = {
    **dict.fromkeys(("icd9", "icd9cm", "icd9proc", "icd9pcs"), ICD9),
    **dict.fromkeys(("icd10", "icd10cm"), ICD10),
    "icd10pcs": ICD10_PROCEDURES,
}


def canonical_system(kind: str, system: str | None) -> str:
    if not system:
        return LOCAL_SYSTEM
    # A colon would blur the parts of a concept's id.
    known = _ALIASES.get(re.sub(r"[\s_-]", "", system.lower()), system.lower().replace(":", "_"))
    return ICD10_PROCEDURES if (kind, known) == ("proc", ICD10) else known


def digits_before_dot(kind: str, system: str, code: str) -> int:
    if system == ICD9 and kind == "proc":
        return 2
    return 4 if system == ICD9 and code.startswith("E") else 3


def canonical_code(kind: str, system: str, code: str) -> str:
    """An ICD code in capitals, with its dot and leading zeros. Anything else is returned as it is."""
    if system not in ICD_SYSTEMS:
        return code
    compact = "".join(code.upper().split())
    if system == ICD10_PROCEDURES:
        return compact.replace(".", "") if re.fullmatch(r"[A-Z\d.]{3,8}", compact) else code
    match = re.fullmatch(r"([A-Z]{0,2}\d[A-Z\d]*)(?:[.,]([A-Z\d]*))?-*", compact)
    if not match:
        return code
    head, tail = match[1], match[2] or ""
    width = digits_before_dot(kind, system, head)
    if system == ICD9 and head.isdigit():
        head = head.zfill(width)
    if not tail:
        head, tail = head[:width], head[width:]
    return f"{head}.{tail}" if tail else head
