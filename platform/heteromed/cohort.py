"""Cohorts: conditions on stays' properties, such as `age>=65 and setting=emergency,inpatient`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.statements import statement

_CONDITION = re.compile(r"\s*(\w+)\s*(<=|>=|!=|<>|==|=|<|>)\s*([^<>=\s].*?)\s*")
_AND = re.compile(r"\s+and\s+(?=\w+\s*[<>=!])", re.IGNORECASE)
_SPELLINGS = {"==": "=", "<>": "!="}
# These two are concepts in the graph, but select stays as properties do.
PROPERTY_SPELLINGS = {"sex": "gender", "gender": "gender", "ethnicity": "eth", "eth": "eth"}


def cohort_tests(where: Sequence[str]) -> list[dict[str, Any]]:
    """Conditions as Cypher parameters. Their text never becomes part of a statement."""
    return [_test(condition) for text in where for condition in _AND.split(text)]


def refuse_unknown_properties(graph: Graph, where: Sequence[str]) -> None:
    properties = graph.read(statement("training/stay_properties")).column("key") if where else []
    for test in cohort_tests(where):
        if (name := test["property"]) not in properties:
            raise InputError(f"No stay has the property {name!r}. {choices_hint(name, properties)}")


def _test(condition: str) -> dict[str, Any]:
    match = _CONDITION.fullmatch(condition)
    if not match or re.search(r"\sor\s+\w+\s*[<>=!]", condition, re.IGNORECASE):
        raise InputError(
            f"Cannot read the condition {condition!r}. Write a stay property, one of = != < <= > >=, and a value, "
            "such as age>=65 or setting=emergency,inpatient. Join conditions with `and`."
        )
    operator = _SPELLINGS.get(match[2], match[2])
    listed = match[3].split(",") if operator in ("=", "!=") else [match[3]]
    texts = [text.strip().strip("'\"") for text in listed]
    return {
        "property": PROPERTY_SPELLINGS.get(match[1].lower(), match[1]),
        "operator": operator,
        "values": [*map(_typed, texts), *texts],
    }


def _typed(text: str) -> float | datetime | str:
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return text
