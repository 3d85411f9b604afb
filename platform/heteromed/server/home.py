"""A home folder and the life of its server."""

import json
import logging
import os
import re
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import psutil
from platformdirs import user_data_path

from heteromed.private_files import write_private
from heteromed.server.browser import page_names, pages_folder
from heteromed_cypher.errors import ServerError
from heteromed_cypher.graph import Address

log = logging.getLogger("heteromed")
_PATIENCE_SECONDS = 600
_LEAST_FREE_BYTES = 10 << 20
_OUR_FILES = {"neo4j", "neo4j.conf", "password", "server.json", "server.lock", "backups.json"}
# Recorded before a launch, so that the server is found even if its client dies at once.
_UNKNOWN_PID = 0


@dataclass(frozen=True)
class _Run:
    bolt: int
    http: int
    pid: int
    ready: bool


class Home:
    def __init__(self, folder: str | Path | None = None) -> None:
        folder = folder or os.environ.get("HETEROMED_HOME") or user_data_path("heteromed") / "main"
        self.folder = Path(folder).expanduser().resolve()
        self._neo4j = self.folder / "neo4j"
        self._run_file = self.folder / "server.json"
        self._console_file = self._neo4j / "console.log"
        self._password_file = self.folder / "password"

    @property
    def is_running(self) -> bool:
        return self._process() is not None

    @property
    def exists(self) -> bool:
        return self._run_file.exists()

    def address(self) -> Address:
        """Where the server listens, after starting it if need be."""
        return Address(f"bolt://127.0.0.1:{self._started().bolt}", "neo4j", self._password())

    def browser_url(self) -> str:
        run = self._started()
        return f"http://127.0.0.1:{run.http}/browser/?connectURL=bolt://neo4j@127.0.0.1:{run.bolt}"

    def serve_guide(self, guide: str, style: str) -> str:
        """Returns the Browser command that shows the guide."""
        run = self._started()
        for name, text in zip(page_names(self._password()), (guide, style), strict=True):
            write_private(pages_folder(self._neo4j) / name, text)
        return ":" + self._greeting(run.http).partition("; ")[2]

    def _greeting(self, http: int) -> str:
        guide, style = (f"http://127.0.0.1:{http}/browser/{name}" for name in page_names(self._password()))
        return f"style {style}; play {guide}"

    def delete_guide(self) -> None:
        """Browser's guide names an example stay, which may be about to go."""
        if self._password_file.exists():
            guide, _ = page_names(self._password())
            (pages_folder(self._neo4j) / guide).unlink(missing_ok=True)

    def stop(self) -> bool:
        """Whether there was a server to stop."""
        if not self.is_running:
            return False
        with self.locked(), suppress(psutil.NoSuchProcess):
            if process := self._process():
                process.terminate()
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while self.is_running:
                    if time.monotonic() > deadline:
                        raise ServerError(
                            f"Neo4j (process {process.pid}) has not stopped. See {self._neo4j}/logs."
                        )
                    time.sleep(0.1)
        return True

    def _started(self) -> _Run:
        run = self._last_run()
        if run and run.ready and self.is_running:
            return run
        with self.locked():
            run = self._last_run()
            process = self._process()
            run = replace(run, pid=process.pid) if run and process else self._launch(run)
            self._await(run)
            return self._record(replace(run, ready=True))

    def _launch(self, last: _Run | None) -> _Run:
        from heteromed.server import launch

        self._require_space()
        if not (self._neo4j / "data" / "databases").exists():
            write_private(self._password_file, secrets.token_hex(16))
        self._neo4j.mkdir(mode=0o700, exist_ok=True)
        # At every start, since Neo4j falls back on its default password if it has lost its users.
        launch.write_first_password(self._neo4j, self._password())
        log.info("Starting Neo4j in %s. It keeps running until `heteromed server stop`.", self.folder)
        bolt, http = launch.free_ports([last.bolt, last.http] if last else [0, 0])
        self._record(_Run(bolt, http, _UNKNOWN_PID, ready=False))
        process = launch.launch(self._neo4j, bolt, http, self.folder / "neo4j.conf", self._greeting(http))
        # The server outlives this object on purpose, so Popen need not warn that it still runs.
        process.returncode = 0
        return self._record(_Run(bolt, http, process.pid, ready=False))

    def _await(self, run: _Run) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while _is_alive(run.pid) and time.monotonic() < deadline:
            # HTTP opens last, once the database has recovered.
            with suppress(OSError), socket.create_connection(("127.0.0.1", run.http), timeout=1):
                return
            time.sleep(0.1)
        self._require_space()
        lines = self._console_file.read_text("utf-8", "replace").splitlines()
        causes = (
            [line for line in lines if re.search("Caused by|ERROR|Exception|^Error", line)]
            or lines
            or ["no output"]
        )
        raise ServerError(
            f"Neo4j did not start: {causes[-1].strip()}\nThe whole log is in {self._console_file}."
        )

    def _require_space(self) -> None:
        if psutil.disk_usage(str(self.folder)).free < _LEAST_FREE_BYTES:
            raise ServerError(
                f"Neo4j cannot start: the disk that holds {self.folder} is full. Free some space."
            )

    def _password(self) -> str:
        try:
            return self._password_file.read_text().strip()
        except FileNotFoundError as error:
            raise ServerError(
                f"{self._password_file} is missing. Put it back, or restore a backup into another --home."
            ) from error

    def _process(self) -> psutil.Process | None:
        if not (run := self._last_run()):
            return None
        for pid in psutil.pids() if run.pid == _UNKNOWN_PID else [run.pid]:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                # The id may have gone to another program since.
                if f"--home-dir={self._neo4j}" in process.cmdline():
                    return process
        return None

    def _last_run(self) -> _Run | None:
        try:
            return _Run(**json.loads(self._run_file.read_text()))
        except FileNotFoundError, NotADirectoryError, ValueError:
            return None

    def _record(self, run: _Run) -> _Run:
        write_private(self._run_file, json.dumps(asdict(run)))
        return run

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder if need be, and keep other processes from changing its files."""
        from filelock import FileLock

        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder that serves others too, such as /tmp, keeps its mode. What we put in it is private anyway.
            if {entry.name for entry in self.folder.iterdir()} <= _OUR_FILES:
                self.folder.chmod(0o700)
        except OSError as error:
            raise ServerError(
                f"{self.folder} cannot be a home folder: {error.strerror}. Choose another with --home."
            ) from error
        with FileLock(self.folder / "server.lock", mode=0o600):
            yield


def _is_alive(pid: int) -> bool:
    """A process that is just starting can show an empty command line, so this does not look at it."""
    with suppress(psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def own_server() -> Address | None:
    """The server that the NEO4J_* variables name, if they do."""
    uri = os.environ.get("NEO4J_URI")
    if not uri:
        return None
    return Address(
        uri,
        os.environ.get("NEO4J_USERNAME", "neo4j"),
        os.environ.get("NEO4J_PASSWORD", ""),
        os.environ.get("NEO4J_DATABASE", "neo4j"),
    )
