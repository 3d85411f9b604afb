"""FHIR R4, as a bulk export or as bundles. One stay is one encounter, with those that are part of it."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import narwhals as nw

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import Files, Frame, kept, rows_of
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.records import Part, Records, reason
from heteromed_loaders.sources.common.complaints import add_complaints, add_notes
from heteromed_loaders.sources.common.conditions import add_conditions, with_kinds
from heteromed_loaders.sources.common.results import Ranges, add_results, as_flag, by_category
from heteromed_loaders.sources.common.stays import Timeline, add_stays, age_at, clock, closing
from heteromed_loaders.sources.common.systems import with_our_systems
from heteromed_loaders.sources.fhir.resources import ALIAS_MARK, find_files
from heteromed_loaders.sources.fhir.rows import SCHEMAS, Rows

_DEEPEST_PART = 4
_REFERENCES = ("subject", "admission", "parent", "condition", "medication")


def read(
    files: Files,
    paths: Sequence[Path],
    *,
    ranges: str | Path | None = None,
    lexicon: Lexicon | None = None,
    all_sections: bool = False,
) -> Records:
    """Rows are counted by their resource's type: bundles come by the thousand, and bear patients' names."""
    records, extractor = Records("fhir", "fhir"), Extractor(lexicon or Lexicon())
    own_ranges, rows = Ranges.read(files, ranges), Rows(Path("DocumentReference"))
    add_notes(records, chain.from_iterable(map(rows.take, find_files(paths))), extractor, all_sections)
    if rows.table("encounter").is_empty():
        raise InputError(
            f"{' and '.join(map(str, paths))} holds no Encounter resources, so it has no stays. "
            "Give the whole export in one command."
        )
    complaints = rows.table("complaint")
    if len(complaints):
        add_complaints(records, Path("Encounter"), complaints.iter_rows(), extractor)
    records.left_out.update({(type, "resource", why): count for (type, why), count in rows.left_out.items()})
    if rows.unread:
        unread = ", ".join(f"{type[:40]} ({count:,})" for type, count in sorted(rows.unread.items())[:40])
        records.notes.append(f"Resources of these types were not read: {unread}.")
    _Tables(records, rows).add_events(own_ranges)
    return records


class _Tables:
    def __init__(self, records: Records, rows: Rows) -> None:
        self.records, self.tables = records, {name: rows.table(name) for name in SCHEMAS}
        aliases = self._table("alias").group_by("alias").agg(nw.col("id").min(), fits=nw.col("id").n_unique())
        self.aliases = kept(aliases.filter(nw.col("fits") == 1).drop("fits"))
        encounters = self._table("encounter")
        self.wholes = _wholes(encounters)
        # Notes and complaints have named their encounters as they came.
        records.events = [
            Part(it.file, self._in_wholes(self._by_id(it.frame, "stay"), "stay")) for it in records.events
        ]
        people = self._table("patient").unique("subject", keep="first", order_by="row").drop("row")
        stays = encounters.join(self.wholes, on="admission", how="left")
        stays = stays.join(people, on="subject", how="left").with_columns(
            age=age_at("start", "born"),
            left_out=nw.coalesce(
                reason(~nw.col("whole").is_null(), "part of another encounter, which takes its events"),
                reason(nw.col("subject").is_null(), "it names no patient"),
            ),
        )
        stays = add_stays(records, Path("Encounter"), stays, "setting")
        opens = nw.min_horizontal(nw.col("start").dt.truncate("1d"), "first_day")
        self.timeline, self.days = Timeline(stays, clock(opens), closing()), _local_days(stays)

    def _table(self, name: str) -> Frame:
        frame = nw.from_native(self.tables[name].lazy())
        for column in _REFERENCES:
            if column in SCHEMAS[name]:
                frame = self._by_id(frame, column)
        return with_our_systems(frame) if "system" in SCHEMAS[name] else frame

    def _by_id(self, rows: Frame, column: str) -> Frame:
        """An alias that fits several resources, or none, names nothing."""
        rows = rows.join(self.aliases.rename({"alias": column}), on=column, how="left")
        given = nw.when(~nw.col(column).str.starts_with(ALIAS_MARK)).then(column)
        return rows.with_columns(nw.coalesce("id", given).alias(column)).drop("id")

    def _in_wholes(self, rows: Frame, column: str = "admission") -> Frame:
        wholes = self.wholes.select("whole", nw.col("admission").alias(column))
        rows = rows.join(wholes, on=column, how="left")
        return rows.with_columns(nw.coalesce("whole", column).alias(column)).drop("whole")

    def _placed(self, rows: Frame, known: str = "time") -> Frame:
        rows = self._in_wholes(rows).join(self.days, on=["subject", "time"], how="left")
        rows = rows.with_columns(admission=nw.coalesce("admission", "that_day")).drop("that_day")
        return self.timeline.place_dated(rows, known)

    def add_events(self, ranges: Ranges) -> None:
        if len(self.tables["condition"]) or len(self.tables["reason"]):
            self._add_conditions()
        else:
            self.records.notes.append("The export has no Condition resources, so no stay has a diagnosis.")
        if len(self.tables["result"]):
            results = by_category(self._placed(self._table("result"), "known"))
            results = results.with_columns(flag=nw.coalesce("flag", as_flag(nw.col("text"))))
            add_results(self.records, Path("Observation"), results, ranges)
        if len(self.tables["pres"]):
            listed = (
                self._table("medication")
                .drop_nulls("code")
                .unique("medication", keep="first", order_by="row")
            )
            coded = ("system", "code", "name")
            listed = listed.select("medication", **{f"its_{name}": name for name in coded})
            drugs = self._table("pres").join(listed, on="medication", how="left")
            drugs = drugs.with_columns(nw.coalesce(f"its_{name}", name).alias(name) for name in coded)
            self.records.add_events(Path("Medication"), self._placed(drugs), "pres")
        if len(self.tables["proc"]):
            self.records.add_events(Path("Procedure"), self._placed(self._table("proc")), "proc")

    def _add_conditions(self) -> None:
        conditions = self._table("condition").with_columns(
            lasts=nw.coalesce(clock(nw.col("stop")), nw.when("active").then(float("inf"))),
            priority=nw.lit(None, nw.Int64()),
        )
        # An encounter may list conditions that name no encounter, or an earlier one.
        listing = self._table("listed").drop("row")
        if absent := rows_of(listing.join(conditions, on="condition", how="anti").select(nw.len()))[0][0]:
            self.records.left_out["Encounter", "diag", "it lists a Condition that is not in the load"] += (
                absent
            )
        listed = conditions.drop("admission", "priority").join(listing, on="condition")
        alone = conditions.filter(nw.col("admission").is_null()).join(listing, on="condition", how="anti")
        conditions = nw.concat([conditions.drop_nulls("admission"), alone, listed.select(conditions.columns)])
        reasons = self._table("reason").with_columns(lasts=nw.lit(None, nw.Float64()))
        lists = [
            (Path("Condition"), with_kinds(self._placed(conditions), social=nw.col("social"))),
            (Path("Encounter"), with_kinds(self._placed(reasons))),
        ]
        add_conditions(self.records, self.timeline, lists)


def _local_days(stays: Frame) -> Frame:
    """Each patient's stay for a bare date. Times are in UTC, where a visit may be on another day."""
    ends = [
        stays.select("subject", "start", time=it, that_day="admission") for it in ("first_day", "last_day")
    ]
    days = nw.concat(ends).unique(["subject", "time"], keep="first", order_by=["start", "that_day"])
    return kept(days.drop("start"))


def _wholes(encounters: Frame) -> Frame:
    """For each encounter that is part of another in the export, the outermost one."""
    ids = encounters.select(whole="admission")
    parents = encounters.select("admission", whole="parent").filter(nw.col("admission") != nw.col("whole"))
    parents = wholes = kept(parents.join(ids, on="whole", how="semi").unique("admission"))
    for _ in range(_DEEPEST_PART):
        wholes = wholes.join(parents.select(whole="admission", above="whole"), on="whole", how="left")
        wholes = wholes.select("admission", whole=nw.coalesce("above", "whole"))
    return kept(wholes)
