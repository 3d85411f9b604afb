import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import heteromed
from helpers import wipe
from heteromed.cli import main
from heteromed.server.home import Home
from heteromed.simulation import simulate

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# Tests erase graphs, so they must never find a server of the developer's own.
for name in [name for name in os.environ if name.startswith(("NEO4J_", "HETEROMED_HOME"))]:
    del os.environ[name]


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """Two servers side by side: one that tests erase, and one that keeps the trained hospital."""
    pair = [Home(tmp_path_factory.mktemp(name) / "home with spaces") for name in ("scratch", "hospital")]
    with ThreadPoolExecutor() as pool:
        try:
            list(pool.map(Home.address, pair))
            yield pair
        finally:
            list(pool.map(Home.stop, pair))


@pytest.fixture
def hm(homes):
    """An empty graph."""
    with heteromed.connect(homes[0].folder) as connection:
        wipe(connection)
        yield connection


@pytest.fixture(scope="session")
def hospital_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, 700)
    return folder


@pytest.fixture(scope="session")
def hospital(homes, hospital_files):
    """The simulated hospital, with models `paper` and `default`. Tests only read it."""
    with heteromed.connect(homes[1].folder) as connection:
        connection.load("mimic3", hospital_files)
        connection.train(preset="paper", name="paper", epochs=8)
        connection.train(name="default")
        yield connection


@pytest.fixture
def cli():
    def run(connection, *arguments, env=None):
        words = ["--home", connection.home.folder, *arguments]
        return CliRunner().invoke(main, list(map(str, words)), env=env, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def real_data():
    def find(name):
        folder = Path(os.environ.get("HETEROMED_DATA", "HETEROMED_DATA is not set")) / name
        if not folder.is_dir():
            pytest.skip(f"Set HETEROMED_DATA to a folder that holds {name}; see docs/development.md.")
        return folder

    return find
