"""FHIR resources from bulk NDJSON files and bundles, one at a time."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heteromed_cypher.errors import InputError
from heteromed_loaders.files.delimited import opened
from heteromed_loaders.sources.common.export import files_under

Json = dict[str, Any]

_NAME = re.compile(r"\.(ndjson|jsonl|json)(\.gz)?$", re.IGNORECASE)


@dataclass(slots=True)
class Resource:
    file: Path
    # Its line, or its entry in a bundle.
    row: int
    body: Json
    id: str | None
    # Within a bundle, references are to the entries' full URLs.
    ids: dict[str, str]

    def target(self, reference: Json | None) -> str | None:
        """The id that a reference points to. A search, such as `Encounter?identifier=1`, names none."""
        url = (reference or {}).get("reference")
        if not url or "?" in url:
            return None
        return self.ids.get(url) or _last_part(url)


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
    for line, body in _documents(file):
        if not isinstance(body, dict):
            raise InputError(f"{file}, line {line}: this is JSON, but not a FHIR resource.")
        if body.get("resourceType") == "Bundle":
            yield from _entries(file, line, body)
        # An export's log and manifest are not resources.
        elif "resourceType" in body:
            yield Resource(file, line, body, body.get("id"), {})


def _documents(file: Path) -> Iterator[tuple[int, Any]]:
    """Each line of NDJSON, or the one document of a file whose first line is only its beginning."""
    with opened(file) as stream:
        first = True
        for number, line in enumerate(stream, 1):
            if not line.strip(b" \t\r\n\xef\xbb\xbf"):
                continue
            if first and line.strip(b" \t\r\n")[-1:] != b"}" and ".ndjson" not in file.name.lower():
                line += stream.read()
            first = False
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                place = number + max(getattr(error, "lineno", 1) - 1, 0) * (line.count(b"\n") > 1)
                raise InputError(
                    f"{file}, line {place}: this is not JSON, or is cut short ({getattr(error, 'msg', error)})."
                ) from None


def _entries(file: Path, line: int, bundle: Json) -> Iterator[Resource]:
    try:
        entries = [(it.get("fullUrl") or "", it.get("resource") or {}) for it in bundle.get("entry") or []]
        # A transaction's new resources have no id yet.
        ids = [body.get("id") or _last_part(url) or None for url, body in entries]
    except (AttributeError, TypeError):
        raise InputError(f"{file}, line {line}: the bundle's entry is not a list of resources.") from None
    by_url = {url: id for (url, _), id in zip(entries, ids, strict=True) if url and id}
    for row, ((_, body), id) in enumerate(zip(entries, ids, strict=True), 1):
        if body.get("resourceType") == "Bundle":
            yield from _entries(file, line, body)
        elif "resourceType" in body:
            yield Resource(file, row, body, id, by_url)


def _last_part(url: str) -> str:
    return url.partition("/_history/")[0].rpartition("/")[2].removeprefix("urn:uuid:")
