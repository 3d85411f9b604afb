"""Time and peak memory of one side of a comparison, in a process of its own."""

import logging
import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil


@dataclass
class Side:
    seconds: float = 0
    # Of the client and its children. The server is left out on both sides.
    megabytes: float | None = None
    # What was done, to compare with the other side.
    work: Any = None


@dataclass(frozen=True)
class Row:
    stage: str
    ours: Side
    peer_name: str = ""
    peer: Side | None = None
    target: str = ""
    check: str = ""

    def cells(self) -> list[str]:
        ratio = f"{self.peer.seconds / self.ours.seconds:.1f}x" if self.peer else ""
        return [
            self.stage,
            _shown(self.ours),
            self.peer_name,
            _shown(self.peer),
            ratio,
            self.target,
            self.check,
        ]


HEADER = ["stage", "ours", "peer", "peer's", "ratio", "target", "same work"]


def _shown(side: Side | None) -> str:
    if side is None:
        return ""
    seconds = (
        f"{side.seconds * 1000:.1f} ms"
        if side.seconds < 0.1
        else f"{side.seconds:.{2 if side.seconds < 10 else 0}f} s"
    )
    return seconds + (f", {side.megabytes:,.0f} MB" if side.megabytes else "")


@contextmanager
def timed() -> Iterator[Side]:
    side, started = Side(), time.perf_counter()
    yield side
    side.seconds = time.perf_counter() - started


def same(ours: Side, peer: Side, what: str) -> str:
    if ours.work != peer.work:
        raise AssertionError(f"The two sides differ in {what}: {ours.work} against {peer.work}")
    return what


def apart(function: Callable[..., Side], *arguments: Any) -> Side:
    """The function times itself, which leaves out its imports and preparation."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), logging.disable) as pool:
        process = psutil.Process(pool.submit(os.getpid).result())
        future = pool.submit(function, *arguments)
        peak = _peak_while(process, lambda: not future.done())
        side = future.result()
    side.megabytes = peak
    return side


def command(*words: object) -> Side:
    """A whole command, from start to exit. Its output is the work."""
    with ThreadPoolExecutor(1) as pool, timed() as side:
        process = subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True)
        peak = pool.submit(_peak_while, psutil.Process(process.pid), lambda: process.returncode is None)
        side.work = process.communicate()[0]
    if process.returncode:
        raise RuntimeError(f"{words} failed")
    side.megabytes = peak.result()
    return side


def _peak_while(process: psutil.Process, running: Callable[[], bool]) -> float:
    peak = 0
    while running():
        with suppress(psutil.Error):
            peak = max(peak, sum(it.memory_info().rss for it in [process, *process.children(recursive=True)]))
        time.sleep(0.1)
    return peak / 2**20


def print_line(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
