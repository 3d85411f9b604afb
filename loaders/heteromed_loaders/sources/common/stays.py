"""Stays and who they are about, and the placing of other rows in them.

Frames here name the patient `subject` and the stay `admission`, in whatever type the source has.
"""

from functools import cached_property
from pathlib import Path

import narwhals as nw

from heteromed_loaders.files import Frame, kept, rows_of
from heteromed_loaders.records import AGE_BANDS, Part, Records, banded, reason

OLDEST_AGE = 90
# On the clock.
DAY = 86_400_000
_GENDERS = {"FEMALE": "F", "MALE": "M"}


def clock(time: nw.Expr) -> nw.Expr:
    """In whole milliseconds, so that the same moment is the same number wherever it is worked out."""
    return time.dt.timestamp("ms").cast(nw.Float64)


def _unless_midnight(moment: nw.Expr) -> nw.Expr:
    return nw.when(moment % DAY != 0).then(moment)


def closing() -> nw.Expr:
    """A stay's `end`. One that is a bare date, or missing, leaves the stay open for the rest of the day."""
    midnight = nw.coalesce("end", "start").dt.truncate("1d")
    return nw.when(nw.col("end") > midnight).then(clock(nw.col("end"))).otherwise(clock(midnight) + DAY - 1)


def age_at(time: str, born: str) -> nw.Expr:
    """Completed years. De-identified exports hide ages over 89, each in its own way."""

    def day_number(column: str) -> nw.Expr:
        date = nw.col(column).dt
        return date.year().cast(nw.Int64) * 10_000 + date.month().cast(nw.Int64) * 100 + date.day()

    return ((day_number(time) - day_number(born)) // 10_000).clip(0, OLDEST_AGE)


def add_stays(records: Records, file: Path, stays: Frame, *properties: str) -> Frame:
    """Adds `stays` with their `age`, `gender` and `ethnicity`, and returns them with their id as `stay`.

    Rows of one stay that disagree stop the load later, so any of them will do here.
    """
    columns = stays.collect_schema().names()
    stays = stays.with_columns(stay=nw.col("admission").cast(nw.String))
    if "end" in columns:
        stays = stays.with_columns(end=nw.when(nw.col("end") >= nw.col("start")).then(nw.col("end")))
    stays = kept(stays)
    given = [name for name in ("start", "end", "age", "left_out") if name in columns]
    patient = nw.col("subject").cast(nw.String)
    records.stays.append(Part(file, stays.select("row", *given, *properties, id="stay", patient=patient)))
    if "left_out" in columns:
        stays = stays.filter(nw.col("left_out").is_null()).drop("left_out")
    gender = nw.col("gender").str.to_uppercase()
    gender = gender.replace_strict(_GENDERS, default=gender)
    name = gender.replace_strict({"F": "Female", "M": "Male"}, default=gender)
    unknown = reason(nw.col("code").is_null(), "not recorded")
    if "age" in columns:
        ages = stays.with_columns(code=banded(nw.col("age"), AGE_BANDS))
        records.add_events(file, ages, "age", left_out=unknown)
    records.add_events(file, stays.with_columns(code=gender), "gender", name=name, left_out=unknown)
    groups = stays.with_columns(code=nw.col("ethnicity").str.to_lowercase())
    records.add_events(file, groups, "eth", left_out=unknown)
    return _one_for_each(stays.drop_nulls("admission"))


def _one_for_each(stays: Frame) -> Frame:
    """Ids seldom repeat, and counting them takes far less time and memory than `unique`, which copies every row."""
    ((rows, ids),) = rows_of(stays.select(rows=nw.len(), ids=nw.col("admission").n_unique()))
    return stays if rows == ids else stays.unique("admission")


class Timeline:
    """Each patient's stays, with the time from which (`opens`) and until which (`closes`) each takes rows."""

    def __init__(
        self,
        stays: Frame,
        opens: nw.Expr,
        closes: nw.Expr,
        unplaced: str = "no stay, and not within one",
        unknown: str = "its stay is not in the load",
    ) -> None:
        self.stays = kept(
            stays.select(
                "subject", "admission", "stay", begins=clock(nw.col("start")), opens=opens, closes=closes
            )
        )
        self._reasons = unplaced, unknown

    @classmethod
    def of_days(cls, stays: Frame) -> Timeline:
        """For sources in which any time may be a bare date."""
        return cls(stays, clock(nw.col("start").dt.truncate("1d")), closing())

    def place(self, rows: Frame, time: nw.Expr, known: nw.Expr | None = None) -> Frame:
        """Rows with `stay`, `hour` and `left_out`. One that names no stay is placed by its patient and `time`.

        `hour` counts to `known`, where that differs from `time`.
        """
        rows = rows.with_columns(clock=clock(time))
        return self._linked(self._with_admissions(rows), nw.col("clock") if known is None else clock(known))

    def place_dated(self, rows: Frame, known: str = "time") -> Frame:
        """Places rows by their `time`. Midnight stands for a bare date, whose hour is unknown."""
        rows = rows.with_columns(clock=clock(nw.col("time")))
        return self._linked(self._with_admissions(rows), _unless_midnight(clock(nw.col(known))))

    def link_dated(self, rows: Frame) -> Frame:
        """The same, but quicker, for a source whose rows name their stay if they have one."""
        return self._linked(rows.with_columns(clock=clock(nw.col("time"))), _unless_midnight(nw.col("clock")))

    def _with_admissions(self, rows: Frame) -> Frame:
        at = nw.col("clock")
        rows = rows.with_columns(seeker=nw.when(nw.col("admission").is_null()).then("subject"))
        rows = rows.join(self._pieces, on="seeker", how="left").filter(
            nw.col("after").is_null() | at.fill_null(0).is_between("after", "until", closed="right")
        )
        nearby = nw.coalesce(
            nw.when(at >= nw.col("opens")).then("nearby"), nw.when(at >= nw.col("wide")).then("around")
        )
        rows = rows.with_columns(
            admission=nw.coalesce("admission", nw.when(at <= nw.col("closes")).then(nearby))
        )
        return rows.drop("seeker", "nearby", "around", "opens", "wide", "closes", "after", "until")

    def _linked(self, rows: Frame, known: nw.Expr) -> Frame:
        unplaced, unknown = self._reasons
        earlier = ["left_out"] if "left_out" in rows.collect_schema().names() else []
        rows = rows.join(self.stays.select("admission", "stay", "begins"), on="admission", how="left")
        return rows.with_columns(
            hour=((known - nw.col("begins")) / (DAY / 24)).round(4),
            left_out=nw.coalesce(
                *earlier,
                reason(nw.col("admission").is_null(), unplaced),
                reason(nw.col("stay").is_null(), unknown),
            ),
        )

    @cached_property
    def _pieces(self) -> Frame:
        """Each patient's time, cut after each stay, so that any moment falls in exactly one piece.

        A moment before its piece's stay opens may still be in a longer stay `around` that one.
        """
        spans = self.stays.drop_nulls(["begins", "subject"]).select(
            "opens", "closes", seeker="subject", nearby="admission"
        )
        order = ["closes", "nearby"]
        last = nw.col("closes").shift(-1).over("seeker", order_by=order).is_null()
        pieces = spans.with_columns(
            after=nw.col("closes").shift(1).over("seeker", order_by=order).fill_null(float("-inf")),
            until=nw.when(last).then(float("inf")).otherwise("closes"),
            wide=nw.col("opens").cum_min(reverse=True).over("seeker", order_by=order),
        )
        longest = spans.unique(["seeker", "opens"], keep="last", order_by=order)
        longest = longest.select("seeker", wide="opens", around="nearby")
        return kept(pieces.join(longest, on=["seeker", "wide"], how="left"))
