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
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    os.close(handle)
    try:
        yield Path(name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def write_private(path: Path, text: str) -> None:
    with private_file(path) as partial:
        partial.write_text(text, "utf-8", newline="")
