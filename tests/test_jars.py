"""Jars come whole or not at all, from a mirror or a folder."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from heteromed import ServerError
from heteromed.server import jars

CONTENT = b"a whole jar"
JAR = jars.Jar.parse(f"org.example:thing:1 {hashlib.sha256(CONTENT).hexdigest()}")


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body = self.server.answer
        self.send_response(status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.answer, server.asked = (200, CONTENT), []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv(
            "HETEROMED_MAVEN_MIRROR", f"http://me:s3cret@127.0.0.1:{server.server_port}/maven/"
        )
        monkeypatch.setenv("HETEROMED_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("HETEROMED_JARS", raising=False)
        monkeypatch.setattr(jars, "_listed", lambda: ([JAR], "jars"))
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((404, CONTENT), "Could not fetch"),
        ((200, CONTENT[:4]), "Could not fetch"),
        ((200, CONTENT.upper()), "does not match its checksum"),
    ],
    ids=["missing", "cut off", "changed"],
)
def test_a_failed_download_keeps_nothing_and_the_next_one_finishes(mirror, tmp_path, answer, message):
    mirror.answer = answer
    with pytest.raises(ServerError, match=message) as caught:
        jars.ensure_jars()
    assert "s3cret" not in str(caught.value)
    assert not list(tmp_path.rglob("*.jar"))
    mirror.answer = 200, CONTENT
    assert (jars.ensure_jars() / JAR.cached_path).read_bytes() == CONTENT


def test_only_a_damaged_jar_is_fetched_again(mirror):
    path = jars.ensure_jars() / JAR.cached_path
    jars.ensure_jars()
    assert mirror.asked == ["/maven/org/example/thing/1/thing-1.jar"]
    path.write_bytes(CONTENT[:-1])
    jars.ensure_jars()
    assert path.read_bytes() == CONTENT


def test_a_folder_of_jars_is_checked_and_nothing_is_fetched(mirror, tmp_path, monkeypatch):
    jars.copy_jars(tmp_path / "stick")
    monkeypatch.setenv("HETEROMED_JARS", str(tmp_path / "stick"))
    path = jars.ensure_jars() / JAR.cached_path
    assert path.is_relative_to(tmp_path / "stick")
    path.write_bytes(b"")
    with pytest.raises(ServerError, match=r"thing-1\.jar is missing or damaged"):
        jars.ensure_jars()
    assert len(mirror.asked) == 1
