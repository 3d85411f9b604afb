"""Many readers at once, and backups, on the trained hospital."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np

import heteromed
from benchmarks import inputs
from benchmarks.bench import Bench, cli
from benchmarks.measure import Row, Side, same, timed
from heteromed_cypher.catalogue import query_named

_READERS = 16
_QUIET_SECONDS = 15
_LOADED_STAYS = 2000
_RANK = query_named("rank").text


def readers(bench: Bench) -> Iterator[Row]:
    """Each reader asks again as soon as it has its answer. The time shown is the 99th percentile."""
    home, files = bench.hospital(), inputs.simulated(bench.work, min(_LOADED_STAYS, bench.stays))
    with heteromed.connect(home) as hm:
        stays = hm.query("MATCH (s:Stay) RETURN s.id ORDER BY s.id LIMIT 320")["s.id"].tolist()
        active = hm.query("MATCH (meta:Meta) RETURN meta.diagnosis_model").iat[0, 0]

        def rankings() -> set[tuple]:
            return {_ranking(hm, stay) for stay in stays}

        def row(name: str, work: Callable[[], object]) -> Row:
            whole = rankings()
            times, answers, seconds = _read_during(hm, stays, work)
            if mixed := answers - whole - rankings():
                raise AssertionError(f"{len(mixed)} answers came from no whole model, such as {min(mixed)}.")
            facts = f"{len(times) / seconds:,.0f} a second, median {np.median(times) * 1000:.0f} ms"
            return Row(
                f"{_READERS} readers, {name}: 99th percentile",
                Side(float(np.percentile(times, 99))),
                check=f"{facts}; {len(times):,} answers, each from one model",
            )

        # Java compiles what is run often, so the first round is not counted.
        _read_during(hm, stays, lambda: time.sleep(_QUIET_SECONDS))
        yield row("alone", lambda: time.sleep(_QUIET_SECONDS))
        load = ("load", "mimic3", files, "--dataset", "more", "--prefix", "more", "--split", "test")
        yield row("during a load", lambda: cli(home, *load))
        hm.unload("more")
        yield row("during `train`", lambda: cli(home, "train", "--name", "meanwhile", "--epochs", 1))
        hm.activate_model(active)
        hm.drop_model("meanwhile")


def _ranking(hm, stay: str) -> tuple:
    return stay, *hm.graph.read(_RANK, stay=stay, top=10).values


def _read_during(hm, stays: list[str], work: Callable[[], object]) -> tuple[list[float], set[tuple], float]:
    times, answers, done = [], set(), threading.Event()

    def read(first: int) -> None:
        for stay in cycle(stays[first::_READERS]):
            if done.is_set():
                return
            with timed() as side:
                answers.add(_ranking(hm, stay))
            times.append(side.seconds)

    with ThreadPoolExecutor(_READERS) as pool, timed() as whole:
        running = pool.map(read, range(_READERS))
        try:
            work()
        finally:
            done.set()
        list(running)
    return times, answers, whole.seconds


def backups(bench: Bench) -> Iterator[Row]:
    home, file = bench.hospital(), bench.work / "backup.zip"
    saving = cli(home, "backup", file, "--force")
    yield Row("`backup`", saving, check=f"{file.stat().st_size / 1e6:,.0f} MB")
    with bench.empty_home() as copy:
        restoring = cli(copy, "restore", file)
        check = same(_contents(copy), _contents(home), "counts, and the rankings of 100 stays")
        yield Row("`restore`", restoring, check=check)
        with heteromed.connect(copy) as hm:
            patient, dataset = hm.query("MATCH (p:Patient) RETURN p.id, p.dataset LIMIT 1").iloc[0]
        yield Row("`forget`", cli(copy, "forget", patient, "--yes"))
        yield Row("`unload`", cli(copy, "unload", dataset, "--yes"))
    file.unlink()


def _contents(home: Path) -> Side:
    with heteromed.connect(home) as hm:
        counts = hm.graph.read("RETURN COUNT { () }, COUNT { ()-->() }").values
        stays = hm.query("MATCH (s:Stay) RETURN s.id ORDER BY s.id LIMIT 100")["s.id"]
        return Side(work=(counts, [hm.rank(stay).round(5).values.tolist() for stay in stays]))
