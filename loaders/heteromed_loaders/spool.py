"""Tables that wait on disk, so that a load's memory does not grow with its files."""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator

import numpy as np
import numpy.typing as npt
import polars as pl
from polars.io.plugins import register_io_source

from heteromed_cypher.errors import HeteroMedError

BUCKETS = 256
# How many links are worked on at once. A stay takes the memory of about five.
ROWS_AT_ONCE = 2_000_000
STAY_WEIGHT = 5
_IN_MEMORY_BYTES = 32 << 20

Shelved = Callable[[], pl.DataFrame]


class Shelf:
    """The file has no name and only its owner's rights, so nobody can open it, and no crash leaves it behind."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._pieces: list[Shelved] = []

    def put(self, rows: pl.DataFrame) -> Shelved:
        start = self._file.seek(0, 2)
        try:
            size = self._file.write(rows.write_ipc_stream(None, compression="lz4").getbuffer())
            self._file.flush()
        except OSError as error:
            raise HeteroMedError(
                f"A large load needs room in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to another folder."
            ) from error

        def get() -> pl.DataFrame:
            with self._lock:
                self._file.seek(start)
                content = self._file.read(size)
            return pl.read_ipc_stream(content)

        self._pieces.append(get)
        self._schema = rows.schema
        return get

    def lazy(self) -> pl.LazyFrame:
        """All that was put, if it has the same columns, as a frame that streams it back."""

        def source(columns: list[str] | None, test: pl.Expr | None, *_: int | None) -> Iterator[pl.DataFrame]:
            for get in self._pieces:
                rows = get() if test is None else get().filter(test)
                yield rows if columns is None else rows.select(columns)

        return register_io_source(source, schema=self._schema)


class Buckets:
    """Rows sorted into numbered buckets, to be taken out a few buckets at a time."""

    def __init__(self, bucket: pl.Expr) -> None:
        self.sizes = np.zeros(BUCKETS, np.int64)
        self._bucket = bucket.cast(pl.UInt8).alias("\0bucket")
        self._shelf = Shelf()
        self._shelved: list[list[Shelved]] = [[] for _ in range(BUCKETS)]
        self._held: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        """All rows have the same columns."""
        self._held.append(rows := rows.with_columns(self._bucket))
        self.sizes += np.bincount(rows["\0bucket"].to_numpy(), minlength=BUCKETS)
        if sum(it.height * it.width for it in self._held) > ROWS_AT_ONCE * 8:
            held, self._held = pl.concat(self._held, rechunk=True), [pl.DataFrame(schema=rows.schema)]
            for (bucket,), piece in held.partition_by("\0bucket", as_dict=True, include_key=False).items():
                self._shelved[bucket].append(self._shelf.put(piece))

    def take(self, buckets: range) -> pl.DataFrame:
        wanted = pl.col("\0bucket").is_between(buckets[0], buckets[-1])
        held = pl.concat(self._held).filter(wanted).drop("\0bucket")
        return pl.concat(
            [held, *(get() for bucket in buckets for get in self._shelved[bucket])], rechunk=True
        )


def fingerprint(ids: pl.Expr) -> pl.Expr:
    """Far quicker to shelve and to join than a long id. With 128 bits, even billions of ids share none."""
    return ids.hash(1).cast(pl.UInt128) * pl.lit(2**64, pl.UInt128) + ids.hash(2).cast(pl.UInt128)


def by_fingerprint(fingerprints: pl.Expr) -> Buckets:
    return Buckets(fingerprints & (BUCKETS - 1))


def portions(stays: Buckets, links: Buckets) -> Iterator[range]:
    """Runs of buckets that fit in memory together."""
    sizes: npt.NDArray[np.int64] = stays.sizes * STAY_WEIGHT + links.sizes
    start = 0
    for end in range(1, BUCKETS + 1):
        if end == BUCKETS or (sizes[start:end].any() and sizes[start : end + 1].sum() > ROWS_AT_ONCE):
            if sizes[start:end].any():
                yield range(start, end)
            start = end
