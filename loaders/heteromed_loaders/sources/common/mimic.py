"""The tables that MIMIC-III and MIMIC-IV have in common."""

from collections.abc import Sequence

import narwhals as nw

from heteromed_loaders.files import Cell, Frame, Text, Time, Whole
from heteromed_loaders.records import Records, reason
from heteromed_loaders.sources.common.export import Export, Maybe
from heteromed_loaders.sources.common.stays import DAY, Timeline, clock

_SUSCEPTIBILITY = {"S": "sensitive", "R": "resistant", "I": "intermediate"}
_CANCELLED, _NEGATIVE = 90760, 90856


def admission_cells(ethnicity: Cell | Maybe) -> dict[str, Cell | Maybe]:
    return {
        "subject": Whole("subject_id"),
        "admission": Whole("hadm_id"),
        "start": Time("admittime"),
        "end": Time("dischtime"),
        "arrival": Maybe(Time("edregtime")),
        "admission_type": Maybe(Text("admission_type")),
        "ethnicity": ethnicity,
        "death": Maybe(Whole("hospital_expire_flag")),
    }


class Hospital:
    """Adds the tables of events to records that have their stays."""

    def __init__(self, export: Export, records: Records, stays: Frame, admissions: str) -> None:
        self.export, self.records = export, records
        self.timeline = Timeline(
            stays,
            opens=nw.min_horizontal(clock(nw.col("start")) - DAY, clock(nw.col("arrival"))),
            closes=clock(nw.coalesce("end", "start")),
            unplaced="no admission, and not in or just before one",
            unknown=f"its admission is not in {admissions}",
        )

    def read(self, table: str, /, **cells: Cell | Maybe) -> Frame:
        return self.export.read(table, subject=Whole("subject_id"), admission=Whole("hadm_id"), **cells)

    def name_labs(self, dictionary: str, results: Sequence[str]) -> None:
        if not self.export.has(dictionary):
            return
        items = self.export.read(
            dictionary, item=Whole("itemid"), label=Text("label"), fluid=Maybe(Text("fluid"))
        )
        # Several items share a label, such as glucose in blood and in urine.
        fluid = nw.col("fluid").str.to_lowercase()
        label = nw.when(fluid != "blood").then(nw.format("{} ({})", "label", fluid)).otherwise("label")
        self.records.names += [
            items.select(
                kind=nw.lit("lab"),
                code=nw.concat_str("item", nw.lit(f":{result}")),
                name=nw.concat_str(label, nw.lit(f": {result}")),
            )
            for result in results
        ]

    def add_cultures(self, table: str, has_result_times: bool = False) -> None:
        stored = {"stored": Maybe(Time("storetime")), "stored_on": Maybe(Time("storedate"))}
        rows = self.read(
            table, time=Time("charttime"), date=Time("chartdate"), specimen=Whole("spec_itemid"),
            specimen_name=Text("spec_type_desc"), organism=Whole("org_itemid"), organism_name=Text("org_name"),
            interpretation=Text("interpretation"), **(stored if has_result_times else {}),
        )  # fmt: skip
        # With only a date, it is known by the end of that day.
        known = nw.coalesce("stored", nw.col("stored_on").dt.offset_by("1439m")) if has_result_times else None
        rows = self.timeline.place(rows, nw.coalesce("time", nw.col("date").dt.offset_by("1439m")), known)
        rows = rows.with_columns(
            left_out=nw.coalesce("left_out", reason(nw.col("organism") == _CANCELLED, "cancelled"))
        )
        named = ~(nw.col("organism").is_null() & nw.col("organism_name").is_null())
        grew = named & (nw.col("organism").fill_null(0) != _NEGATIVE)
        organism = nw.coalesce(nw.col("organism").cast(nw.String), "organism_name")
        path = self.export.path(table)
        self.records.add_events(path, rows.filter(grew), "micro", code=organism, name=nw.col("organism_name"))
        letter = nw.col("interpretation").str.to_uppercase()
        specimen = nw.coalesce(nw.col("specimen").cast(nw.String), "specimen_name")
        words = letter.replace_strict(
            _SUSCEPTIBILITY, default=nw.lit(None, nw.String()), return_dtype=nw.String()
        )
        none = nw.lit("no growth")
        self.records.add_events(
            path,
            rows.filter(~grew | letter.is_in(list(_SUSCEPTIBILITY))),
            "micro",
            code=nw.concat_str(specimen, nw.when(grew).then(letter).otherwise(none), separator=":"),
            name=nw.concat_str("specimen_name", nw.when(grew).then(words).otherwise(none), separator=": "),
        )

    def add_drugs(self, table: str, time: str) -> None:
        rows = self.read(table, time=Time(time), drug=Text("drug"), type=Maybe(Text("drug_type")))
        carrier = reason(nw.col("type").str.to_uppercase() == "BASE", "a carrier fluid (BASE), not a drug")
        self.records.add_events(
            self.export.path(table),
            self.timeline.place(rows, nw.col("time")),
            "pres",
            code=drug_name(nw.col("drug")),
            left_out=nw.coalesce("left_out", carrier),
        )

    def add_codes(self, table: str, kind: str, dictionary: str, system: nw.Expr, **cells: Cell) -> None:
        """`cells` are the `code`, and what `system` needs."""
        rows = self.export.read(table, admission=Whole("hadm_id"), priority=Maybe(Whole("seq_num")), **cells)
        stay = nw.col("admission").cast(nw.String)
        self.records.add_events(self.export.path(table), rows, kind, stay=stay, system=system)
        if self.export.has(dictionary):
            names = self.export.read(dictionary, name=Text("long_title"), **cells)
            self.records.names.append(names.with_columns(kind=nw.lit(kind), system=system))


def drug_name(text: nw.Expr) -> nw.Expr:
    return text.str.to_lowercase().str.replace_all(r"\s{2,}", " ")
