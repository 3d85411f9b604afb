"""What the stages share: the work folder, its servers, and the simulated hospital in one of them."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import heteromed
from benchmarks import inputs
from benchmarks.measure import Side, command
from heteromed.server.home import Home


@dataclass
class Bench:
    work: Path
    data: Path
    stays: int
    pyhealth_python: Path

    @cached_property
    def files(self) -> Path:
        return inputs.simulated(self.work, self.stays)

    @property
    def home(self) -> Path:
        return self.work / f"hospital-{self.stays}"

    def hospital(self, trained: bool = True) -> Path:
        """The home that `pipeline` left. A stage that is run alone makes what it lacks."""
        with heteromed.connect(self.home) as hm:
            if hm.query("MATCH (s:Stay) RETURN count(s)").iat[0, 0] < self.stays:
                hm.load("mimic3", self.files)
            if trained and hm.models().empty:
                hm.train()
        return self.home

    @contextmanager
    def empty_home(self, settings: str = "") -> Iterator[Path]:
        """A new server that has done one small load, so that neither side pays for Java's warming up."""
        home = self.work / "scratch"
        erase(home)
        home.mkdir()
        (home / "neo4j.conf").write_text(settings)
        try:
            with heteromed.connect(home) as hm:
                hm.load("mimic3", inputs.simulated(self.work, 500))
                hm.graph.write("MATCH (n) WHERE NOT (n:Meta OR n:WriteLock) DETACH DELETE n")
            yield home
        finally:
            erase(home)


def erase(home: Path) -> None:
    Home(home).stop()
    shutil.rmtree(home, ignore_errors=True)


def cli(home: Path, *words: object) -> Side:
    return command(Path(sys.executable).with_name("heteromed"), "--quiet", "--home", home, *words)
