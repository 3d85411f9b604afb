"""The managed database, and invariant 7: patient data stays on the machine."""

import sys
from types import SimpleNamespace

import psutil
import pytest

from helpers import EVENT_HEADER, clinic_rows, load_rows, mode, run_of, server_pid, write_csv
from heteromed import QueryError, ServerError
from heteromed.server.home import Home
from heteromed_cypher.graph import Address, Graph

pytestmark = pytest.mark.managed
LOOPBACK = {"127.0.0.1", "::ffff:127.0.0.1"}


def test_servers_are_closed_to_others(hm, hospital):
    assert hm.home.address().password != hospital.home.address().password
    for home in (hm.home, hospital.home):
        address, process = home.address(), psutil.Process(run_of(home)["pid"])
        hosts = {connection.laddr.ip for connection in process.net_connections()}
        assert hosts <= LOOPBACK
        assert mode(home.folder) == 0o700
        assert not [
            path for path in home.folder.iterdir() if path.name != "neo4j.conf" and mode(path) & 0o077
        ]
        logs = [home.folder / "neo4j/console.log", *(home.folder / "neo4j/logs").iterdir()]
        assert address.password not in " ".join(
            [*process.cmdline(), repr(address), *(log.read_text() for log in logs)]
        )
        with pytest.raises(ServerError, match="refused the user name or password"):
            Graph(Address(address.uri, "neo4j", "neo4j"))


def test_telemetry_and_file_imports_are_off(hm):
    names = ["dbms.usage_report.enabled", "client.allow_telemetry"]
    assert set(hm.query("SHOW SETTINGS YIELD name, value WHERE name IN $names", names=names)["value"]) == {
        "false"
    }
    with pytest.raises(QueryError, match="allow_csv_import_from_file_urls"):
        hm.query("LOAD CSV FROM $url AS row RETURN row", url=(hm.home.folder / "server.json").as_uri())


def test_a_newer_format_is_refused(hm, tmp_path):
    load_rows(hm, tmp_path, clinic_rows(1))
    hm.graph.write("MATCH (meta:Meta) SET meta.format_version = 99")
    try:
        with pytest.raises(ServerError, match="has format 99"):
            Graph(hm.home.address())
    finally:
        hm.graph.write("MATCH (meta:Meta) DELETE meta")


def test_wrong_addresses_are_explained_without_their_password(hm):
    http = run_of(hm.home)["http"]
    for uri in (f"bolt://127.0.0.1:{http}", f"bolt://neo4j:s3cret@127.0.0.1:{http}", "http://127.0.0.1"):
        with pytest.raises(ServerError, match="NEO4J_URI") as caught:
            Graph(Address(uri, "neo4j", "s3cret"))
        assert "s3cret" not in str(caught.value)


def test_commands_connect_to_their_server_alone_and_never_show_its_password(trained, cli, tmp_path):
    hosts, said = [], []

    def listen(event, arguments):
        if said is not None and event == "socket.getaddrinfo":
            hosts.append(arguments[0])
        elif said is not None and event in ("socket.connect", "socket.sendto"):
            hosts.append(arguments[1][0])

    sys.addaudithook(listen)
    written = {name: tmp_path / name for name in ("all.zip", "vectors.csv")}
    for words in (
        [
            "load",
            "events",
            write_csv(tmp_path / "more.csv", EVENT_HEADER, clinic_rows(45)),
            "--dataset",
            "clinic",
        ],
        ["train", "--epochs", 1],
        ["rank", "--text", "fever and cough"],
        ["export", "vectors", written["vectors.csv"]],
        ["backup", written["all.zip"]],
        ["server", "browser"],
        ["server", "status"],
        ["forget", "p3"],
    ):
        result = cli(trained, *words)
        assert result.exit_code == 0, result.output
        said.append(result.output)
    # A hook cannot be removed, but this silences it.
    output, said = "".join(said), None
    assert set(hosts) == {"127.0.0.1"}
    assert trained.graph.address.password not in output
    assert {mode(path) for path in written.values()} == {0o600}
    connections = psutil.Process(server_pid(trained.home)).net_connections()
    assert {it.raddr.ip for it in connections if it.raddr} <= LOOPBACK


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("server.memory.heap.max_size=32m", "A heap of 32m is too small"),
        ("\ufeffserver.memory.heap.max_size = lots\r\n", "must be like 800m"),
        ("# A remark\nheap 2g", "line 2: write a setting as name=value"),
        ("no.such.setting=1", r"did not start.*no\.such\.setting"),
    ],
)
def test_wrong_settings_are_named(tmp_path, settings, message):
    (tmp_path / "neo4j.conf").write_text(settings, "utf-8")
    with pytest.raises(ServerError, match=message):
        Home(tmp_path).address()
    assert not Home(tmp_path).is_running


def test_no_server_starts_on_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "disk_usage", lambda path: SimpleNamespace(free=4096))
    with pytest.raises(ServerError, match="is full"):
        Home(tmp_path).address()
