"""MEDS event streams. The standard has neither visits nor kinds, so both are worked out from codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import narwhals as nw

from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import TEST, TRAIN, VALIDATION, kind_named
from heteromed_loaders.files import Cell, Files, Frame, Id, Number, Text, Time, kept, rows_of
from heteromed_loaders.records import Part, Records
from heteromed_loaders.sources.common.export import Either, Maybe, read_cells
from heteromed_loaders.sources.common.finding import files_under
from heteromed_loaders.sources.common.results import Ranges, as_flag, as_results, looked_up
from heteromed_loaders.sources.common.stays import DAY, Timeline, add_stays, age_at, clock, closing
from heteromed_loaders.sources.meds_codes import ADMISSION, BIRTH, DISCHARGE, IGNORED, MARKERS, with_meanings
from heteromed_loaders.splits import GIVEN_SPLIT

_SPLITS = {
    "train": TRAIN,
    "tuning": VALIDATION,
    "validation": VALIDATION,
    "val": VALIDATION,
    "held_out": TEST,
    "test": TEST,
}
_SUBJECT = Either(Id("subject_id"), Id("patient_id"))
_VISIT = Maybe(Id("hadm_id"), Id("visit_id"), Id("visit_occurrence_id"), Id("encounter_id"))
_DEMOGRAPHICS = ("gender", "eth")


@dataclass(frozen=True)
class _Settings:
    kinds: Mapping[str, str]
    window: float | None
    ranges: Ranges
    names: Frame | None
    splits: Frame | None


def read(
    files: Files,
    paths: Sequence[Path],
    *,
    kinds: Mapping[str, str] | None = None,
    window: float | None = None,
    ranges: str | Path | None = None,
) -> Records:
    """`kinds` gives a kind, or `none`, for codes that start with a prefix. `window` is a stay's length in days."""
    if window is not None and not 0.01 <= window <= 36_500:
        raise InputError(f"--window {window} is not a number of days between 0.01 and 36500.")
    kinds = {
        prefix: IGNORED if kind == "none" else kind_named(kind).name for prefix, kind in (kinds or {}).items()
    }
    shards, metadata = _find(paths)
    names = splits = None
    if path := metadata.get("codes.parquet"):
        names = read_cells(files, path, code=Text("code"), title=Maybe(Text("description")))
        names = kept(names.group_by("code").agg(nw.col("title").min()))
    if path := metadata.get("subject_splits.parquet") or metadata.get("patient_splits.parquet"):
        splits = read_cells(files, path, subject=_SUBJECT, listed=Text("split")).drop_nulls()
        # A split of any other name was set aside for some purpose, so it is never trained on.
        listed = looked_up(nw.col("listed").str.to_lowercase(), _SPLITS).fill_null(TEST)
        splits = kept(splits.select("subject", listed=listed).group_by("subject").agg(nw.col("listed").min()))
    settings = _Settings(kinds, window, Ranges.read(files, ranges), names, splits)
    records = Records("meds", "meds")
    # The standard keeps each subject in one shard.
    codes = [code for shard in shards for code in _add_shard(records, files, shard, settings)]
    if not records.stays:
        raise InputError(
            f"{paths[0]} has no hadm_id or visit_id, and no admission events. "
            "Add --window DAYS to cut each subject's time into stays."
        )
    if not any(kind == "diag" for _, kind, _ in codes):
        records.notes.append("No code is a diagnosis. Say which are, as in --kind SNOMED/=diag.")
    if unknown := {code[:40] for code, _, is_unknown in codes if code and is_unknown}:
        shown = ", ".join(sorted(unknown)[:20])
        records.notes.append(f"Codes of no known kind start with: {shown}. Add them with --kind PREFIX=KIND.")
    return records


def _find(paths: Sequence[Path]) -> tuple[list[Path], dict[str, Path]]:
    if not paths:
        raise InputError("Give the folder that has data and metadata in it.")
    shards: list[Path] = []
    metadata: dict[str, Path] = {}
    for path in paths:
        found = (
            list(files_under(path / "data" if (path / "data").is_dir() else path))
            if path.is_dir()
            else [path]
        )
        data = [
            it
            for it in found
            if it == path or (it.suffix.lower() == ".parquet" and it.parent.name != "metadata")
        ]
        if not data:
            raise InputError(
                f"{path} holds no Parquet files. Give the folder that has data and metadata in it."
            )
        shards += data
        roots = [path, *(it.parent for it in list(data[0].resolve().parents)[:3] if it.name == "data")]
        metadata |= {it.name: it for root in roots for it in root.glob("metadata/*.parquet")}
    return list(dict.fromkeys(shards)), metadata


def _add_shard(records: Records, files: Files, path: Path, settings: _Settings) -> set[tuple[Any, ...]]:
    """Returns its codes' prefixes, each with its kind and whether that is unknown."""

    def rows_with(**cells: Cell | Maybe) -> Frame:
        return read_cells(
            files, path, subject=_SUBJECT, admission=_VISIT, time=Time("time"), code=Text("code"),
            table=Maybe(Text("table")), **cells,
        ).with_columns(nw.col("table").fill_null(""))  # fmt: skip

    rows = rows_with(end=Maybe(Time("end")), race=Maybe(Text("race")))
    # One pass gives a summary, from which both the stays and the codes' meanings follow.
    apart = nw.when(nw.col("code").str.contains(MARKERS)).then("time")
    if settings.window:
        rows = rows.with_columns(admission=_window(settings.window))
    summary = kept(
        rows.with_columns(marked=apart, last=nw.max_horizontal("time", "end"))
        .group_by("subject", "admission", "code", "table", "marked")
        .agg(nw.col("time", "row", "race").min(), nw.col("last").max())
    )
    codes = summary.select("code", "table").unique()
    if settings.names is None:
        codes = codes.with_columns(title=nw.lit(None, nw.String()))
    else:
        codes = codes.join(settings.names, on="code", how="left")
    codes = kept(with_meanings(codes, settings.kinds))
    summary = summary.join(codes, on=["code", "table"], how="left")
    stays = _stays(summary, settings.window)
    if stays is None:
        if count := rows_of(rows.select(nw.len()))[0][0]:
            records.left_out[path.name, "event", "the shard has no visits"] += count
        return set()
    stays = _with_people(stays, summary)
    # Only as in data/train/0.parquet: any other folder may be called "test" by chance.
    folder = path.resolve().parent
    split = nw.lit(_SPLITS.get(folder.name) if folder.parent.name == "data" else None, nw.String())
    if settings.splits is not None:
        stays, split = stays.join(settings.splits, on="subject", how="left"), nw.coalesce("listed", split)
    stays = add_stays(records, path, stays.with_columns(split.alias(GIVEN_SPLIT)), GIVEN_SPLIT)
    # Emergency care comes before an admission.
    opens = clock(nw.col("start")) - (0 if settings.window else DAY)
    timeline = Timeline(stays, opens, closing())

    rows = rows_with(value=Maybe(Number("numeric_value")), flag=Maybe(Text("text_value")))
    if settings.window:
        rows = rows.with_columns(admission=_window(settings.window))
    rows = rows.join(codes, on=["code", "table"], how="left").with_columns(code=nw.col("short"))
    kind = nw.col("kind").fill_null(IGNORED)
    rows = rows.filter(~kind.is_in([ADMISSION, DISCHARGE, BIRTH, *_DEMOGRAPHICS]))
    # A row that is left out anyway need not look for its stay.
    rows = timeline.place_dated(
        rows.with_columns(subject=nw.when(nw.col("left_out").is_null()).then("subject"))
    )
    is_result = kind.is_in(["lab", "vital"]) & nw.col("left_out").is_null()
    results = rows.filter(is_result).with_columns(flag=nw.coalesce(as_flag(nw.col("flag")), "tail"))
    others = rows.filter(~is_result).with_columns(kind=nw.when(kind != IGNORED).then("kind"))
    records.events += [Part(path, as_results(results, settings.ranges)), Part(path, others)]
    return set(rows_of(codes.select(nw.col("code").str.replace_all("/.*", ""), "kind", "unknown").unique()))


def _window(days: float) -> nw.Expr:
    """A stay's id: its subject, and the number of its window since 1970."""
    number = (nw.col("time").dt.timestamp("ms") // round(days * DAY)).cast(nw.String)
    return nw.concat_str("subject", number, separator="@")


def _stays(summary: Frame, window: float | None) -> Frame | None:
    kind, time = nw.col("kind"), nw.col("time")
    timed = summary.filter(~kind.is_in([BIRTH, *_DEMOGRAPHICS])).drop_nulls("time")
    named = (
        timed.drop_nulls("admission")
        .with_columns(
            admitted=nw.when(kind == ADMISSION).then(time),
            left=nw.when((kind == DISCHARGE) | ((kind == ADMISSION) & (nw.col("last") > time))).then("last"),
        )
        .group_by("subject", "admission")
        .agg(nw.col("row", "time", "admitted", "race").min(), nw.col("last", "left").max())
    )
    start, end = (
        (time, nw.col("last")) if window else (nw.coalesce("admitted", time), nw.coalesce("left", "last"))
    )
    named = kept(named.select("row", "subject", "admission", "race", start=start, end=end))
    if rows_of(named.head(1)):
        return named
    # Each admission lasts until the next discharge, unless another admission comes first.
    marks = timed.filter(kind.is_in([ADMISSION, DISCHARGE])).unique(
        ["subject", "time", "kind"], order_by=["row"], keep="first"
    )
    marks = marks.with_columns(
        before=kind.shift(1).over("subject", order_by=["time", "kind"]),
        shared=nw.len().over("subject", "time") > 1,
    )
    # At one moment, a discharge ends the stay before if that is still open, and else the one that starts then.
    still_open = (nw.col("before") == ADMISSION).fill_null(False) & nw.col("shared") & (kind == ADMISSION)
    marks = marks.with_columns(
        turn=nw.when(kind == DISCHARGE).then(1).otherwise(still_open.cast(nw.Int64) * 2)
    )
    marks = marks.with_columns(
        next=kind.shift(-1).over("subject", order_by=["time", "turn"]),
        until=time.shift(-1).over("subject", order_by=["time", "turn"]),
    )
    paired = marks.filter(kind == ADMISSION).select(
        "row", "subject", "race", start=time,
        admission=nw.concat_str("subject", time.dt.to_string("%Y%m%d%H%M%S"), separator="@"),
        end=nw.coalesce(nw.when(nw.col("next") == DISCHARGE).then("until"), nw.when(nw.col("last") > time).then("last")),
    )  # fmt: skip
    paired = kept(paired.unique("admission", order_by=["row"], keep="first"))
    return paired if rows_of(paired.head(1)) else None


def _with_people(stays: Frame, summary: Frame) -> Frame:
    kind = nw.col("kind")
    people = (
        summary.filter(kind.is_in([BIRTH, *_DEMOGRAPHICS]))
        .select(
            "subject",
            born=nw.when(kind == BIRTH).then("time"),
            gender=nw.when(kind == "gender").then("short"),
            eth=nw.when(kind == "eth").then("short"),
        )
        .group_by("subject")
        .agg(nw.col("born", "gender", "eth").min())
    )
    return stays.join(people, on="subject", how="left").with_columns(
        age=age_at("start", "born"), ethnicity=nw.coalesce("race", "eth")
    )
