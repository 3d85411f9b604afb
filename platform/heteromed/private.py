"""Files that hold patient data."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from heteromed_cypher.errors import InputError


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that appears whole or not at all."""
    partial = None
    try:
        handle, partial = tempfile.mkstemp(prefix=f"{path.name}.", suffix=".part", dir=path.parent)
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        Path(partial).replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Check the folder and its free space."
        ) from error
    finally:
        if partial:
            Path(partial).unlink(missing_ok=True)
