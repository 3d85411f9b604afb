"""Which of the stays' further properties are numbers. Only the whole load can show it."""

from collections.abc import Sequence

import polars as pl

from heteromed_loaders.files import spellings
from heteromed_loaders.files.cells import EMPTY_WORDS

_NUMBER = r"^[-+\u2212]?[.,]?\d[\d.,' ]*([eE][-+]\d+)?$"
# Leading zeros and very long runs of digits mark codes, which stay text.
_CODE = r"^(0\d|\d{16})"


class NumberColumns:
    def __init__(self, names: Sequence[str]) -> None:
        self.remarks: list[str] = []
        # The distinct cells of each property that may still be one of numbers.
        self._texts = {name: pl.Series(dtype=pl.String) for name in names}

    def see(self, stays: pl.DataFrame) -> None:
        for name in list(self._texts):
            texts = self._texts[name] = pl.concat([self._texts[name], stays[name].drop_nulls()]).unique()
            filled = texts.filter(~texts.str.to_lowercase().is_in(EMPTY_WORDS))
            others = filled.filter(~filled.str.contains(_NUMBER))
            if filled.str.contains(_CODE).any():
                del self._texts[name]
            elif len(others):
                del self._texts[name]
                if 2 * len(others) < len(filled):
                    self._remark(name, others.sort()[0], "is not a number")

    def columns(self) -> list[pl.Expr]:
        """Once all stays have been seen: those properties as numbers."""
        columns = []
        for name, texts in self._texts.items():
            values, column = texts.cast(pl.Float64, strict=False), pl.col(name).cast(pl.Float64)
            if not values.is_finite().fill_null(False).all():
                try:
                    texts = texts.sort()
                    values = pl.Series(spellings.numbers(texts.to_list()), dtype=pl.Float64)
                except spellings.CellError as error:
                    self._remark(name, error.text, error.problem)
                    continue
                column = pl.col(name).replace_strict(texts, values, default=None, return_dtype=pl.Float64)
            if values.count() or texts.is_empty():
                is_whole = ((values % 1 == 0) & (values.abs() < 2**53)).all()
                columns.append(column.cast(pl.Int64) if is_whole else column)
        return columns

    def _remark(self, name: str, text: str, problem: str) -> None:
        self.remarks.append(f"The stays' {name} was kept as text, since {text[:80]!r} {problem}.")
