"""The home's list of backup files, so that erasure can say where copies remain."""

import json
from collections.abc import Iterator
from pathlib import Path

from heteromed.backups.archive import Reader
from heteromed.private_files import write_private
from heteromed.server.home import Home
from heteromed_cypher.errors import InputError

_FILE = "backups.json"


def remember(home: Home, backup: Path) -> None:
    with home.locked():
        known = dict.fromkeys([*_known(home), str(backup)])
        write_private(home.folder / _FILE, json.dumps(list(known), indent=0))


def copies(home: Home, dataset: str, patient: str | None) -> Iterator[tuple[str, str]]:
    """Each backup that holds the patient, or else any of the data set, or that may: its path and a remark."""
    for path in _known(home):
        try:
            patients = next(Reader(Path(path)).parts("patients"))
        except InputError, OSError:
            yield path, "is gone or cannot be read; if it was moved, it may hold a copy"
            continue
        if any(patient in ids for ids in patients.values()) if patient else dataset in patients:
            yield path, "still holds a copy; make a new backup and delete this one"


def _known(home: Home) -> list[str]:
    path = home.folder / _FILE
    return json.loads(path.read_bytes()) if path.exists() else []
