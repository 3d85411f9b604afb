"""A state's emergency visits, from files to stored forecasts. STATE_VISITS=28000000 is the whole state."""

import os
from collections.abc import Iterator

from benchmarks.bench import Bench, cli, erase
from benchmarks.measure import Row, Side
from heteromed.simulation import simulate

_VISITS = int(os.environ.get("STATE_VISITS", 2_800_000))


def state(bench: Bench) -> Iterator[Row]:
    files, home = bench.work / f"state-{_VISITS}", bench.work / "state"
    if not files.exists():
        simulate(files, _VISITS, form="state")
    erase(home)
    try:
        cli(home, "server", "start")
        load = cli(home, "load", "table", "--mapping", "state-ed", files)
        stored = sum(it.stat().st_size for it in (home / "neo4j/data/databases").rglob("*") if it.is_file())
        yield Row(f"load {_VISITS:,} visits", load, check=f"store {stored / 2**30:.1f} GB")
        yield Row(
            "train, and store every patient's forecast", train := cli(home, "train", "--task", "next-visit")
        )
        yield Row("in all", Side(load.seconds + train.seconds))
    finally:
        erase(home)
