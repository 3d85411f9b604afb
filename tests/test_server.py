"""The managed database, and invariant 7: patient data stays on the machine."""

import hashlib
import json
import os
import socket
import stat
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import psutil
import pytest

import heteromed
from helpers import clinic_rows, load_rows
from heteromed import QueryError, ServerError
from heteromed.server.home import Home
from heteromed.server.jars import Jar, fetch_missing
from heteromed_cypher.graph import Address, Graph


def run_of(home):
    return json.loads((home.folder / "server.json").read_text())


def test_servers_are_closed_to_others(homes):
    assert homes[0].address().password != homes[1].address().password
    for home in homes:
        address, process = home.address(), psutil.Process(run_of(home)["pid"])
        hosts = {connection.laddr.ip for connection in process.net_connections()}
        assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1"}
        assert stat.S_IMODE(home.folder.stat().st_mode) == 0o700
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


def test_a_restart_keeps_the_data_finds_free_ports_and_takes_own_settings(tmp_path):
    home = Home(tmp_path / "home")
    try:
        with heteromed.connect(home.folder) as hm:
            load_rows(hm, tmp_path, clinic_rows(10))
        assert home.stop()
        assert not home.is_running
        # The old process id and port now belong to another program: this one.
        (home.folder / "server.json").write_text(json.dumps(run_of(home) | {"pid": os.getpid()}))
        assert not home.stop()
        (home.folder / "neo4j.conf").write_text("no.such.setting=1\n")
        with pytest.raises(ServerError, match=r"did not start.*no\.such\.setting"):
            home.address()
        (home.folder / "neo4j.conf").write_text("dbms.security.procedures.allowlist=db.*\n")
        with socket.create_server(("127.0.0.1", run_of(home)["bolt"])), heteromed.connect(home.folder) as hm:
            assert hm.query("MATCH (s:Stay) RETURN count(s)").iat[0, 0] == 15
            with pytest.raises(ServerError, match="lacks the Graph Data Science plugin"):
                hm.train()
    finally:
        home.stop()


def test_jars_come_from_a_mirror_and_must_match_their_checksums(tmp_path, monkeypatch):
    jar = Jar.parse(f"org.example:thing:1 {hashlib.sha256(b'whole').hexdigest()}")
    served, cache = tmp_path / "mirror" / jar.maven_path, tmp_path / "cache"
    served.parent.mkdir(parents=True)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    ) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        monkeypatch.setenv("HETEROMED_MAVEN_MIRROR", f"http://127.0.0.1:{mirror.server_port}")
        with pytest.raises(ServerError, match="Could not fetch"):
            fetch_missing([jar], cache)
        served.write_bytes(b"tampered")
        with pytest.raises(ServerError, match="does not match its checksum"):
            fetch_missing([jar], cache)
        served.write_bytes(b"whole")
        for _ in ("missing", "damaged"):
            fetch_missing([jar], cache)
            assert (cache / jar.cached_path).read_bytes() == b"whole"
            (cache / jar.cached_path).write_bytes(b"damaged")
        mirror.shutdown()
