"""The connection that all verbs share, and their common checks."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

from heteromed.server.home import Home, own_server
from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import SPLITS, TASKS


class Connection[Table]:
    def __init__(self, home: str | Path | None, as_table: Callable[[Rows], Table]) -> None:
        self.home = Home(home)
        self._as_table = as_table

    @cached_property
    def graph(self) -> Graph:
        return Graph(own_server() or self.home.address())

    def close(self) -> None:
        """Close the connection. The server keeps running."""
        if graph := vars(self).pop("graph", None):
            graph.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def positive(top: int) -> int:
    if not 1 <= top <= 1_000_000:
        raise InputError(f"--top must be between 1 and 1,000,000, not {top}.")
    return top


def known_split(split: str) -> str:
    if split not in SPLITS:
        raise InputError(f"Unknown split {split!r}. {choices_hint(split, SPLITS)}")
    return split


def known_task(task: str) -> str:
    if task not in TASKS:
        raise InputError(f"Unknown task {task!r}. {choices_hint(task, TASKS)}")
    return task


def listed(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given
