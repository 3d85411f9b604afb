"""Nothing is lost when a command or its server ends at a random moment."""

import random
import re
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

import psutil
import pytest

import faults
import heteromed
from helpers import EVENT_HEADER, clinic_rows, server_pid, wipe, write_csv
from heteromed import NotFoundError, metapaths
from heteromed.publishing.catalogue import all_models

pytestmark = pytest.mark.managed

OPERATIONS = ("load", "reload", "metapaths", "training", "publishing", "restore", "unload")
PAIRS = list(product(OPERATIONS, faults.FAULTS))
# Those that kill the server come last, so that the others have a warm one.
IN_SOAK = sorted(((*PAIRS[seed % len(PAIRS)], seed) for seed in range(100)), key=lambda it: "server" in it[1])
IN_CI = [
    ("metapaths", "Ctrl-C"),
    ("training", "Ctrl-C"),
    ("publishing", "kill the client"),
    ("restore", "kill the client"),
    ("load", "kill the server"),
]
# These count attempts and tell the time, so they differ after any second run.
BOOKKEEPING = re.compile(r"number|build|created|built|\w+_(made|revision|index|property)|property")


@dataclass(frozen=True)
class State:
    stays: dict
    graph: list
    ranking: list | None
    # Their last digit depends on the order of a stay's links.
    sketches: list = field(compare=False)


def state_of(hm):
    """The whole graph, with each model's number replaced by its name."""
    names = dict(hm.graph.read("MATCH (m:Model) RETURN toString(m.number), m.name").values)

    def plain(properties):
        return sorted(
            (re.sub(r"(?<=_)\d+$", lambda number: names.get(number[0], number[0]), key), value)
            for key, value in properties.items()
            if not BOOKKEEPING.fullmatch(key)
        )

    nodes = hm.graph.read("MATCH (n:!Load) RETURN labels(n), properties(n)").values
    links = hm.graph.read("MATCH (a)-[r]->(b) RETURN a.id, type(r), b.id, properties(r)").values
    hm.graph.read("CALL db.awaitIndexes()")
    indexes = hm.graph.read("SHOW INDEXES YIELD name, state RETURN name, state").values
    stays = hm.graph.read(
        "MATCH (s:Stay) RETURN s.id, [s.loaded_from, s.position] + "
        "COLLECT { MATCH (s)-[r]-(other) RETURN [type(r), other.id, r.hour] AS link ORDER BY link }"
    ).values
    sketches = []
    for labels, it in sorted(nodes, key=lambda node: node[1].get("id", "")):
        for key in sorted(key for key in it if "Stay" in labels and key.startswith("sketch_")):
            sketches += it[key]
            it[key] = "compared apart"
    books = [
        hm.graph.read("MATCH (load:Load) RETURN DISTINCT load.finished IS NULL").values,
        [(model.name, model.stale) for model in all_models(hm.graph)],
        [(name, it["state"]) for name, it in metapaths.built(hm.graph).items()],
    ]
    try:
        ranking = [(row.code, round(row.score, 4)) for row in hm.rank("s0-0").itertuples()]
    except NotFoundError as error:
        assert re.search("no (diagnosis )?model|No model|no stay", str(error))
        ranking = None
    graph = [(sorted(labels), plain(it)) for labels, it in nodes] + [
        (*ends, plain(it)) for *ends, it in links
    ]
    return State(dict(stays), sorted(map(repr, [*graph, *books, *plain(dict(indexes))])), ranking, sketches)


class Trials:
    def __init__(self, home, folder, trained):
        self.home, self.folder = home, folder
        first = write_csv(folder / "first.csv", EVENT_HEADER, clinic_rows(20))
        # The first patient keeps its findings, so that its ranking depends on the model alone.
        changed = [row for row in clinic_rows(50, seed=1) if row[0] != "p0"]
        second = write_csv(folder / "second.csv", EVENT_HEADER, changed)
        self.begin(trained)
        with heteromed.connect(home.folder) as hm:
            hm.load("events", second, dataset="clinic")
            stale = hm.backup(folder / "stale.zip")
        train = (stale, ("train", "--name", "new", "--epochs", 2, "--dimensions", 16))
        # The backup to begin from, and the command.
        self.cases = {
            "load": (None, ("load", "events", first)),
            "reload": (trained, ("load", "events", second, "--dataset", "clinic")),
            "metapaths": (stale, ("metapaths", "build")),
            "training": train,
            "publishing": train,
            "restore": (stale, ("restore", trained, "--replace")),
            "unload": (trained, ("unload", "clinic")),
        }
        self.undisturbed = cache(self._undisturbed)

    def state(self):
        with heteromed.connect(self.home.folder) as hm:
            return state_of(hm)

    def begin(self, backup):
        with heteromed.connect(self.home.folder) as hm:
            hm.restore(backup, replace=True) if backup else wipe(hm)

    def run(self, words, *fault):
        return faults.run(["--home", self.home.folder, *words], self.folder, *fault)

    def _undisturbed(self, backup, words):
        self.begin(backup)
        before, run = self.state(), self.run(words)
        assert run.exit_code == 0, run.output
        return before, run, self.state()

    def trial(self, operation, fault, dice):
        backup, words = self.cases[operation]
        before, model_run, after = self.undisturbed(backup, words)
        border = model_run.before_publishing
        moment = model_run.moment(
            dice, *{"training": (0, border), "publishing": (border, None)}.get(operation, ())
        )
        self.begin(backup)
        pid = server_pid(self.home)
        run = self.run(words, fault, moment, pid)
        assert run.struck
        assert "Traceback" not in run.output, run.output
        if fault == "kill the server":
            faults.wait_for_end(pid)
            assert run.exit_code == 0 or re.search("cannot be reached|was stopped", run.output), run.output

        between = self.state()
        for stay in between.stays.keys() | before.stays.keys():
            assert between.stays.get(stay) in (before.stays.get(stay), after.stays.get(stay))
        if operation != "unload":
            assert between.ranking in (before.ranking, after.ranking)
        if operation == "restore":
            assert between.stays in (before.stays, after.stays)

        # Once finished, these two rightly refuse: the model's name is taken, and the data set is gone.
        if words[0] not in ("train", "unload") or between != after:
            again = self.run(words)
            assert again.exit_code == 0, again.output
        final = self.state()
        differences = sorted(set(final.graph) ^ set(after.graph))
        assert final == after, "\n".join(differences[:6])
        assert final.sketches == pytest.approx(after.sketches, abs=1e-5)


@pytest.fixture(scope="module")
def trials(homes, tmp_path_factory, clinic_backup):
    return Trials(homes[0], tmp_path_factory.mktemp("trials"), clinic_backup)


@pytest.mark.parametrize(("operation", "fault"), IN_CI)
def test_a_fault_loses_nothing(trials, operation, fault):
    trials.trial(operation, fault, random.Random(f"{operation} {fault}"))


def test_an_unload_that_stopped_while_dropping_a_model_is_finished(trials, monkeypatch):
    backup, words = trials.cases["unload"]
    after = trials.undisturbed(backup, words)[2]
    trials.begin(backup)
    sweeps = iter([None])
    monkeypatch.setattr("heteromed.publishing.catalogue.sweep", lambda graph: next(sweeps))
    with heteromed.connect(trials.home.folder) as hm, pytest.raises(StopIteration):
        hm.unload("clinic")
    assert trials.run(words).exit_code == 0
    assert trials.state() == after


@pytest.mark.soak
def test_a_recovered_index_still_ranks_every_diagnosis(hm):
    """Recovery replays these restores into one piece of the index, where the outdated entries count too."""
    hm.restore(backup := Path(__file__).parent / "data" / "format-1.zip")
    hm.close()
    hm.home.stop()
    for _ in range(2):
        hm.restore(backup, replace=True)
    stay = hm.query("MATCH (s:Stay) RETURN min(s.id)").iat[0, 0]
    expected = hm.rank(stay, top=10_000)
    psutil.Process(pid := server_pid(hm.home)).kill()
    faults.wait_for_end(pid)
    hm.close()
    assert list(hm.rank(stay, top=10_000)["code"]) == list(expected["code"])


@pytest.mark.soak
@pytest.mark.parametrize(("operation", "fault", "seed"), IN_SOAK)
def test_no_fault_loses_anything(trials, operation, fault, seed):
    trials.trial(operation, fault, random.Random(seed))
