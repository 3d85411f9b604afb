"""Nothing is lost when a command or its server ends at a random moment."""

import random
import re
from dataclasses import dataclass
from functools import cache
from itertools import product

import pytest

import faults
import heteromed
from helpers import EVENT_HEADER, clinic_rows, server_pid, wipe, write_csv
from heteromed import NotFoundError

pytestmark = pytest.mark.managed

OPERATIONS = ("load", "reload", "metapaths", "training", "publishing", "restore")
PAIRS = list(product(OPERATIONS, faults.FAULTS))
IN_CI = [
    ("load", "kill the server"),
    ("reload", "kill the client"),
    ("metapaths", "Ctrl-C"),
    ("training", "Ctrl-C"),
    ("publishing", "kill the client"),
    ("restore", "kill the client"),
]
# These count attempts and tell the time, so they differ after any second run.
BOOKKEEPING = re.compile(r"number|build|created|built|\w+_(made|revision|index|property)|property")


@dataclass(frozen=True)
class State:
    stays: dict
    graph: list
    ranking: list | None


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
    indexes = hm.graph.read("SHOW INDEXES YIELD name, state RETURN name, state").values
    stays = hm.graph.read(
        "MATCH (s:Stay) RETURN s.id, [s.loaded_from, s.position] + "
        "COLLECT { MATCH (s)-[r]-(other) RETURN [type(r), other.id, r.hour] AS link ORDER BY link }"
    ).values
    try:
        ranking = [(row.code, round(row.score, 4)) for row in hm.rank("s0-0").itertuples()]
    except NotFoundError as error:
        assert re.search("no model|No model", str(error))
        ranking = None
    graph = [(sorted(labels), plain(it)) for labels, it in nodes] + [
        (*ends, plain(it)) for *ends, it in links
    ]
    return State(dict(stays), sorted(map(repr, [*graph, *plain(dict(indexes))])), ranking)


class Trials:
    def __init__(self, home, folder):
        self.home, self.folder = home, folder
        first = write_csv(folder / "first.csv", EVENT_HEADER, clinic_rows(30))
        # The first patient keeps its findings, so that its ranking depends on the model alone.
        changed = [row for row in clinic_rows(40, seed=1) if row[0] != "p0"]
        second = write_csv(folder / "second.csv", EVENT_HEADER, changed)
        with heteromed.connect(home.folder) as hm:
            wipe(hm)
            hm.load("events", first)
            hm.train(name="old", epochs=2)
            hm.backup(folder / "trained.zip")
            hm.load("events", second)
            hm.backup(folder / "stale.zip")
        train = ("stale.zip", ("train", "--name", "new", "--epochs", 2))
        # The backup to begin from, and the command.
        self.cases = {
            "load": (None, ("load", "events", first)),
            "reload": ("trained.zip", ("load", "events", second)),
            "metapaths": ("stale.zip", ("metapaths", "build")),
            "training": train,
            "publishing": train,
            "restore": ("stale.zip", ("restore", folder / "trained.zip", "--replace")),
        }
        self.undisturbed = cache(self._undisturbed)

    def state(self):
        with heteromed.connect(self.home.folder) as hm:
            return state_of(hm)

    def begin(self, backup):
        with heteromed.connect(self.home.folder) as hm:
            hm.restore(self.folder / backup, replace=True) if backup else wipe(hm)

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
        assert "Traceback" not in run.output
        if fault == "kill the server":
            faults.wait_for_end(pid)
            assert run.exit_code == 0 or "cannot be reached" in run.output

        between = self.state()
        for stay in between.stays.keys() | before.stays.keys():
            assert between.stays.get(stay) in (before.stays.get(stay), after.stays.get(stay))
        assert between.ranking in (before.ranking, after.ranking)
        if operation == "restore":
            assert between.stays in (before.stays, after.stays)

        # A model that is already answering is not trained again: its name is taken.
        if not (words[0] == "train" and between.ranking == after.ranking):
            again = self.run(words)
            assert again.exit_code == 0, again.output
        assert self.state() == after


@pytest.fixture(scope="module")
def trials(homes, tmp_path_factory):
    return Trials(homes[0], tmp_path_factory.mktemp("trials"))


@pytest.mark.parametrize(("operation", "fault"), IN_CI)
def test_a_fault_loses_nothing(trials, operation, fault):
    trials.trial(operation, fault, random.Random(f"{operation} {fault}"))


@pytest.mark.soak
@pytest.mark.parametrize(
    "seed", range(100), ids=lambda seed: f"{seed}, {', '.join(PAIRS[seed % len(PAIRS)])}"
)
def test_no_fault_loses_anything(trials, seed):
    trials.trial(*PAIRS[seed % len(PAIRS)], random.Random(seed))
