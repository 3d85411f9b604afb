"""The eICU Collaborative Research Database. A stay is a hospital stay, or transfers would be next visits."""

from collections.abc import Sequence
from pathlib import Path

import narwhals as nw

from heteromed_loaders.files import Cell, Files, Frame, Number, Text, Whole, kept
from heteromed_loaders.records import Records, reason
from heteromed_loaders.sources.common.export import Export, Maybe
from heteromed_loaders.sources.common.mimic import drug_name
from heteromed_loaders.sources.common.results import Ranges, add_results, looked_up, number_in, with_bands
from heteromed_loaders.sources.common.stays import OLDEST_AGE, add_stays

_EVENT_TABLES = (
    "diagnosis",
    "lab",
    "physicalExam",
    "pastHistory",
    "note",
    "microLab",
    "medication",
    "treatment",
)
_PRIORITIES = {"primary": "1", "major": "2", "other": "3"}
_VITALS = {
    "HR Current": "pulse",
    "BP (systolic) Current": "systolic",
    "BP (diastolic) Current": "diastolic",
    "Resp Current": "resp_rate",
    "O2 Sat% Current": "spo2",
}
# ICD-10's E codes have two digits before the dot, and ICD-9's have three.
_ICD9 = r"([0-9]|V[0-9]|E[0-9]{3})"


def read(
    files: Files, paths: Sequence[Path], *, without: Sequence[str] = (), ranges: str | Path | None = None
) -> Records:
    export = Export(files, paths, _EVENT_TABLES, ("patient",), without)
    export.require("patient", "diagnosis")
    database = _Database(export, Ranges.read(files, ranges))
    adders = (
        database.add_diagnoses, database.add_labs, database.add_vitals, database.add_history,
        database.add_symptoms, database.add_cultures, database.add_drugs, database.add_treatments,
    )  # fmt: skip
    for table, add in zip(_EVENT_TABLES, adders, strict=True):
        if export.has(table):
            add(table)
    return database.records


class _Database:
    def __init__(self, export: Export, ranges: Ranges) -> None:
        self.export, self.ranges = export, ranges
        self.records = Records("eicu", "eicu", notes=export.absences())
        units = export.read(
            "patient", unit=Whole("patientunitstayid"), admission=Whole("patienthealthsystemstayid"),
            subject=Text("uniquepid"), admitted=Whole("hospitaladmitoffset"), age=Text("age"), gender=Text("gender"),
            ethnicity=Maybe(Text("ethnicity")), hospital=Maybe(Whole("hospitalid")),
            year=Maybe(Whole("hospitaldischargeyear")), status=Maybe(Text("hospitaldischargestatus")),
        )  # fmt: skip
        self.units = kept(units.select("unit", "admitted", stay=nw.col("admission").cast(nw.String)))
        age = nw.when(nw.col("age").str.starts_with(">")).then(OLDEST_AGE).otherwise(number_in(nw.col("age")))
        death = looked_up(nw.col("status").str.to_lowercase(), {"expired": "1", "alive": "0"})
        stays = (
            units.with_columns(age=age.cast(nw.Int64), death=death.cast(nw.Int64))
            .group_by("admission", "subject")
            .agg(nw.col("row", "age", "gender", "ethnicity", "hospital", "year").min(), nw.col("death").max())
        )
        # Year and age are all that order a patient's stays, so two alike leave the order unknown.
        aged = nw.col("age").null_count().over("subject") == 0
        stays = stays.with_columns(when=nw.col("year") * 1000 + nw.when(aged).then("age").otherwise(0))
        when = nw.col("when")
        stays = stays.with_columns(
            alike=nw.len().over("subject", "when"), rank=when.rank("dense").over("subject")
        )
        ordered = (nw.col("alike").max().over("subject") == 1) & (when.null_count().over("subject") == 0)
        stays = stays.with_columns(
            position=nw.when(ordered).then("rank").cast(nw.Int64), setting=nw.lit("inpatient")
        )
        add_stays(
            self.records, export.path("patient"), stays, "position", "hospital", "year", "death", "setting"
        )

    def _read(self, table: str, offset: str, entered: str | None = None, /, **cells: Cell | Maybe) -> Frame:
        """Offsets are minutes from admission to the unit. An entry is known once it is `entered`."""
        rows = self.export.read(
            table, unit=Whole("patientunitstayid"), minute=Whole(offset), entered=Maybe(Whole(entered or offset)),
            **cells,
        )  # fmt: skip
        return rows.join(self.units, on="unit", how="left").with_columns(
            hour=((nw.max_horizontal("minute", "entered") - nw.col("admitted")) / 60).round(4),
            left_out=reason(nw.col("stay").is_null(), "its unit stay is not in patient"),
        )

    def _add(
        self, table: str, rows: Frame, kind: str, dropped: nw.Expr | None = None, /, **columns: nw.Expr
    ) -> None:
        left_out = nw.col("left_out") if dropped is None else nw.coalesce("left_out", dropped)
        self.records.add_events(self.export.path(table), rows, kind, left_out=left_out, **columns)

    def add_diagnoses(self, table: str) -> None:
        rows = self._read(
            table, "diagnosisoffset", codes=Text("icd9code"), rank=Maybe(Text("diagnosispriority"))
        )
        codes = nw.col("codes").str.replace_all(" ", "", literal=True)
        rows = rows.with_columns(code=codes.str.split(","), has_icd9=codes.str.contains(f"(^|,){_ICD9}"))
        # A cell says the same in both revisions, and its ICD-10 codes are often cut short.
        is_icd9 = nw.col("code").str.contains(f"^{_ICD9}")
        rows = rows.explode("code").filter(nw.col("codes").is_null() | (is_icd9 == nw.col("has_icd9")))
        self._add(
            table,
            rows,
            "diag",
            code=nw.when(nw.col("code") != "").then("code"),
            system=nw.when(is_icd9).then(nw.lit("icd9cm")).otherwise(nw.lit("icd10cm")),
            priority=looked_up(nw.col("rank").str.to_lowercase(), _PRIORITIES).cast(nw.Int64),
        )

    def add_labs(self, table: str) -> None:
        rows = self._read(
            table,
            "labresultoffset",
            "labresultrevisedoffset",
            code=Text("labname"),
            value=Number("labresult"),
        )
        add_results(self.records, self.export.path(table), rows, self.ranges)

    def add_vitals(self, table: str) -> None:
        rows = self._read(
            table, "physicalexamoffset", sign=Text("physicalexamvalue"), text=Text("physicalexamtext")
        )
        rows = rows.with_columns(vital=looked_up(nw.col("sign"), _VITALS), value=number_in(nw.col("text")))
        other = reason(nw.col("vital").is_null(), "not a current vital sign")
        self._add(table, with_bands(rows), "vital", other, code=nw.col("band"))

    def add_history(self, table: str) -> None:
        rows = self._read(
            table, "pasthistoryoffset", "pasthistoryenteredoffset", path=Text("pasthistorypath"),
            entry=Text("pasthistoryvalue"),
        )  # fmt: skip
        other = reason(~nw.col("path").str.contains("/Organ Systems/", literal=True), "a form's option")
        self._add(table, rows, "hist", other, code=drug_name(nw.col("entry")))

    def add_symptoms(self, table: str) -> None:
        rows = self._read(
            table, "noteoffset", "noteenteredoffset", path=Text("notepath"), entry=Text("notevalue")
        )
        entry = nw.col("entry").str.to_lowercase()
        dropped = nw.coalesce(
            reason(
                ~nw.col("path").str.contains("/Review Of Systems/Systems/", literal=True),
                "not a review of systems",
            ),
            reason(entry.str.contains(r"^(denies|negative|no|not)\b"), "denied"),
        )
        self._add(table, rows, "symp", dropped, code=entry)

    def add_cultures(self, table: str) -> None:
        rows = self._read(
            table, "culturetakenoffset", site=Text("culturesite"), organism=Text("organism"),
            level=Maybe(Text("sensitivitylevel")),
        )  # fmt: skip
        # The result came days after the specimen, at a time that is not recorded.
        rows = rows.drop("hour").with_columns(nw.col("site", "organism", "level").str.to_lowercase())
        sterile = nw.col("organism") == "no growth"
        self._add(table, rows.filter(~sterile.fill_null(False)), "micro", code=nw.col("organism"))
        rows = rows.with_columns(result=nw.when(sterile).then("organism").otherwise("level")).drop_nulls(
            "result"
        )
        self._add(table, rows, "micro", code=nw.concat_str("site", "result", separator=":"))

    def add_drugs(self, table: str) -> None:
        rows = self._read(
            table, "drugstartoffset", drug=Text("drugname"), hicl=Maybe(Whole("drughiclseqno")),
            cancelled=Maybe(Text("drugordercancelled")),
        )  # fmt: skip
        # The HICL code is the ingredient, whatever the spelling, and identifies most unnamed drugs.
        name = drug_name(nw.col("drug"))
        self._add(
            table,
            rows,
            "pres",
            reason(nw.col("cancelled").str.to_lowercase() == "yes", "cancelled"),
            system=reason(~nw.col("hicl").is_null(), "hicl"),
            code=nw.coalesce(nw.col("hicl").cast(nw.String), name),
            name=name,
        )

    def add_treatments(self, table: str) -> None:
        self._add(table, self._read(table, "treatmentoffset", code=Text("treatmentstring")), "proc")
