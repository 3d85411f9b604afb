"""FHIR R4, as a bulk export or as bundles. One stay is one encounter, with those that are part of it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import narwhals as nw
import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import Files, Frame
from heteromed_loaders.notes.events import add_symptoms
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.records import Part, Records, reason
from heteromed_loaders.sources.common.complaints import add_complaints
from heteromed_loaders.sources.common.conditions import add_conditions, system_named, with_kinds
from heteromed_loaders.sources.common.export import kept
from heteromed_loaders.sources.common.results import Ranges, add_results, by_category
from heteromed_loaders.sources.common.stays import Timeline, add_stays, age_at, clock
from heteromed_loaders.sources.fhir.resources import find_files, resources_in
from heteromed_loaders.sources.fhir.rows import SCHEMAS, Rows

_DEEPEST_PART = 4


def read(
    files: Files,
    paths: Sequence[Path],
    *,
    ranges: str | Path | None = None,
    lexicon: Lexicon | None = None,
    all_sections: bool = False,
) -> Records:
    records, rows, extractor = Records("fhir", "fhir"), Rows(), Extractor(lexicon or Lexicon())
    found = find_files(paths)
    notes = chain.from_iterable(rows.take(file, resources_in(file)) for file in found)
    # Bundles come by the thousand, so their notes are counted together.
    documents = _label(paths, "DocumentReference")
    if first := next(notes, None):
        add_symptoms(
            records, (replace(it, file=documents) for it in chain([first], notes)), extractor, all_sections
        )
    if not rows.frames["encounter"]:
        raise InputError(f"{' and '.join(map(str, paths))} holds no Encounter resources, so it has no stays.")
    for file, complaints in rows.complaints.items():
        add_complaints(records, file, complaints, extractor)
    records.left_out.update(rows.left_out)
    if rows.unread:
        unread = ", ".join(f"{type[:40]} ({count:,})" for type, count in sorted(rows.unread.items()))
        records.notes.append(f"Resources of these types were not read: {unread}.")
    _Tables(records, rows, paths).add_events(Ranges.read(files, ranges))
    return records


def _label(paths: Sequence[Path], type: str) -> Path:
    return paths[0] / type if len(paths) == 1 else Path(type)


class _Tables:
    def __init__(self, records: Records, rows: Rows, paths: Sequence[Path]) -> None:
        self.records, self.rows, self.paths = records, rows, paths
        encounters = self._table("encounter")
        self.wholes = _wholes(encounters)
        # Notes and complaints have named their encounters as they came.
        records.events = [Part(it.file, self._in_wholes(it.frame, "stay")) for it in records.events]
        people = self._table("patient").unique("subject", keep="first", order_by="row").drop("row")
        stays = encounters.join(self.wholes, on="admission", how="left").join(
            people, on="subject", how="left"
        )
        stays = stays.with_columns(
            age=age_at("start", "born"),
            left_out=nw.coalesce(
                reason(~nw.col("whole").is_null(), "part of another encounter, which takes its events"),
                reason(nw.col("subject").is_null(), "it names no patient by id"),
            ),
        )
        self.timeline = Timeline.of_days(
            add_stays(records, self._file("encounter", "Encounter"), stays, "setting")
        )

    def _table(self, name: str) -> Frame:
        blank = pl.DataFrame(schema={"row": pl.Int64, **SCHEMAS[name]})
        frame = nw.from_native(
            pl.concat([blank, *chain(*self.rows.frames[name].values())], rechunk=True).lazy()
        )
        if "system" not in SCHEMAS[name]:
            return frame
        systems = frame.select("system").unique().with_columns(ours=system_named(nw.col("system")))
        return frame.join(systems, on="system", how="left").with_columns(system=nw.col("ours")).drop("ours")

    def _file(self, name: str, type: str) -> Path:
        files = list(self.rows.frames[name])
        return files[0] if len(files) == 1 else _label(self.paths, type)

    def _in_wholes(self, rows: Frame, column: str = "admission") -> Frame:
        rows = rows.join(
            self.wholes.select("whole", nw.col("admission").alias(column)), on=column, how="left"
        )
        return rows.with_columns(nw.coalesce("whole", column).alias(column)).drop("whole")

    def _placed(self, rows: Frame, known: str = "time") -> Frame:
        return self.timeline.place_dated(self._in_wholes(rows), known)

    def add_events(self, ranges: Ranges) -> None:
        self._add_conditions()
        if self.rows.frames["result"]:
            results = by_category(self._placed(self._table("result"), "known"))
            add_results(self.records, self._file("result", "Observation"), results, ranges)
        if self.rows.frames["pres"]:
            coded = ("system", "code", "name")
            listed = self._table("medication").unique("medication").drop_nulls("code")
            listed = listed.select("medication", **{f"its_{name}": name for name in coded})
            drugs = self._table("pres").join(listed, on="medication", how="left")
            drugs = drugs.with_columns(nw.coalesce(f"its_{name}", name).alias(name) for name in coded)
            self.records.add_events(self._file("pres", "Medication"), self._placed(drugs), "pres")
        if self.rows.frames["proc"]:
            self.records.add_events(
                self._file("proc", "Procedure"), self._placed(self._table("proc")), "proc"
            )

    def _add_conditions(self) -> None:
        conditions = self._table("condition").with_columns(
            lasts=nw.coalesce(clock(nw.col("stop")), nw.when("active").then(float("inf"))),
            priority=nw.lit(None, nw.Int64()),
        )
        # An encounter may list conditions that name no encounter, or an earlier one.
        listing = self._table("listed").drop("row").drop_nulls("condition")
        listed = conditions.drop("admission", "priority").join(listing, on="condition")
        alone = conditions.filter(nw.col("admission").is_null()).join(listing, on="condition", how="anti")
        conditions = nw.concat([conditions.drop_nulls("admission"), alone, listed.select(conditions.columns)])
        reasons = self._table("reason").with_columns(
            priority=nw.lit(1, nw.Int64()), lasts=nw.lit(None, nw.Float64())
        )
        lists = [
            (self._file("condition", "Condition"), with_kinds(self._placed(conditions))),
            (self._file("reason", "Encounter"), with_kinds(self._placed(reasons))),
        ]
        add_conditions(self.records, self.timeline, lists)


def _wholes(encounters: Frame) -> Frame:
    """For each encounter that is part of another in the export, the outermost one."""
    ids = encounters.select(whole="admission")
    parents = encounters.select("admission", whole="parent").filter(nw.col("admission") != nw.col("whole"))
    parents = wholes = kept(parents.join(ids, on="whole", how="semi").unique("admission"))
    for _ in range(_DEEPEST_PART):
        wholes = wholes.join(parents.select(whole="admission", above="whole"), on="whole", how="left")
        wholes = wholes.select("admission", whole=nw.coalesce("above", "whole"))
    return kept(wholes)
