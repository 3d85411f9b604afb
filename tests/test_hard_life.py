"""One server's hard life. A start is costly, so the steps share a home, and come in this order."""

import json
import os
import resource
import socket
import subprocess
import sys
import time
from contextlib import suppress

import neo4j
import psutil
import pytest

import heteromed
from helpers import clinic_rows, load_rows, records_snapshot, run_of, server_pid, small_home, wipe
from heteromed import QueryError, ServerError
from heteromed.sampling.gds import GdsClient
from heteromed_cypher.writing import sole_writer

pytestmark = pytest.mark.managed


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = small_home(tmp_path_factory.mktemp("hard") / "Zoë's home", heap="256m")
    with (home.folder / "neo4j.conf").open("a") as settings:
        # A lock-out would hide whether a password is right.
        settings.write("dbms.security.auth_max_failed_attempts=0\n")
    yield home
    home.stop()


def is_refused(port, password):
    with neo4j.GraphDatabase.driver(f"bolt://127.0.0.1:{port}", auth=("neo4j", password)) as driver:
        try:
            driver.verify_connectivity()
        except neo4j.exceptions.AuthError:
            return True
    return False


def test_two_first_commands_start_one_server_and_the_default_password_never_works(home):
    words = [sys.executable, "-m", "heteromed", "--home", home.folder, "server", "start"]
    commands = [subprocess.Popen(words, stdout=subprocess.PIPE) for _ in range(2)]
    refusals = []
    while any(command.poll() is None for command in commands):
        with suppress(FileNotFoundError, neo4j.exceptions.ServiceUnavailable):
            refusals.append(is_refused(run_of(home)["bolt"], "neo4j"))
        time.sleep(0.05)
    assert {(it.communicate()[0].decode(), it.returncode) for it in commands} == {
        (f"Neo4j is running at {home.address().uri}.\n", 0)
    }
    assert set(refusals) == {True}
    assert not is_refused(run_of(home)["bolt"], home.address().password)
    servers = [it for it in psutil.process_iter(["cwd"]) if it.info["cwd"] == str(home.folder / "neo4j")]
    assert [it.pid for it in servers] == [server_pid(home)]


def test_gds_is_found_in_a_path_with_accents(home):
    with heteromed.connect(home.folder) as hm:
        assert hm.query("RETURN gds.version()").iat[0, 0].startswith("2.13")


@pytest.mark.parametrize(
    "cypher",
    [
        "UNWIND range(1, 2000000000) AS x RETURN size(collect(x))",
        # Neo4j does not count this one's memory, so it really exhausts the heap.
        "RETURN size([x IN range(1, 1000000000) | toString(x)])",
    ],
)
def test_a_query_that_outgrows_the_heap_fails_alone(home, cypher):
    with heteromed.connect(home.folder) as hm, sole_writer(hm.graph, "another command"):
        with pytest.raises(QueryError, match=r"too much memory.*heap\.max_size"):
            hm.query(cypher)
        assert hm.graph.write("CREATE (n) DELETE n RETURN 1").scalar() == 1


def test_the_gds_client_gives_up_on_a_server_that_has_stopped(home):
    with heteromed.connect(home.folder) as hm:
        gds = GdsClient(hm.graph)
        home.stop()
        with pytest.raises(ServerError, match="cannot be reached"):
            gds.read("RETURN 1")


@pytest.mark.soak
def test_a_full_disk_and_a_restart_among_squatters_lose_nothing(home, tmp_path):
    with heteromed.connect(home.folder) as hm:
        load_rows(hm, tmp_path, clinic_rows(200))
        whole = records_snapshot(hm)
        wipe(hm)
        load_rows(hm, tmp_path, clinic_rows(10))
        before = records_snapshot(hm)
        # No file may grow much further. Unlike a real small disk, this needs no privileges.
        (log,) = (home.folder / "neo4j/data/transactions/neo4j").glob("neostore.transaction.db.*")
        limit = log.stat().st_size + 20_000
        psutil.Process(server_pid(home)).rlimit(resource.RLIMIT_FSIZE, (limit, limit))
        with pytest.raises(ServerError, match="the disk is full"):
            load_rows(hm, tmp_path, clinic_rows(200))
    assert home.stop()

    # The old process id and port now belong to another program: this one.
    (home.folder / "server.json").write_text(json.dumps(run_of(home) | {"pid": os.getpid()}))
    assert not home.stop()
    with (home.folder / "neo4j.conf").open("a") as settings:
        settings.write("dbms.security.procedures.allowlist=db.*\n")
    with socket.create_server(("127.0.0.1", run_of(home)["bolt"])), heteromed.connect(home.folder) as hm:
        assert records_snapshot(hm) == before
        load_rows(hm, tmp_path, clinic_rows(200))
        assert records_snapshot(hm) == whole
        with pytest.raises(ServerError, match="lacks the Graph Data Science plugin"):
            hm.train()
