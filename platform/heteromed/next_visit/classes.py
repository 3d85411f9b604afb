"""A visit's class, from its primary code. The choices in `classes.csv` are model-labelled."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import CCS, CCSR, CHAPTERS
from heteromed_loaders.terminology.codes import ICD9

OTHER = "other"
_SHIPPED = {"7": "seven", "16": "sixteen"}


@dataclass(frozen=True)
class ClassMap:
    """`7`, `16`, `chapters`, or a user's own prefixes."""

    name: str
    prefixes: Mapping[str, str]

    @classmethod
    def named(cls, name_or_path: str) -> ClassMap:
        if (name := {"chapter": CHAPTERS}.get(name_or_path.lower(), name_or_path.lower())) in (
            *_SHIPPED,
            CHAPTERS,
        ):
            return cls(name, {})
        if not (path := Path(name_or_path).expanduser()).is_file():
            raise InputError(f"--classes must be 7, 16, chapters or a CSV file, and there is no file {path}.")
        return cls(path.name, _read_prefixes(path))

    @property
    def fixed_classes(self) -> list[str]:
        """Those that exist whether or not a training visit has them."""
        return (
            [row[_SHIPPED[self.name]] for row in _shipped()]
            if self.name in _SHIPPED
            else [*self.prefixes.values(), OTHER]
        )

    def class_of(self, system: str, code: str, groups: Mapping[str, str]) -> str | None:
        """`groups` has the code of the default group in each scheme. None is for a code that the map cannot speak of."""
        if self.prefixes:
            return _by_longest_prefix(_bare(code), self.prefixes)
        if self.name == CHAPTERS:
            return groups.get(CHAPTERS)
        scheme = CCS if system == ICD9 else CCSR
        if scheme not in groups:
            return OTHER if groups else None
        listed = _shipped_groups(_SHIPPED[self.name], scheme)
        return listed.get(groups[CCS], OTHER) if scheme == CCS else _by_longest_prefix(groups[CCSR], listed)


def _by_longest_prefix(code: str, classes: Mapping[str, str]) -> str:
    return next((classes[code[:n]] for n in range(len(code), 0, -1) if code[:n] in classes), OTHER)


def _bare(code: str) -> str:
    return code.replace(".", "").replace(" ", "").upper()


@cache
def _shipped() -> list[dict[str, str]]:
    with Path(__file__).with_name("classes.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@cache
def _shipped_groups(column: str, scheme: str) -> dict[str, str]:
    """CCSR prefixes or CCS numbers to classes."""

    def members(entry: str) -> list[str]:
        first, _, last = entry.partition("-")
        return [str(number) for number in range(int(first), int(last) + 1)] if last else [first]

    return {
        member: row[column]
        for row in _shipped()
        for entry in row[scheme].split()
        for member in members(entry)
    }


def _read_prefixes(path: Path) -> dict[str, str]:
    from heteromed_loaders.files import Files, Text

    prefixes: dict[str, str] = {}
    for row in Files().open(path, ["code", "class"]).stream({"code": Text("code"), "class": Text("class")}):
        if not (row["code"] and row["class"]):
            raise InputError(f"{path}, row {row['row']}: both code and class are needed.")
        if prefixes.setdefault(_bare(row["code"]), row["class"]) != row["class"]:
            raise InputError(
                f"{path}, row {row['row']}: code {row['code']!r} already has another class. Keep one of the rows."
            )
    if not prefixes:
        raise InputError(f"{path} has no rows. Give each code or prefix its class.")
    return prefixes
