"""The backup file: a ZIP of JSON parts, with a manifest that names each part and its checksum."""

import hashlib
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import FORMAT_VERSION

_MANIFEST = "heteromed.json"
# What zipfile raises depends on which byte is wrong.
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError, OSError)


class Writer:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self.checksums: dict[str, str] = {}

    def add(self, section: str, part: Any) -> None:
        name, content = (
            f"{section}/{len(self.checksums)}.json",
            json.dumps(part, separators=(",", ":")).encode(),
        )
        self._archive.writestr(name, content)
        self.checksums[name] = hashlib.sha256(content).hexdigest()


@contextmanager
def writing(file: Path, format_version: int) -> Iterator[Writer]:
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        yield (writer := Writer(archive))
        archive.writestr(_MANIFEST, json.dumps({"format_version": format_version, "parts": writer.checksums}))


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(f"There is no file {path}. Give a file that `heteromed backup` wrote.")
        with self._opened() as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {manifest['format_version']}, and this HeteroMed reads format "
                    f"{FORMAT_VERSION}. Upgrade HeteroMed."
                )
            self._checksums: dict[str, str] = dict(manifest["parts"])

    def __len__(self) -> int:
        return len(self._checksums)

    def verify(self) -> None:
        for _ in self._contents(""):
            pass

    def parts(self, section: str) -> Iterator[Any]:
        return map(json.loads, self._contents(f"{section}/"))

    def _contents(self, prefix: str) -> Iterator[bytes]:
        with self._opened() as archive:
            for name, checksum in self._checksums.items():
                if name.startswith(prefix):
                    content = archive.read(name)
                    if hashlib.sha256(content).hexdigest() != checksum:
                        raise BadZipFile(name)
                    yield content

    @contextmanager
    def _opened(self) -> Iterator[ZipFile]:
        with self.path.open("rb") as file:
            try:
                with ZipFile(file) as archive:
                    yield archive
            except _DAMAGE as error:
                raise InputError(
                    f"{self.path} is damaged, or is not a HeteroMed backup. The database is as it was. "
                    "Try another copy."
                ) from error
