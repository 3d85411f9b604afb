"""FHIR resources from bulk NDJSON files and bundles, one at a time."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import from_json

from heteromed_cypher.errors import InputError
from heteromed_loaders.files.survey import opened
from heteromed_loaders.sources.common.finding import files_under

Json = dict[str, Any]

# The parser's own limit, whatever Python's stack allows. Real resources stay under 30.
DEEPEST_NESTING = 200
# A bundle is parsed whole, and takes several times its size in memory.
LARGEST_DOCUMENT = 256 << 20
# No id starts with this.
ALIAS_MARK = "?"
_NAME = re.compile(r"\.(ndjson|jsonl|json)(\.gz)?$", re.IGNORECASE)


@dataclass(slots=True)
class Resource:
    # Its line, or its entry in a bundle.
    row: int
    body: Json
    id: str | None
    # Within a bundle, references are to the entries' full URLs.
    ids: dict[str, str]

    def target(self, reference: Json | None, type: str) -> str | None:
        """The id that a reference points to or, if it goes by an identifier, one of its target's `aliases`."""
        reference = reference or {}
        url, _, search = (reference.get("reference") or "").partition("?")
        its_type, id = _type_and_id(url)
        if search:
            its_type, found = id, _alias(type, dict(parse_qsl(search)).get("identifier"))
        elif url:
            found = self.ids.get(url, id)
        else:
            its_type = (reference.get("type") or "").rpartition("/")[2]
            found = _alias(type, _token(reference.get("identifier") or {}))
        # Ids and identifiers are unique only within a type.
        return found if its_type in ("", type) else None

    def aliases(self) -> list[str]:
        tokens = {
            token for it in self.body.get("identifier") or [] for token in (_token(it), it.get("value"))
        }
        return [alias for token in tokens if (alias := _alias(self.body["resourceType"], token))]

    def contained(self, reference: Json | None) -> Json | None:
        url = (reference or {}).get("reference")
        return next((it for it in self.body.get("contained") or [] if url == f"#{it.get('id')}"), None)


def _token(identifier: Json) -> str | None:
    """As a search spells it. Without a system, it is of any."""
    system, value = identifier.get("system"), identifier.get("value")
    return f"{system}|{value}" if system and value else value


def _alias(type: str, token: str | None) -> str | None:
    return f"{ALIAS_MARK}{type} {token}" if token else None


def find_files(paths: Sequence[Path]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        found = [it for it in files_under(path) if _NAME.search(it.name)] if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no .ndjson or .json files. Give a bulk export, or bundles.")
        files += found
    # A file that was unpacked beside its archive counts once.
    return list({str(it.resolve()).removesuffix(".gz"): it for it in files}.values())


def resources_in(file: Path) -> Iterator[Resource]:
    """Also those objects that have no type, such as the lines of an export's log."""
    for line, document in _documents(file):
        numbered = enumerate(document, 1) if isinstance(document, list) else [(line, document)]
        for row, body in numbered:
            if not isinstance(body, dict):
                raise InputError(f"{file}, line {line}: this is JSON, but not a FHIR resource.")
            if body.get("resourceType") == "Bundle":
                yield from _entries(file, line, body)
            else:
                yield Resource(row, body, _id_of(body), {})


def _documents(file: Path) -> Iterator[tuple[int, Any]]:
    """Each line of NDJSON, or the one document of a file whose first line is only its beginning."""
    with opened(file) as stream:
        encoding = json.detect_encoding(stream.peek(4))  # type: ignore[attr-defined]
        # The parser refuses the escapes, and so names the place of a byte that is not text.
        text = io.TextIOWrapper(stream, encoding, "surrogateescape")
        may_go_on = ".ndjson" not in file.name.lower()
        try:
            for number, line in enumerate(iter(partial(text.readline, LARGEST_DOCUMENT + 1), ""), 1):
                if line.isspace():
                    continue
                if may_go_on and not line.rstrip().endswith("}"):
                    line += text.read(LARGEST_DOCUMENT + 1 - len(line))
                may_go_on = False
                yield number, _parsed(file, number, line)
        except UnicodeError as error:
            raise InputError(f"{file} is cut short, or is not text ({error}). Copy it again.") from error


def _parsed(file: Path, line: int, text: str) -> Any:
    if len(text) > LARGEST_DOCUMENT:
        raise InputError(
            f"{file}, line {line}: one JSON document is larger than {LARGEST_DOCUMENT >> 20} MB. "
            "Export it as NDJSON, or as smaller bundles."
        )
    try:
        # Files that were joined keep each part's byte-order mark.
        return from_json(text.rstrip().lstrip("\ufeff").encode(errors="surrogateescape"), allow_inf_nan=False)
    except ValueError as error:
        cause, _, place = str(error).rpartition(" at line ")
        lines, column = map(int, place.split(" column "))
        if "recursion" in cause:
            problem = f"JSON is nested more than {DEEPEST_NESTING} levels deep, which FHIR never needs"
        else:
            problem = f"this is not JSON in UTF-8, or is cut short ({cause})"
        raise InputError(f"{file}, line {line + lines - 1}, column {column}: {problem}.") from None


def _entries(file: Path, line: int, bundle: Json) -> Iterator[Resource]:
    try:
        entries = [(it.get("fullUrl") or "", it.get("resource") or {}) for it in bundle.get("entry") or []]
        # A transaction's new resources have no id yet.
        ids = [_id_of(body) or _type_and_id(url)[1] or None for url, body in entries]
        by_url = {url: id for (url, _), id in zip(entries, ids, strict=True) if url and id}
    except AttributeError, TypeError:
        raise InputError(f"{file}, line {line}: the bundle's entry is not a list of resources.") from None
    for row, ((_, body), id) in enumerate(zip(entries, ids, strict=True), 1):
        if body.get("resourceType") == "Bundle":
            yield from _entries(file, line, body)
        elif body:
            yield Resource(row, body, id, by_url)


def _id_of(body: Json) -> str | None:
    return str(id) if isinstance(id := body.get("id"), str | int) else None


def _type_and_id(url: str) -> tuple[str, str]:
    before, _, id = url.partition("/_history/")[0].rpartition("/")
    return before.rpartition("/")[2], id.removeprefix("urn:uuid:")
