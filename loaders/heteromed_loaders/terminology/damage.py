"""ICD codes that a spreadsheet took for numbers or dates: repaired where that is certain, and otherwise named."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import ICD9, ICD10_PROCEDURES, canonical_code, digits_before_dot

_MONTH = "(jan|feb|mar|mär|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_DATE = re.compile(
    rf"\d{{1,4}}([./-])\d{{1,2}}\1\d{{1,4}}( .*)?|\d+[-. ]+{_MONTH}.*|{_MONTH}[-. ]+\d+", re.IGNORECASE
)
_SHOWN = 3


class DamagedCodeError(Exception):
    def __init__(self, code: str, problem: str) -> None:
        self.code, self.problem = code, problem


@dataclass
class Repairs:
    # As given, to what it was.
    codes: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def repair(kind: str, system: str, codes: Sequence[str]) -> Repairs:
    """`codes` are one file's, of one ICD system: together they show what happened to each."""
    if date := next(filter(_DATE.fullmatch, codes), None):
        raise DamagedCodeError(date, "has been turned into a date")
    listed = _listed(system, kind == "proc")
    repairs = Repairs()
    if system == ICD10_PROCEDURES:
        repairs.codes = {
            it: it.zfill(7) for it in codes if it.isdigit() and it not in listed and it.zfill(7) in listed
        }
    elif system == ICD9:
        repairs = _repair_icd9(kind, codes, listed)
    if repairs.codes:
        shown = ", ".join(f"{old} to {new}" for old, new in sorted(repairs.codes.items())[:_SHOWN])
        repairs.remarks.append(
            f"{len(repairs.codes):,} codes that had been saved as numbers were repaired, such as {shown}"
        )
    return repairs


@cache
def _listed(system: str, procedure: bool) -> dict[str, bool]:
    """Each official code, and whether it has subdivisions."""
    return dict(
        icd.entries().filter(system=system, procedure=procedure).select("code", "has_children").rows()
    )


def _repair_icd9(kind: str, codes: Sequence[str], listed: dict[str, bool]) -> Repairs:
    width = digits_before_dot(kind, ICD9, "")
    numbers = {
        it: match.groups("") for it in codes if (match := re.fullmatch(r"([0-9]+)(?:[.,]([0-9]+))?", it))
    }
    decimals = [(head, tail) for head, tail in numbers.values() if tail]
    is_dotted = any(tail.strip("0") for _, tail in decimals) or (
        decimals and all(len(head) <= width for head, _ in decimals)
    )
    if is_dotted or all(len(head) <= width for head, _ in numbers.values()):
        return _repair_dotted(kind, numbers, listed)
    # The codes have no dot of their own, so 4280.0 is 4280.
    if short := next((code for code, (head, _) in numbers.items() if len(head) < width), None):
        raise DamagedCodeError(
            short, "has lost its leading zeros, and without dots others may have too (389 or 038.9?)"
        )
    repairs = Repairs({code: head for code, (head, tail) in numbers.items() if tail})

    def is_whole(code: str) -> bool:
        return listed.get(canonical_code(kind, ICD9, code)) is False

    heads = sorted({head for head, _ in numbers.values()})
    doubtful = [head for head in heads if not is_whole(head) and is_whole(f"0{head}")]
    if doubtful and not heads[0].startswith("0"):
        repairs.remarks.append(
            f"no code begins with 0, so {', '.join(doubtful[:_SHOWN])} may have lost a leading zero"
        )
    return repairs


def _repair_dotted(kind: str, numbers: dict[str, tuple[str, ...]], listed: dict[str, bool]) -> Repairs:
    repairs, unfinished = Repairs(), []
    for code, (head, tail) in numbers.items():
        # Arithmetic in binary leaves 401.89999999.
        spelled = canonical_code(kind, ICD9, f"{float(f'{head}.{tail}'):.2f}" if len(tail) > 4 else code)
        shorter = spelled
        while shorter not in listed and "." in shorter and shorter.endswith("0"):
            shorter = shorter.removesuffix("0").removesuffix(".")
        if listed.get(shorter) is False and shorter != canonical_code(kind, ICD9, code):
            repairs.codes[code] = shorter
        elif listed.get(spelled) and any(spelled + zeros in listed for zeros in ("0", ".0")):
            unfinished.append(spelled)
    tails = [tail for _, tail in numbers.values() if tail]
    if unfinished and tails and not any(tail.endswith("0") for tail in tails):
        repairs.remarks.append(
            f"no code has a zero at the end of its decimals, so {len(unfinished):,} that lack their last digits, such as "
            f"{', '.join(sorted(unfinished)[:_SHOWN])}, may have lost zeros. They were kept as they are"
        )
    return repairs
