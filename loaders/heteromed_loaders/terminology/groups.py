"""The groups that a diagnosis belongs to: its ICD category and chapter, CCS, CCSR, and the 20 disease groups."""

import csv
import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from heteromed_cypher.schema import CATEGORIES, CCS, CCSR, CHAPTERS, DISEASE_GROUPS
from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.cached import cached_file
from heteromed_loaders.terminology.codes import ICD9, ICD10

_NATIVE_SYSTEM = {CCS: ICD9, CCSR: ICD10}


@dataclass(frozen=True)
class Group:
    scheme: str
    code: str
    name: str
    # None where both revisions of ICD share the group.
    system: str | None = None

    @property
    def id(self) -> str:
        return ":".join(filter(None, (self.scheme, self.system, self.code)))


class _Table:
    """Undotted codes to lists."""

    def __init__(self, entries: Mapping[str, Sequence[str]]) -> None:
        self.entries, self._codes = entries, sorted(entries)

    def nearest(self, code: str) -> list[str]:
        """The code itself; or for one that is cut short or too new, those that share its longest prefix."""
        for prefix in (code[:length] for length in range(len(code), 2, -1)):
            if prefix in self.entries:
                return [prefix]
            if related := self._codes[
                bisect_left(self._codes, prefix) : bisect_left(self._codes, prefix + "~")
            ]:
                return related
        return []

    def groups(self, code: str) -> Sequence[str]:
        related = self.nearest(code)
        return (
            self.entries[related[0]]
            if len(related) == 1
            else _commonest(self.entries[it][0] for it in related)
        )


class Grouper:
    def __init__(self, own_ccsr: str | None = None) -> None:
        """`own_ccsr` is the JSON that `ccsr.read_ccsr` makes of AHRQ's table."""
        tables = json.loads(cached_file("groupers.json").read_text("utf-8")) | json.loads(own_ccsr or "{}")
        self._tables = {name: _Table(tables[name]) for name in (CCS, CCSR, ICD9, ICD10)}
        self._names = {CCS: tables["ccs_names"], CCSR: tables.get("ccsr_names", {})}
        rows = icd.entries().filter(procedure=False).select("system", "code", "name", "parent").iter_rows()
        self._tree = {(system, code): (name, parent) for system, code, name, parent in rows}
        with Path(__file__).with_name("disease_groups.csv").open(encoding="utf-8") as file:
            self._disease_groups = list(csv.DictReader(file))

    def groups_of(self, system: str, code: str) -> Iterator[tuple[Group, bool]]:
        """Each group, and whether it is the code's default one in its scheme."""
        if system not in (ICD9, ICD10):
            return
        head = code.partition(".")[0]
        yield Group(CATEGORIES, head, self._tree.get((system, head), (head,))[0], system), True
        if (system, chapter := head) in self._tree:
            while parent := self._tree[system, chapter][1]:
                chapter = parent
            yield Group(CHAPTERS, chapter, self._tree[system, chapter][0], system), True
        for row in self._disease_groups:
            if any(low <= head <= high for low, high in (span.split("-") for span in row[system].split())):
                yield Group(DISEASE_GROUPS, row["code"], row["name"]), True
        for scheme in (CCS, CCSR):
            for place, group in enumerate(self._classified(scheme, system, code.replace(".", ""))):
                name = self._names[scheme].get(group) or _stored_likenesses().get(group, group)
                yield Group(scheme, group, name), not place

    def _classified(self, scheme: str, system: str, code: str) -> Sequence[str]:
        table, equivalents = self._tables[scheme], self._tables[system]
        if system == _NATIVE_SYSTEM[scheme]:
            return table.groups(code)
        others = (other for near in equivalents.nearest(code) for other in equivalents.entries[near])
        return _commonest(group for other in others for group in table.groups(other)[:1])

    def ccsr_likenesses(self) -> dict[str, str]:
        """The offline package has no names for CCSR, so a category is called after the CCS category most like it."""
        breadths: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
        for code, (group, *_) in self._tables[CCSR].entries.items():
            # Each further character splits a code about five ways, and pregnancy repeats other chapters' diseases.
            breadth = 5.0 ** -len(code) / (100 if code.startswith("O") else 1)
            for like in self._classified(CCS, ICD10, code):
                breadths[group][like] += breadth
        return {
            group: f"Like CCS: {self._names[CCS][max(likes, key=likes.__getitem__)]}"
            for group, likes in breadths.items()
        }


@cache
def _stored_likenesses() -> dict[str, str]:
    """Working them out would add a second to every load."""
    names: dict[str, str] = json.loads(cached_file("ccsr-likenesses.json").read_text("utf-8"))
    return names


def _commonest(texts: Iterable[str]) -> list[str]:
    return [text for text, _ in Counter(texts).most_common(1)]
