"""Which of a folder's files hold which table, however their maker has named and divided them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from heteromed_cypher.errors import InputError

_SUFFIX = re.compile(r"((\.(snappy|zstd|gz))?\.(parquet|pq)|\.(csv|tsv|txt)(\.gz)?|\.xls[xm]?)$")
_COUNTER = re.compile(r"(part|v)?\d*|of")
_PART = re.compile(r"part|data|chunk|shard|\d|.*\.(parquet|pq)$")
# Deep enough for download/version/module/table/partition/partition/part.
_DEPTH = 7


def files_under(folder: Path, depth: int = _DEPTH) -> Iterator[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from error
    for path in paths:
        # Hidden files, Spark's _SUCCESS, an archive's __MACOSX and Excel's ~$ locks hold no records.
        if path.name.startswith((".", "_", "~$")):
            continue
        if not path.is_dir():
            yield path
        elif depth > 1:
            yield from files_under(path, depth - 1)


def find_tables(folders: Sequence[Path], tables: Collection[str]) -> dict[str, list[Path]]:
    """Each table's files: `name.csv`, `prefix_name.csv`, parts such as `name_001.csv`, or a folder `name`."""
    # Table, then where it lies and its prefix, then each part.
    found: dict[str, dict[tuple[Path, str], dict[Path, Path]]] = defaultdict(lambda: defaultdict(dict))
    for folder in dict.fromkeys(folders):
        for path in files_under(folder):
            if not _SUFFIX.search(path.name.lower()):
                continue
            for named in _namesakes(folder, path):
                if match := _table_named(named, tables):
                    parts = found[match[0]][named.parent.resolve(), match[1]]
                    # A table that was unpacked beside its archive counts once.
                    parts.setdefault(path.resolve().parent / _stem(path), path)
                    break
    return {table: _one_of(table, places) for table, places in found.items()}


def _stem(path: Path) -> str:
    return _SUFFIX.sub("", path.name.lower())


def _namesakes(folder: Path, path: Path) -> Iterator[Path]:
    """The file, and for a part the folder that holds it, above any partitions such as `year=2020`."""
    yield path
    if _PART.match(path.name.lower()):
        above = [it for it in path.relative_to(folder).parents[:-1] if "=" not in it.name]
        yield from (folder / it for it in above[:1])


def _table_named(path: Path, tables: Collection[str]) -> tuple[str, str] | None:
    """The table with the longest name that ends the path's, and what stands before that."""
    words = re.findall(r"[a-z]+|\d+", _stem(path))
    while words and _COUNTER.fullmatch(words[-1]):
        words.pop()
    spelled = {table.lower().replace("_", ""): table for table in tables}
    for start in range(len(words)):
        if table := spelled.get("".join(words[start:])):
            return table, "_".join(words[:start])
    return None


def _one_of(table: str, places: dict[tuple[Path, str], dict[Path, Path]]) -> list[Path]:
    plain = [parts for (_, prefix), parts in places.items() if not prefix]
    first, *others = (list(parts.values()) for parts in plain or places.values())
    if others:
        raise InputError(f"Both {first[0]} and {others[0][0]} hold {table}. Give the folder of one export.")
    return first
