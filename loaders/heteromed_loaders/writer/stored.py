"""What the graph already holds of a load's stays and patients."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import polars as pl

from heteromed_cypher.graph import Graph
from heteromed_cypher.parallel import in_parallel
from heteromed_cypher.statements import statement

_LOOKUP_ROWS = 10_000
_TIMES = ("start", "end")
# A later file that leaves these empty does not erase them.
_KEPT_IF_EMPTY = (*_TIMES, "source_position")
_PATIENT = pl.Schema(dict.fromkeys(("id", "dataset", "split"), pl.String()))
_STAY = pl.Schema(
    {**_PATIENT, "node": pl.Int64(), "stored_patient": pl.String(), "loaded_from": pl.List(pl.String)}
)


class Stored:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._is_empty = not graph.read(statement("load/any_patients")).scalar()

    def patients(self, ids: pl.Series) -> pl.DataFrame:
        found = [row for rows in self._look_up("load/stored_patients", ids) for row in rows]
        return pl.DataFrame(found, _PATIENT, orient="row")

    def stays(self, stays: pl.DataFrame) -> pl.DataFrame:
        """Those of the stays that are stored, and whether the load has `edited` their properties."""
        keys = [name for name in stays.columns if name not in ("id", "patient", *_TIMES)]
        tables = [pl.DataFrame(schema=_STAY).with_columns(edited=False)]
        batches = stays.iter_slices(_LOOKUP_ROWS)
        for rows, batch in zip(
            self._look_up("load/stored_stays", stays["id"], keys=keys), batches, strict=False
        ):
            if not rows:
                continue
            columns = list(zip(*rows, strict=True))
            found = pl.DataFrame(dict(zip(_STAY, map(list, columns), strict=False)), _STAY)
            given = found.select("id").join(batch, on="id", maintain_order="left")
            edited = pl.repeat(False, len(found), eager=True)
            for key, old in zip((*_TIMES, *keys), columns[len(_STAY) :], strict=True):
                if key in given.columns:
                    edited |= _differs(given[key], as_times(old) if key in _TIMES else old)
            tables.append(found.with_columns(edited=edited))
        return pl.concat(tables)

    def _look_up(self, template: str, ids: pl.Series, **parameters: Any) -> Iterator[list[list[Any]]]:
        def rows(start: int) -> list[list[Any]]:
            batch = ids.slice(start, _LOOKUP_ROWS).to_list()
            return self._graph.read(statement(template), parameters, ids=batch).scalar()

        return in_parallel(rows, range(0, 0 if self._is_empty else len(ids), _LOOKUP_ROWS))


def as_times(texts: tuple[Any, ...]) -> tuple[datetime | None, ...]:
    """Times travel as text, which the driver handles many times faster than its own type."""
    return tuple(text and datetime.fromisoformat(text) for text in texts)


def _differs(new: pl.Series, old: tuple[Any, ...]) -> pl.Series:
    differs = pl.Series([was != now for was, now in zip(old, new.to_list(), strict=True)])
    return differs & new.is_not_null() if new.name in _KEPT_IF_EMPTY else differs
