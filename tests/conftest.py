import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import heteromed
from helpers import clinic_rows, load_rows, small_home, wipe
from heteromed.cli import main
from heteromed.server.home import Home
from heteromed.simulation import simulate

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--erase-server",
        metavar="URI",
        help="Test against the empty server that NEO4J_URI names. Repeat its URI here.",
    )


def pytest_configure(config):
    """Tests erase graphs, so they use a server of the developer's own only if it is named twice, and is empty."""
    os.environ.pop("HETEROMED_HOME", None)
    # A test's server ends before Java's optimising compiler has paid for itself. The quick one pays
    # early, if it has room: on its own, it gets a code cache too small for Neo4j.
    os.environ["JAVA_TOOL_OPTIONS"] = (
        "-XX:TieredStopAtLevel=1 -XX:CompileThresholdScaling=0.25 -XX:ReservedCodeCacheSize=240m"
    )
    uri = config.getoption("--erase-server")
    if uri is None:
        for name in [name for name in os.environ if name.startswith("NEO4J_")]:
            del os.environ[name]
        return
    if uri != os.environ.get("NEO4J_URI"):
        raise pytest.UsageError("--erase-server must repeat the value of NEO4J_URI.")
    try:
        with heteromed.connect() as hm:
            if hm.graph.read("RETURN EXISTS { () }").scalar():
                raise pytest.UsageError(f"{uri} is not empty, and tests would erase it. Use an empty server.")
    except heteromed.ServerError as error:
        raise pytest.UsageError(str(error)) from error


def pytest_itemcollected(item):
    """Each file stays with one worker, and so do all tests of the hospital, which is slow to make."""
    shares_hospital = "hospital" in item.fixturenames
    item.add_marker(pytest.mark.xdist_group("hospital" if shares_hospital else item.path.stem))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """The longest groups start first, so that both workers end together.

    An own server needs this order too: it holds the hospital first, and is erased after that.
    """
    items.sort(key=lambda item: (item.path.stem != "test_nhamcs", "hospital" not in item.fixturenames))
    if config.getoption("--erase-server"):
        for item in items:
            if item.get_closest_marker("managed") or {"hm", "hospital"} <= set(item.fixturenames):
                item.add_marker(pytest.mark.skip(reason="It needs the managed database, or two servers."))


@pytest.fixture(scope="session")
def homes(tmp_path_factory, pytestconfig):
    """Two servers, each started on first use: one that tests erase, and one that keeps the trained hospital."""
    pair = [small_home(tmp_path_factory.mktemp(name) / "home with spaces") for name in ("hm", "hospital")]
    try:
        yield pair
        if pytestconfig.getoption("--erase-server"):
            with heteromed.connect() as connection:
                wipe(connection)
    finally:
        with ThreadPoolExecutor() as pool:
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


@pytest.fixture(scope="session")
def clinic_backup(homes, tmp_path_factory):
    """Restoring is quicker than training again."""
    folder = tmp_path_factory.mktemp("clinic")
    (folder / "words.txt").write_text("fever: temp spike\n")
    rare = [["p1", "s1-1", "2020-02-15", kind, "icd10cm", "A20.0", 0] for kind in ("diag", "hist")]
    with heteromed.connect(homes[0].folder) as connection:
        wipe(connection)
        connection.load_terminology("lexicon", folder / "words.txt")
        load_rows(connection, folder, clinic_rows(40) + rare, dataset="clinic")
        connection.train(name="old", epochs=2, dimensions=16)
        connection.train(name="next", task="next-visit", epochs=1)
        return connection.backup(folder / "clinic.zip")


@pytest.fixture
def trained(clinic_backup, hm):
    """40 patients of the tiny clinic, with models `old` and `next`. Only p1 has the plague."""
    hm.restore(clinic_backup)
    return hm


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
