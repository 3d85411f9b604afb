"""Files that may hold patient data: readable by their owner alone, and whole or absent."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from heteromed_cypher.errors import InputError


def check_writable(path: Path, force: bool) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(
            f"{path} {'is a folder' if path.is_dir() else 'is in no folder'}. Name a file in one that exists."
        )
    if path.exists() and not force:
        raise InputError(f"{path} exists. Choose another name, or add --force to replace it.")


@contextmanager
def private_file(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` once it is whole."""
    try:
        # Not hidden: what a killed command leaves holds patient data too, and should be seen.
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name[:50]}.", suffix=".part")
        try:
            with os.fdopen(handle, "wb") as file:
                yield Path(name)
                os.fsync(file)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder and its free space."
        ) from error


def write_private(path: Path, text: str) -> None:
    with private_file(path) as partial:
        partial.write_text(text, "utf-8", newline="")
