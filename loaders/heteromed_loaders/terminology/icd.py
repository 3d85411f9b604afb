"""Names and places in the ICD trees."""

from functools import cache

import polars as pl

from heteromed_loaders.terminology.cached import cached_file

_KEY = ["system", "procedure", "code"]


@cache
def entries() -> pl.DataFrame:
    """`system, procedure, code, name, parent, has_children` for every code, block and chapter."""
    return pl.read_parquet(cached_file("icd.parquet"), glob=False)


def describe(concepts: pl.DataFrame) -> pl.DataFrame:
    """Add `official_name`, and for diagnoses `category`: the lowest inner node that holds the code.

    A code that the packages lack still gets the category of its longest known prefix.
    """
    keyed = concepts.with_columns(procedure=pl.col("kind") == "proc")
    known = entries().join(keyed.select("system", "procedure").unique(), on=_KEY[:2], how="semi")
    own = known.select(
        *_KEY, official_name="name", category=pl.when("has_children").then("code").otherwise("parent")
    )
    described = keyed.join(own, on=_KEY, how="left", maintain_order="left")
    for length in range(7, 2, -1):
        prefix = [*_KEY[:2], pl.col("code").str.head(length)]
        above = described.select(prefix).join(own, on=_KEY, how="left", maintain_order="left")
        described = described.with_columns(pl.col("category").fill_null(above["category"]))
    return described.with_columns(category=pl.when(kind="diag").then("category")).drop("procedure")


def categories_above(concepts: pl.DataFrame) -> pl.DataFrame:
    """`system, code, name, parent` for the concepts' categories and all their ancestors."""
    inner = entries().filter("has_children").select("system", "code", "name", "parent")
    levels = [inner.join(concepts.select("system", code="category"), on=["system", "code"], how="semi")]
    while not levels[-1].is_empty():
        levels.append(
            inner.join(levels[-1].select("system", code="parent"), on=["system", "code"], how="semi")
        )
    return pl.concat(levels).unique().sort("system", "code")
