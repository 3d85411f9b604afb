"""A small result table that needs no data frame library."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Rows:
    columns: Sequence[str]
    values: Sequence[Sequence[Any]]

    @classmethod
    def of(cls, columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> Rows:
        return cls(columns, [[record.get(column) for column in columns] for record in records])

    def dicts(self) -> list[Row]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.values]

    def column(self, name: str) -> list[Any]:
        index = self.columns.index(name)
        return [row[index] for row in self.values]

    def scalar(self) -> Any:
        """The first cell, or None without rows."""
        return self.values[0][0] if self.values else None
