"""Which counts a report may show. Zero may be shown, since it describes nobody."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from heteromed.models.data import Ints, Mask
from heteromed_cypher.errors import NotFoundError

FEWEST = 11
WITHHELD, POOL = "†", "other, smaller groups"


@dataclass(frozen=True)
class Disclosure:
    fewest: int

    @property
    def identifiable(self) -> bool:
        return self.fewest == 1

    def is_small(self, count: int) -> bool:
        return 0 < count < self.fewest

    def count(self, count: int) -> str:
        return f"<{self.fewest}" if self.is_small(count) else f"{count:,}"

    def part(self, count: int, whole: int) -> str:
        """For a count whose whole is shown too, and so would tell the rest."""
        return (
            "nearly all" if self.is_small(whole - count) and not self.is_small(count) else self.count(count)
        )

    def rounded(self, count: int) -> int:
        """For a count that may differ by a few from one that is shown exactly elsewhere."""
        return count if self.identifiable or count < self.fewest else max(round(count, -1), 20)

    def rough(self, count: int) -> str:
        return self.count(self.rounded(count))

    def withheld(self, counts: Sequence[int], already: Collection[int] = ()) -> set[int]:
        """Among the parts of a total: the places of small counts, and of the next smallest until the total tells none."""
        places = {
            place
            for place, count in enumerate(counts)
            if self.is_small(count) or (count and place in already)
        }
        for place in sorted(range(len(counts)), key=counts.__getitem__):
            if counts[place] and (len(places) == 1 or self.is_small(sum(counts[it] for it in places))):
                places.add(place)
        return places

    def withheld_in_square(self, counts: Ints, shown_rows: Sequence[int]) -> Mask:
        """For a table with known totals of its rows and of its diagonal."""
        size = len(counts)
        hidden = np.tile(~np.isin(np.arange(size), shown_rows)[:, None], size)
        lines = [(np.full(size, row), np.arange(size)) for row in shown_rows] + [np.diag_indices(size)]
        before = -1
        while before < (before := int(hidden.sum())):
            for rows, columns in lines:
                known = np.flatnonzero(hidden[rows, columns]).tolist()
                places = list(self.withheld(counts[rows, columns].tolist(), known))
                hidden[rows[places], columns[places]] = True
        return hidden

    def pooled(self, counts: Mapping[str, int]) -> dict[str, int]:
        """The same total, with withheld levels as one. Nothing is left of a total that is itself small."""
        places = self.withheld(values := list(counts.values()))
        shown = {level: count for place, (level, count) in enumerate(counts.items()) if place not in places}
        together = sum(values[place] for place in places)
        return shown | ({POOL: together} if together >= self.fewest else {})

    def require(self, count: int, what: str) -> None:
        if count < self.fewest:
            raise NotFoundError(
                f"There are fewer than {self.fewest} {what}. Choose another --split, or add --identifiable."
            )
