"""A load in pieces that each fit in memory and hold whole patients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from heteromed_loaders.reduction.events import collapse
from heteromed_loaders.spool import BUCKETS, Buckets, portions


@dataclass(frozen=True)
class Shard:
    # id, patient (or null), start, end, position, further properties; in order of id
    stays: pl.DataFrame
    # stay as a row number of `stays`, concept as one of the load's concepts; hour, value, priority. One for each pair.
    links: pl.DataFrame


class Shards:
    def __init__(self, some_patients: pl.Series, prefix: str) -> None:
        # Ranges of ids, not hashes: Neo4j then fills its indexes in order, and not every page for every shard.
        self._cuts = some_patients.sort().gather(np.arange(1, BUCKETS) * len(some_patients) // BUCKETS)
        self._stays, self._links = Buckets(pl.col("\0shard")), Buckets(pl.col("\0shard"))
        self._prefix = prefix
        self._concepts = np.zeros(0, np.uint32)
        self._numbers: Sequence[pl.Expr] = ()

    def add(self, stays: pl.DataFrame, links: pl.DataFrame) -> None:
        """Here a link's `concept` is still its spelling."""
        seen = int(self._stays.sizes.sum())
        shard = (
            self._cuts.search_sorted(stays["patient"].fill_null(stays["id"])).cast(pl.UInt8).alias("\0shard")
        )
        self._stays.add(stays.with_columns(shard).with_row_index("\0number", seen))
        self._links.add(links.with_columns(shard.gather(links["stay"]), pl.col("stay") + seen))

    def finish(self, spellings: pl.Series, concepts: pl.Series, number_columns: Sequence[pl.Expr]) -> None:
        """Say what only the whole load shows: each spelling's concept, and which properties are numbers."""
        self._concepts = np.zeros(spellings.to_numpy().max(initial=0) + 1, np.uint32)
        self._concepts[spellings.to_numpy()] = concepts.to_numpy()
        self._numbers = number_columns

    def __iter__(self) -> Iterator[Shard]:
        return map(self._shard, portions(self._stays, self._links))

    def __len__(self) -> int:
        return len(list(portions(self._stays, self._links)))

    def whole(self) -> Shard:
        return self._shard(range(BUCKETS))

    def _shard(self, buckets: range) -> Shard:
        stays, links = self._stays.take(buckets).sort("id"), self._links.take(buckets)
        rows = links["stay"].replace_strict(
            stays["\0number"], pl.int_range(len(stays), dtype=pl.UInt32, eager=True)
        )
        links = links.drop("\0shard").with_columns(
            rows.cast(pl.UInt32), concept=pl.Series(self._concepts[links["concept"].to_numpy()])
        )
        prefixed = [
            (pl.lit(self._prefix) + pl.col(name)).alias(name) for name in ("id", "patient") if self._prefix
        ]
        return Shard(
            stays.drop("\0number", "\0shard").with_columns(*prefixed, *self._numbers),
            collapse(links).select("stay", "concept", "hour", "value", "priority").rechunk(),
        )
