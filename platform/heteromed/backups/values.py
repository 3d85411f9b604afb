"""Property values as JSON. A property is never a map, so a map with one key tags what JSON lacks."""

import datetime
from base64 import b64decode, b64encode
from typing import Any

import numpy as np
import pytz  # type: ignore[import-untyped]
from neo4j import spatial, time

_TIMES: dict[str, Any] = {"date": time.Date, "time": time.Time, "datetime": time.DateTime}
_POINTS: dict[str, Any] = {"cartesian": spatial.CartesianPoint, "wgs84": spatial.WGS84Point}
# The limit of db.create.setNodeVectorProperty.
_LONGEST_VECTOR = 4096


class Vector(list[float]):
    """Numbers that Neo4j can keep in 32 bits each with no loss."""


def encoded(value: Any) -> Any:
    match value:
        case str() | int() | float():
            return value
        case bytes() | bytearray():
            return {"bytes": b64encode(value).decode()}
        case list() if (packed := _packed(value)) is not None:
            return {"vector": b64encode(packed).decode()}
        case list():
            return [encoded(item) for item in value]
        case time.Duration():
            return {"duration": list(value)}
        case time.DateTime() if (zone := getattr(value.tzinfo, "zone", "UTC")) not in ("UTC", None):
            return {"zoned": [value.iso_format(), zone]}
    for tag, kind in (_TIMES | _POINTS).items():
        if isinstance(value, kind):
            return {tag: value.iso_format() if tag in _TIMES else list(value)}
    raise TypeError(f"A backup cannot hold a value of type {type(value).__name__}.")


def decoded(value: Any) -> Any:
    match value:
        case str() | int() | float():
            return value
        case list():
            return [decoded(item) for item in value]
        case {"bytes": text}:
            return b64decode(text)
        case {"vector": text}:
            return Vector(np.frombuffer(b64decode(text), "<f4").tolist())
        case {"duration": [months, days, seconds, nanoseconds]}:
            return time.Duration(months=months, days=days, seconds=seconds, nanoseconds=nanoseconds)
        case {"zoned": [text, zone]}:
            return time.DateTime.from_iso_format(text).as_timezone(pytz.timezone(zone))
        case {"datetime": text} if text.endswith("+00:00"):
            # The driver would send pytz's UTC as a named zone, which Cypher tells from a plain offset.
            return time.DateTime.from_iso_format(text).replace(tzinfo=datetime.UTC)
    ((tag, content),) = value.items()
    return _TIMES[tag].from_iso_format(content) if tag in _TIMES else _POINTS[tag](content)


def _packed(items: list[Any]) -> bytes | None:
    if not (0 < len(items) <= _LONGEST_VECTOR and isinstance(items[0], float)):
        return None
    with np.errstate(over="ignore"):
        narrow = np.array(items, "<f4")
    return narrow.tobytes() if np.isfinite(narrow).all() and narrow.tolist() == items else None
