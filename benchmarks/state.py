"""A state's emergency visits, from files to stored forecasts. STATE_VISITS=28000000 is the whole state."""

import os
from collections.abc import Iterator
from pathlib import Path

import heteromed
from benchmarks.bench import Bench, cli, erase
from benchmarks.measure import Row, Side
from heteromed.simulation import simulate

_VISITS = int(os.environ.get("STATE_VISITS", 2_800_000))
_HEAP = """
CALL dbms.queryJmx("java.lang:type=MemoryPool,name=G1 Old Gen") YIELD attributes
WITH attributes.PeakUsage.value.properties AS peak
RETURN peak.used, peak.max
"""
_FORECASTS = """
MATCH (model:Model) WITH model.next_property AS property
MATCH (patient:Patient) RETURN count(patient[property]), count(patient)
"""


def state(bench: Bench) -> Iterator[Row]:
    files, home = bench.work / f"state-{_VISITS}", bench.work / "state"
    if not files.exists():
        simulate(files, _VISITS, form="state")
    erase(home)
    try:
        cli(home, "server", "start")
        load = cli(home, "load", "table", "--mapping", "state-ed", files)
        yield Row(f"load {_VISITS:,} visits", load, check=_sizes(home))
        train = cli(home, "train", "--task", "next-visit")
        yield Row("train, and store every patient's forecast", train, check=_sizes(home))
        with heteromed.connect(home) as hm:
            stored, patients = hm.query(_FORECASTS).iloc[0]
        check = f"{stored:,} forecasts for {patients:,} patients"
        yield Row("in all", Side(load.seconds + train.seconds), check=check)
    finally:
        erase(home)


def _sizes(home: Path) -> str:
    stored = sum(it.stat().st_size for it in (home / "neo4j/data/databases").rglob("*") if it.is_file())
    with heteromed.connect(home) as hm:
        peak, most = hm.query(_HEAP).iloc[0] / 2**30
    return f"store {stored / 2**30:.1f} GB, long-lived heap at most {peak:.1f} of {most:.1f} GB"
