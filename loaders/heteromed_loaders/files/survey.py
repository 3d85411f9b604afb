"""A file's bytes: opened, and looked over once before any parser holds them in memory."""

import io
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from gzip import BadGzipFile
from pathlib import Path
from typing import IO, Any

from isal import igzip, igzip_lib

from heteromed_cypher.errors import InputError
from heteromed_loaders import limits
from heteromed_loaders.files.cells import ODD_BLANKS, UNSEEN, WIDE_DIGITS

_BLOCK_BYTES = 1 << 20
_UNTIDY = re.compile(f"{ODD_BLANKS}|{UNSEEN}|[{''.join(WIDE_DIGITS)}]")


@dataclass
class Survey:
    size: int = 0
    head: bytes = b""
    tail: bytes = b""
    # The first block that is not ASCII, which shows the encoding.
    telling: bytes = b""
    has_quotes: bool = False
    quotes_close: bool = True
    # Without invisible characters, wide digits or separate accents, if it is UTF-8.
    is_tidy: bool = True


def survey(path: Path) -> Survey:
    found, quotes, quoted_bytes = Survey(), 0, 0
    for block in _blocks(path):
        found.size += len(block)
        found.head, found.tail = found.head or block, block
        if b'"' in block:
            found.has_quotes, quotes, quoted_bytes = True, quotes + block.count(b'"'), 0
        elif quotes % 2 and (quoted_bytes := quoted_bytes + len(block)) > limits.LINE_BYTES:
            found.quotes_close = False
        if not block.isascii() or b"\0" in block or b"\x1b" in block:
            found.telling = found.telling or (b"" if block.isascii() else block)
            if found.is_tidy:
                text = block.decode("utf-8-sig", "replace")
                found.is_tidy = unicodedata.is_normalized("NFC", text) and not _UNTIDY.search(text)
    found.quotes_close &= quotes % 2 == 0
    return found


def _blocks(path: Path) -> Iterator[bytes]:
    """Whole lines, many at a time."""
    start, rest = 0, b""
    with opened(path) as stream:
        while more := stream.read(_BLOCK_BYTES):
            rest += more
            if end := rest.rfind(b"\n") + 1 or rest.rfind(b"\r") + 1:
                end = end if len(more) == _BLOCK_BYTES else len(rest)
                yield rest[:end]
                start, rest = start + end, rest[end:]
            if len(rest) > limits.LINE_BYTES:
                raise InputError(
                    f"{path}, from byte {start:,}: a line is longer than the limit of {limits.LINE_BYTES >> 20} MB. "
                    "Check that this is a table, with a line for each row."
                )
    if rest:
        yield rest


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Gzip is known by its content, since browsers unpack a file and leave its name."""
    try:
        with path.open("rb") as file:
            is_gzip = file.peek(2).startswith(b"\x1f\x8b")
            yield io.BufferedReader(_Unpacking(path, file)) if is_gzip else file
    except (EOFError, igzip_lib.IsalError, BadGzipFile) as error:  # type: ignore[misc]
        raise InputError(f"{path} is a truncated or damaged gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def check_unpacked_size(path: Path, size: int) -> None:
    if size > limits.UNPACKED_BYTES and size > limits.UNPACKED_RATIO * path.stat().st_size:
        raise InputError(
            f"{path} unpacks to over {limits.UNPACKED_BYTES >> 20:,} MB and over {limits.UNPACKED_RATIO} times its "
            "size, which is the limit. If it is sound, unpack it or save it as CSV."
        )


class _Unpacking(io.RawIOBase):
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path, self._size = path, 0
        self._packed = igzip.GzipFile(fileobj=file)  # type: ignore[no-untyped-call]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._size += (count := self._packed.readinto(buffer))
        check_unpacked_size(self._path, self._size)
        return count
