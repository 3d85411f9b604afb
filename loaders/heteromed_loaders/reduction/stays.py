"""One checked row for each stay."""

from collections.abc import Iterator, Sequence

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders import limits
from heteromed_loaders.files import chunks
from heteromed_loaders.files.cells import SPOILED
from heteromed_loaders.records import LeftOut, Part
from heteromed_loaders.reduction.numbers import NumberColumns
from heteromed_loaders.reduction.tally import set_aside
from heteromed_loaders.spool import by_fingerprint, fingerprint

_ALWAYS = pl.Schema(
    {
        "id": pl.String(),
        "patient": pl.String(),
        "start": pl.Datetime("us"),
        "end": pl.Datetime("us"),
        "position": pl.Int64(),
    }
)
_SAMPLED = 200
_GROUPED = r"^[1-9]\d{0,2}([. ]\d{3})+$"
_OUR_PROPERTIES = ("split", "dataset", "loaded_from", "source_position", "rows", "kind", "file", "gender", "eth")  # fmt: skip


class Stays:
    """A load's rows of stays, in buckets by id."""

    def __init__(self, parts: Sequence[Part], left_out: LeftOut) -> None:
        if not parts:
            raise InputError("There is nothing to load. Name at least one file that holds records.")
        self.buckets = by_fingerprint(fingerprint(pl.col("id")))
        self._samples: list[pl.Series] = []
        blanks = [pl.DataFrame(schema=_ALWAYS), *(next(_distinct(part, left_out)) for part in parts)]
        blank = pl.concat(blanks, how="diagonal_relaxed")
        self._properties = [name for name in blank.columns if name not in ("id", "row")]
        further = [name for name, dtype in blank.schema.items() if name not in _ALWAYS and dtype == pl.String]
        self.numbers = NumberColumns(further)
        self._dotted_id: str | None = None
        files = pl.Enum(sorted({str(part.file) for part in parts}))
        for part in parts:
            for rows in _distinct(part, left_out):
                rows = pl.concat([blank, rows], how="diagonal_relaxed")
                self.buckets.add(rows.with_columns(file=pl.lit(str(part.file), files)))
                # A copy, which lets go of the chunk's text.
                sample = (
                    rows.gather_every(_SAMPLED).select(pl.coalesce("patient", "id")).to_series().to_list()
                )
                self._samples.append(pl.Series(sample, dtype=pl.String))
        if not self.buckets.sizes.any():
            why = "; ".join(f"{count} rows: {reason}" for (_, _, reason), count in left_out.items())
            raise InputError(
                f"{parts[0].file} holds no stays{f' ({why})' if why else ''}, so nothing was loaded."
            )

    def sample_of_patients(self) -> pl.Series:
        return pl.concat(self._samples)

    def take(self, buckets: range) -> pl.DataFrame:
        rows = self.buckets.take(buckets)
        if rows["id"].n_unique() < len(rows):
            _refuse_contradictions(rows, self._properties)
            rows = rows.group_by("id").agg(pl.col(self._properties).drop_nulls().first())
        self.numbers.see(rows)
        self._dotted_id = self._dotted_id or next(
            iter(rows["id"].filter(rows["id"].str.contains(_GROUPED))), None
        )
        return rows.select("id", *self._properties)

    def remarks(self) -> list[str]:
        why = "was kept as written. If a spreadsheet put in the separators, it will not match other files."
        return [
            *self.numbers.remarks,
            *([f"The stay id {self._dotted_id!r} {why}"] if self._dotted_id else []),
        ]


def refuse_spoiled_text(rows: pl.DataFrame, columns: Sequence[str], file: object) -> None:
    """A rounded id or code would make different ones into one."""
    for column in columns:
        too_long = pl.col(column).str.len_bytes() > limits.TEXT_BYTES
        if len(spoiled := rows.filter(too_long | pl.col(column).str.contains(SPOILED))):
            text, row = spoiled.sort("row").select(column, "row").row(0)
            problem = (
                f"the {column} is longer than {limits.TEXT_BYTES} bytes. Check that this is the right column"
                if len(text.encode()) > limits.TEXT_BYTES
                else f"a spreadsheet has turned the {column} into {text!r}. Export the column as text"
            )
            raise InputError(f"{file}, row {row}: {problem}.")


def _distinct(part: Part, left_out: LeftOut) -> Iterator[pl.DataFrame]:
    columns = part.frame.collect_schema().names()
    if taken := [name for name in columns if name in _OUR_PROPERTIES or name.startswith("sketch_")]:
        raise InputError(f"A stay cannot have a property named {taken[0]!r}. Give it another name.")
    given = pl.col("left_out") if "left_out" in columns else None
    reason = pl.coalesce(given, pl.when(pl.col("id").is_null()).then(pl.lit("no stay id")))
    ids = [name for name in ("id", "patient") if name in columns]
    for chunk in chunks(part.frame):
        rows = (
            chunk.with_columns(left_out=reason).group_by(pl.exclude("row")).agg(pl.min("row"), rows=pl.len())
        )
        rows = set_aside(rows.with_columns(kind=pl.lit("stay")), part.file.name, left_out)
        refuse_spoiled_text(rows, ids, part.file)
        yield rows.drop("kind", "rows")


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
