"""The analysts' queries: plain `.cypher` files, ready to paste into Browser.

A file starts with comment lines: a title, a purpose, and `:param {...}` with an example in JSON's values.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heteromed_cypher.errors import InputError, NotFoundError, choices_hint
from heteromed_cypher.schema import MODEL_POINTERS

_FOLDER = Path(__file__).parent / "queries"
_TEXT_OR_KEY = re.compile(r'"(?:\\.|[^"\\])*"|(\w+)(?=: )')


@dataclass(frozen=True)
class Query:
    name: str
    title: str
    purpose: str
    example: dict[str, Any]
    text: str

    @property
    def task(self) -> str | None:
        """The task whose active model answers, if one does."""
        return next(
            (task for task, pointer in MODEL_POINTERS.items() if f"meta.{pointer}" in self.text), None
        )

    @property
    def text_for_named_model(self) -> str:
        """The same query, answered by the model named in `$model`."""
        return self.text.replace(f"meta.{MODEL_POINTERS[self.task]}", "$model") if self.task else self.text

    def with_values(self, values: Mapping[str, Any]) -> str:
        """The query with its parameters written in, so that it runs with one click."""
        body = self.text.partition("// :param ")[2].partition("\n")[2]
        return f"// {self.title}\n" + re.sub(r"\$(\w+)", lambda match: literal(values[match[1]]), body)

    def completed(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """All parameters, typed as in the example. Numbers and empty examples are the defaults."""
        for name in given:
            if name not in self.example:
                raise InputError(
                    f"Query {self.name} has no parameter {name!r}. {choices_hint(name, self.example)}"
                )
        return {name: self._value(name, given.get(name)) for name in self.example}

    def _value(self, name: str, value: Any) -> Any:
        example = self.example[name]
        if value is None and (isinstance(example, int | float) or not example):
            return example
        if value is not None and isinstance(example, str | None):
            return str(value)
        if isinstance(value, str | int) and isinstance(example, list):
            return [str(value)]
        if not isinstance(value, int | float if isinstance(example, int | float) else list):
            shown = example if isinstance(example, str) else json.dumps(example)
            raise InputError(f"Query {self.name} needs a parameter such as --param '{name}={shown}'.")
        return value


def literal(value: Any) -> str:
    """A value as Cypher. JSON's escapes are Cypher's, except that Neo4j would read a backslash before a u twice."""
    return re.sub(r"(?<=\\\\)u", '" + "u', json.dumps(value, ensure_ascii=False))


def query_names() -> list[str]:
    return sorted(file.name.removesuffix(".cypher") for file in _FOLDER.iterdir())


def query_named(name: str) -> Query:
    if name not in query_names():
        raise NotFoundError(f"No query is named {name!r}. {choices_hint(name, query_names())}")
    text = (_FOLDER / f"{name}.cypher").read_text("utf-8")
    header, _, example = text.partition("// :param ")
    title, *purpose = (line.removeprefix("// ") for line in header.splitlines())
    with_quoted_keys = _TEXT_OR_KEY.sub(
        lambda it: f'"{it[1]}"' if it[1] else it[0], example.partition("\n")[0]
    )
    return Query(name, title, " ".join(purpose), json.loads(with_quoted_keys), text)
