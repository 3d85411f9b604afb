"""One checked row for each stay."""

from collections.abc import Sequence

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders.records import LeftOut, Part
from heteromed_loaders.reduction.tally import set_aside

MAX_TEXT_BYTES = 2000
_ALWAYS = pl.Schema(
    {
        "id": pl.String(),
        "patient": pl.String(),
        "start": pl.Datetime("us"),
        "end": pl.Datetime("us"),
        "position": pl.Int64(),
    }
)
_OUR_PROPERTIES = (
    "split",
    "dataset",
    "loaded_from",
    "source_position",
    "rows",
    "kind",
    "file",
    "gender",
    "eth",
)


def gather_stays(parts: Sequence[Part], left_out: LeftOut) -> pl.DataFrame:
    if not parts:
        raise InputError("There is nothing to load. Name at least one file that holds records.")
    blank = pl.DataFrame(schema=_ALWAYS)
    rows = pl.concat([blank, *(_distinct(part, left_out) for part in parts)], how="diagonal_relaxed")
    if rows.is_empty():
        why = "; ".join(f"{count} rows: {reason}" for (_, _, reason), count in left_out.items())
        raise InputError(
            f"{parts[0].file} holds no stays{f' ({why})' if why else ''}, so nothing was loaded."
        )
    properties = [name for name in rows.columns if name not in ("id", "file", "row")]
    if rows["id"].is_duplicated().any():
        _refuse_contradictions(rows, properties)
        rows = rows.group_by("id").agg(pl.col(properties).drop_nulls().first())
    stays = rows.select("id", *properties).sort("id")
    return stays.with_columns(_as_number_if_one(stays[name]) for name in properties if name not in _ALWAYS)


def refuse_long_text(rows: pl.DataFrame, columns: Sequence[str], file: object) -> None:
    for column in columns:
        if len(long := rows.filter(pl.col(column).str.len_bytes() > MAX_TEXT_BYTES)):
            raise InputError(
                f"{file}, row {long['row'].min()!r}: the {column} is longer than {MAX_TEXT_BYTES} bytes. "
                "Check that this is the right column."
            )


def _distinct(part: Part, left_out: LeftOut) -> pl.DataFrame:
    frame = part.frame.to_native()
    columns = frame.collect_schema().names()
    if taken := [name for name in columns if name in _OUR_PROPERTIES or name.startswith("sketch_")]:
        raise InputError(f"A stay cannot have a property named {taken[0]!r}. Give it another name.")
    given = pl.col("left_out") if "left_out" in columns else None
    rows = (
        frame.with_columns(
            left_out=pl.coalesce(given, pl.when(pl.col("id").is_null()).then(pl.lit("no stay id")))
        )
        .group_by(pl.exclude("row"))
        .agg(pl.min("row"), rows=pl.len())
        .collect(engine="streaming")
    )
    rows = set_aside(rows.with_columns(kind=pl.lit("stay")), part.file.name, left_out)
    refuse_long_text(rows, [name for name in ("id", "patient") if name in columns], part.file)
    return rows.drop("kind", "rows").with_columns(file=pl.lit(str(part.file)))


def _refuse_contradictions(rows: pl.DataFrame, properties: Sequence[str]) -> None:
    for name in properties:
        values = (
            rows.drop_nulls(name).sort("file", "row").unique(["id", name], keep="first", maintain_order=True)
        )
        clashing = values.filter(pl.col("id").is_duplicated())
        if len(clashing):
            first, second = clashing.filter(id=clashing["id"][0]).head(2).to_dicts()
            raise InputError(
                f"{second['file']}, row {second['row']}: stay {second['id']!r} has {name} {str(second[name])!r}, "
                f"but {str(first[name])!r} in {first['file']}, row {first['row']}. "
                f"A stay has one {name}: correct the row, or give each stay its own id."
            )


def _as_number_if_one(texts: pl.Series) -> pl.Series:
    """Leading zeros and very long runs of digits mark codes, which stay text."""
    if texts.dtype != pl.String or not texts.str.contains(r"^-?(0|[1-9][0-9]{0,14})([.,][0-9]+)?$").all():
        return texts
    if texts.str.contains(r",[0-9]{3}$").any():
        return texts
    numbers = texts.str.replace(",", ".").cast(pl.Float64)
    return numbers.cast(pl.Int64) if (numbers % 1 == 0).all() else numbers
