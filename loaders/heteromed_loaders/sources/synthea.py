"""Synthea's CSV export. One stay is one encounter."""

from collections.abc import Sequence
from pathlib import Path

import narwhals as nw

from heteromed_loaders.files import Cell, Files, Frame, Text, Time, kept
from heteromed_loaders.records import Records
from heteromed_loaders.sources.common.conditions import add_conditions, with_kinds
from heteromed_loaders.sources.common.export import Either, Export, Maybe
from heteromed_loaders.sources.common.results import (
    Ranges,
    add_results,
    as_flag,
    by_category,
    looked_up,
    number_in,
)
from heteromed_loaders.sources.common.stays import Timeline, add_stays, age_at, clock
from heteromed_loaders.sources.common.systems import with_our_systems

_DRUGS = {"medications": "rxnorm", "immunizations": "cvx"}
_EVENT_TABLES = ("conditions", "observations", *_DRUGS, "procedures")
_SETTINGS = dict.fromkeys(("ambulatory", "wellness", "urgentcare"), "outpatient")
# Older versions have DATE where newer ones have START.
_START = Either(Time("start"), Time("date"))


def read(
    files: Files, paths: Sequence[Path], *, without: Sequence[str] = (), ranges: str | Path | None = None
) -> Records:
    export = Export(files, paths, _EVENT_TABLES, ("encounters", "patients"), without)
    export.require("encounters", "patients", "conditions")
    records = Records("synthea", "synthea", notes=export.absences())
    encounters = _add_stays(export, records)
    timeline = Timeline.of_days(encounters)

    def placed(table: str, /, **cells: Cell | Maybe) -> Frame:
        rows = export.read(
            table, admission=Text("encounter"), time=_START, code=Text("code"),
            name=Text("description"), **cells,
        )  # fmt: skip
        return timeline.link_dated(rows)

    if export.has("conditions"):
        reasons = encounters.drop_nulls("reason").select(
            "row", "subject", "admission", time="start", code="reason", name="reason_name"
        )
        reasons = kept(timeline.link_dated(reasons)).with_columns(
            system=nw.lit("snomed"), priority=nw.lit(1, nw.Int64()), lasts=nw.lit(None, nw.Float64())
        )
        conditions = with_our_systems(
            kept(
                placed("conditions", subject=Text("patient"), stop=Time("stop"), system=Maybe(Text("system")))
            )
        )
        conditions = conditions.with_columns(
            system=nw.col("system").fill_null("snomed"),
            priority=nw.lit(None, nw.Int64()),
            lasts=clock(nw.col("stop")).fill_null(float("inf")),
        )
        lists = [
            (export.path("encounters"), with_kinds(reasons)),
            (export.path("conditions"), with_kinds(conditions)),
        ]
        add_conditions(records, timeline, lists)
    if export.has("observations"):
        rows = placed("observations", text=Text("value"), category=Maybe(Text("category")))
        text = nw.col("text")
        rows = by_category(
            rows.with_columns(value=number_in(text), flag=as_flag(text), system=nw.lit("loinc"))
        )
        add_results(records, export.path("observations"), rows, Ranges.read(files, ranges))
    for table, system in _DRUGS.items():
        if export.has(table):
            records.add_events(export.path(table), placed(table), "pres", system=nw.lit(system))
    if export.has("procedures"):
        rows = with_our_systems(placed("procedures", system=Maybe(Text("system"))))
        records.add_events(
            export.path("procedures"), rows, "proc", system=nw.col("system").fill_null("snomed")
        )
    return records


def _add_stays(export: Export, records: Records) -> Frame:
    patients = export.read(
        "patients", subject=Text("id"), born=Time("birthdate"), gender=Text("gender"), race=Maybe(Text("race")),
        origin=Maybe(Text("ethnicity")),
    )  # fmt: skip
    encounters = export.read(
        "encounters", admission=Text("id"), subject=Text("patient"), start=_START, end=Maybe(Time("stop")),
        setting=Maybe(Text("encounterclass")), reason=Maybe(Text("reasoncode")),
        reason_name=Maybe(Text("reasondescription")),
    )  # fmt: skip
    stays = encounters.join(patients.drop("row"), on="subject", how="left").with_columns(
        age=age_at("start", "born"),
        ethnicity=nw.when(nw.col("origin") == "hispanic").then("origin").otherwise("race"),
        setting=nw.coalesce(looked_up(nw.col("setting"), _SETTINGS), "setting"),
    )
    return add_stays(records, export.path("encounters"), stays, "setting")
