"""Many of a table's columns by one pattern."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from heteromed_loaders.files.cells import column_key
from heteromed_loaders.files.table import Table


def columns_like(table: Table, patterns: Sequence[str]) -> list[str]:
    """The header's columns for names, globs and `first..last` ranges."""
    columns = []
    for pattern in patterns:
        if ".." in pattern and not table.has(pattern):
            columns += _range(table, *pattern.split("..", 1))
        elif table.has(pattern):
            columns.append(pattern)
        else:
            matches = [name for name in table.header if fnmatchcase(column_key(name), column_key(pattern))]
            # DX2 comes before DX10, whatever the file's order. With no match, reading names the pattern.
            columns += sorted(matches, key=_natural_order) or [pattern]
    return list(dict.fromkeys(columns))


def _range(table: Table, first: str, last: str) -> list[str]:
    """DX1..DX9 goes by number, since exports put other columns between those. Other ranges go by place."""
    start, end = table.place(first), table.place(last)
    low, high = _natural_order(first), _natural_order(last)
    if len(low) > 1 and low[::2] == high[::2]:
        family = [name for name in table.header if _natural_order(name)[::2] == low[::2]]
        chosen = [name for name in family if min(low, high) <= _natural_order(name) <= max(low, high)]
        return sorted(chosen, key=_natural_order, reverse=high < low)
    return table.header[start : end + 1] if start <= end else table.header[end : start + 1][::-1]


def _natural_order(name: str) -> list[str]:
    return [piece.zfill(9) if piece.isdigit() else piece for piece in re.split(r"(\d+)", column_key(name))]
