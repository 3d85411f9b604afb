"""Run a command in a process of its own, and strike it or its server at a chosen moment."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from heteromed import erasure, metapaths
from heteromed.cli import main
from heteromed_cypher.graph import Graph, Transaction
from heteromed_loaders.writer import write

FAULTS = ("kill the client", "kill the server", "Ctrl-C")

# Forking a process that has made its imports saves seconds in each trial.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        "heteromed.api",
        "heteromed.cli",
        "heteromed.loading",
        "heteromed.training",
        "heteromed.sampling.gds",
        "heteromed.sampling.training_data",
        "heteromed.publishing.publish",
        "pytest",
    ]
)


@dataclass(frozen=True)
class Moment:
    """Counted in statements, so that a busy machine does not move it to another phase."""

    statement: int
    delay: float


@dataclass(frozen=True)
class Run:
    exit_code: int
    output: str
    struck: bool
    # When each statement began, and how many came before publishing.
    times: list[float]
    before_publishing: int

    def moment(self, dice, first=0, end=None):
        """Within these statements: half of the time any instant, and else during any one of them."""
        starts = range(len(self.times) - 1)[first:end]
        gaps = [self.times[n + 1] - self.times[n] for n in starts]
        (chosen,) = dice.choices(range(len(gaps)), gaps if dice.random() < 0.5 else None)
        return Moment(starts[chosen], dice.uniform(0, gaps[chosen]))


def run(words, folder, fault=None, moment=None, server_pid=None):
    output, events = folder / "output.txt", folder / "events.txt"
    process = _PROCESSES.Process(
        target=_child, args=(list(map(str, words)), output, events, fault, moment, server_pid)
    )
    process.start()
    process.join(600)
    if process.is_alive():
        process.kill()
        raise TimeoutError(f"{words} hangs after {fault} at {moment}")
    lines = events.read_text().split()
    marks = [line for line in lines if line != "struck"]
    return Run(
        process.exitcode,
        output.read_text(),
        "struck" in lines,
        [float(mark) for mark in marks if mark != "publishing"],
        marks.index("publishing") if "publishing" in marks else 0,
    )


def wait_for_end(pid):
    """The process may be anyone's child, and so linger as a zombie."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            time.sleep(0.05)


def _child(words, output, events, fault, moment, server_pid):
    # Tiny data must still take many transactions.
    write._LINKS_IN_A_TRANSACTION, metapaths._PAIRS_IN_A_TRANSACTION = 60, 10
    erasure._PATIENTS_IN_A_TRANSACTION, erasure._CONCEPTS_IN_A_TRANSACTION = 8, 8
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdout = sys.stderr = output.open("w", buffering=1)
    record = events.open("w", buffering=1)
    count, lock, once = 0, threading.Lock(), threading.Lock()

    def strike():
        if once.acquire(blocking=False):
            record.write("struck\n")
            os.kill(
                server_pid if fault == "kill the server" else os.getpid(),
                signal.SIGINT if fault == "Ctrl-C" else signal.SIGKILL,
            )

    def counted(method):
        def counting(*arguments, **options):
            nonlocal count
            with lock:
                record.write(f"{time.monotonic()}\n")
                number, count = count, count + 1
            if moment and number == moment.statement:
                threading.Timer(moment.delay, strike).start()
            elif moment and number > moment.statement:
                # This run is faster than the one that the moment was drawn from.
                strike()
            return method(*arguments, **options)

        return counting

    def note_publishing(entry):
        if entry.getMessage().startswith("Publishing"):
            record.write("publishing\n")
        return True

    Graph.explaining_errors, Transaction.run = counted(Graph.explaining_errors), counted(Transaction.run)
    logging.getLogger("heteromed").addFilter(note_publishing)
    main(words)
