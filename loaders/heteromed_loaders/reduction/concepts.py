"""The concepts behind a load's spellings, with their names."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import KINDS, LOCAL_SYSTEM
from heteromed_loaders.files import Frame, chunks
from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import ICD_SYSTEMS, canonical_code, canonical_system
from heteromed_loaders.terminology.damage import DamagedCodeError, repair

_KEY = ["kind", "system", "code"]


def concept_table(
    spellings: pl.DataFrame, dictionaries: Sequence[Frame]
) -> tuple[pl.DataFrame, pl.Series, list[str]]:
    """The concepts in order of id, each spelling's row among them, and remarks for the user."""
    spellings = _with_canonical_systems(spellings)
    spellings, notes = _repaired(spellings)
    spellings = _with_canonical_codes(spellings)
    concepts = spellings.group_by(_KEY).agg(pl.min("name"))
    concepts = concepts.with_columns(id=pl.concat_str(_KEY, separator=":")).sort("id")
    if concepts["system"].is_in(ICD_SYSTEMS).any():
        concepts = icd.describe(concepts)
    else:
        concepts = concepts.with_columns(
            official_name=pl.lit(None, pl.String), category=pl.lit(None, pl.String)
        )
    notes += _remarks(concepts)
    concepts = concepts.with_columns(name=pl.coalesce("official_name", "name"))
    for dictionary in dictionaries:
        concepts = _named_from(dictionary, concepts)
    rows = spellings.join(concepts.with_row_index(), on=_KEY, how="left", maintain_order="left")["index"]
    return concepts.select("id", *_KEY, "name", "category"), rows, notes


def _with_canonical_systems(rows: pl.DataFrame) -> pl.DataFrame:
    spelled = cache(canonical_system)
    systems = [spelled(*row) for row in rows.select("kind", "system").iter_rows()]
    return rows.with_columns(system=pl.Series(systems, dtype=pl.String))


def _with_canonical_codes(rows: pl.DataFrame) -> pl.DataFrame:
    spelled = cache(canonical_code)
    codes = [spelled(*row) for row in rows.select(_KEY).iter_rows()]
    return rows.with_columns(code=pl.Series(codes, dtype=pl.String))


def _repaired(spellings: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    codes, notes = spellings["code"].clone(), []
    of_icd = (
        spellings.with_row_index("place")
        .filter(pl.col("system").is_in(ICD_SYSTEMS))
        .sort("file", "kind", "row")
    )
    for (file, kind, system), rows in of_icd.group_by("file", "kind", "system", maintain_order=True):
        try:
            repairs = repair(kind, system, rows["code"].to_list())
        except DamagedCodeError as error:
            row = rows.filter(code=error.code)["row"][0]
            raise InputError(
                f"{file}, row {row}: the {system} code {error.code!r} {error.problem}. Export the codes as text."
            ) from None
        if repairs.codes:
            codes.scatter(rows["place"], rows["code"].replace(repairs.codes))
        notes += [f"{Path(file).name}, {kind}: {remark}." for remark in repairs.remarks]
    return spellings.with_columns(codes), notes


def _named_from(dictionary: Frame, concepts: pl.DataFrame) -> pl.DataFrame:
    entries = pl.concat(chunks(dictionary.drop_nulls(["code", "name"])))
    entries = entries.join(concepts.filter(pl.col("name").is_null()), on="kind", how="semi")
    if "system" not in entries.columns:
        entries = entries.with_columns(system=None)
    names = _with_canonical_codes(_with_canonical_systems(entries)).group_by(_KEY).agg(listed=pl.min("name"))
    named = concepts.join(names, on=_KEY, how="left", maintain_order="left")
    return named.with_columns(pl.col("name").fill_null(pl.col("listed"))).drop("listed")


def _remarks(concepts: pl.DataFrame) -> list[str]:
    notes = []
    unknown = concepts.filter(pl.col("system").is_in(ICD_SYSTEMS), pl.col("official_name").is_null())
    for (kind, system), rows in unknown.group_by("kind", "system", maintain_order=True):
        notes.append(
            f"{KINDS[str(kind)].label} codes that today's {system} list lacks were kept: {len(rows):,}, "
            f"such as {', '.join(rows['code'].head(3))}."
        )
    if len(concepts.filter(kind="diag", system=LOCAL_SYSTEM)):
        notes.append(
            "Diagnoses without a system are local codes. Give icd9cm or icd10cm for names and the tree."
        )
    return notes
