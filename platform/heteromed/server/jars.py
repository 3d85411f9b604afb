"""Neo4j, GDS and Browser as checksummed jars. They are GPL-3, so they are fetched and never shipped."""

import hashlib
import logging
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import requests
from filelock import FileLock
from requests.adapters import HTTPAdapter

from heteromed_cypher.errors import ServerError
from heteromed_loaders.cache import cache_folder

log = logging.getLogger("heteromed")
_THREADS = 8


@dataclass(frozen=True)
class Jar:
    maven_path: str
    cached_path: str
    sha256: str

    @classmethod
    def parse(cls, line: str) -> Jar:
        coordinates, sha256 = line.split()
        group, artifact, version, *classifier = coordinates.split(":")
        name = "-".join([artifact, version, *classifier]) + ".jar"
        folder = "plugins" if group == "org.neo4j.gds" else "lib"
        # Several groups have a jar of the same name.
        return cls(
            f"{group.replace('.', '/')}/{artifact}/{version}/{name}", f"{folder}/{group}.{name}", sha256
        )

    def is_whole_in(self, folder: Path) -> bool:
        path = folder / self.cached_path
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


def ensure_jars() -> Path:
    """The folder that holds `lib` and `plugins`, after fetching whatever is missing or damaged."""
    jars, name = _listed()
    if not (offline := os.environ.get("HETEROMED_JARS")):
        fetch_missing(jars, folder := cache_folder() / name)
        return folder
    folder = Path(offline).expanduser().absolute() / name
    if wrong := next((jar for jar in jars if not jar.is_whole_in(folder)), None):
        raise ServerError(
            f"{folder / wrong.cached_path} is missing or damaged. Make the folder again with this release's "
            "`heteromed server jars DIR`, or unset HETEROMED_JARS to fetch the jars."
        )
    return folder


def copy_jars(target: Path) -> None:
    """Make a folder that HETEROMED_JARS can name on a machine with no network."""
    source = ensure_jars()
    jars, name = _listed()
    for jar in jars:
        if not jar.is_whole_in(target / name):
            (copy := target / name / jar.cached_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / jar.cached_path, copy)


def _listed() -> tuple[list[Jar], str]:
    """The jars, and a folder name for this very list, so that two releases never share a classpath."""
    listing = Path(__file__).with_name("jars.txt").read_text("utf-8")
    lines = [line for line in listing.splitlines() if not line.startswith("#")]
    return list(map(Jar.parse, lines)), f"jars-{hashlib.sha256(' '.join(lines).encode()).hexdigest()[:12]}"


def fetch_missing(jars: list[Jar], folder: Path) -> None:
    missing = [jar for jar in jars if not jar.is_whole_in(folder)]
    if not missing:
        return
    from jgo.constants import MAVEN_CENTRAL_URL

    repository = os.environ.get("HETEROMED_MAVEN_MIRROR") or MAVEN_CENTRAL_URL
    log.info("Fetching %d jars for Neo4j, GDS and Browser into %s.", len(missing), folder)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "fetch.lock"), requests.Session() as session, ThreadPoolExecutor(_THREADS) as pool:
        session.mount(repository, HTTPAdapter(max_retries=3))
        list(pool.map(lambda jar: _fetch(session, repository, jar, folder), missing))


def _fetch(session: requests.Session, repository: str, jar: Jar, folder: Path) -> None:
    if jar.is_whole_in(folder):
        return
    url = f"{repository.rstrip('/')}/{jar.maven_path}"
    # A mirror's address may hold a password.
    shown = re.sub(r"//[^/]*@", "//", url)
    try:
        response = session.get(url, timeout=60)
        response.raise_for_status()
    except requests.RequestException as error:
        raise ServerError(
            f"Could not fetch {shown} ({type(error).__name__}). Check the network, set HETEROMED_MAVEN_MIRROR "
            "to a Maven mirror, or set HETEROMED_JARS to a folder that `heteromed server jars DIR` made elsewhere."
        ) from error
    if hashlib.sha256(response.content).hexdigest() != jar.sha256:
        raise ServerError(
            f"{shown} does not match its checksum, so it was not kept. Check the mirror or proxy."
        )
    target = folder / jar.cached_path
    target.parent.mkdir(exist_ok=True)
    partial = target.with_suffix(".part")
    partial.write_bytes(response.content)
    partial.replace(target)
