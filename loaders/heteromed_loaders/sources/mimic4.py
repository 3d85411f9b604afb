"""MIMIC-IV with its ED and Note modules. A stay is an admission, or an emergency visit that led to none."""

from collections.abc import Sequence
from pathlib import Path

import narwhals as nw

from heteromed_loaders.files import Cell, Files, Frame, Number, Text, Time, Whole, kept, rows_of
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.notes.texts import read_notes
from heteromed_loaders.records import Records, hours_since, reason
from heteromed_loaders.sources.common.complaints import add_complaints, add_notes
from heteromed_loaders.sources.common.export import Export, Maybe
from heteromed_loaders.sources.common.mimic import Hospital, admission_cells
from heteromed_loaders.sources.common.results import number_in, with_bands
from heteromed_loaders.sources.common.stays import OLDEST_AGE, add_stays

_HOSPITAL_TABLES = ("diagnoses_icd", "labevents", "microbiologyevents", "prescriptions", "procedures_icd")
_ED_TABLES = ("triage", "diagnosis")
_OTHER_TABLES = ("admissions", "patients", "edstays", "d_labitems", "d_icd_diagnoses", "d_icd_procedures")
_TRIAGE_VITALS = {
    "temp_f": "temperature",
    "pulse": "heartrate",
    "resp_rate": "resprate",
    "spo2": "o2sat",
    "systolic": "sbp",
    "diastolic": "dbp",
}
_ICD_CELLS: dict[str, Cell] = {"code": Text("icd_code"), "version": Whole("icd_version")}


def read(
    files: Files,
    paths: Sequence[Path],
    *,
    without: Sequence[str] = (),
    lexicon: Lexicon | None = None,
    all_sections: bool = False,
) -> Records:
    export = Export(files, paths, (*_HOSPITAL_TABLES, *_ED_TABLES, "discharge"), _OTHER_TABLES, without)
    extractor = Extractor(lexicon or Lexicon())
    if export.has("edstays") and not export.has("admissions"):
        # Its own data set: beside the hospital's stays, an admitted visit would count twice.
        alone = (
            "Each emergency visit is a stay. To join them to admissions, give both folders in one command."
        )
        records = Records("mimic4-ed", "mimic4", notes=[alone])
        _add_emergencies(export, records, None, extractor)
        return records
    export.require("admissions", "patients", "diagnoses_icd")
    records = Records("mimic4", "mimic4", notes=export.absences(_HOSPITAL_TABLES))
    admissions = export.read("admissions", **admission_cells(Maybe(Text("race"), Text("ethnicity"))))
    admissions = _with_patients(export, admissions).with_columns(
        nw.col("admission_type").str.to_lowercase(), setting=nw.lit("inpatient")
    )
    stays = add_stays(records, export.path("admissions"), admissions, "death", "admission_type", "setting")
    stays = stays.select("subject", "admission", "stay", "start", "end", "arrival")
    if any(map(export.has, ("edstays", *_ED_TABLES))):
        export.require("edstays")
        visits = _add_emergencies(export, records, stays, extractor)
        stays = nw.concat([stays, visits.with_columns(arrival=nw.col("start")).select(stays.columns)])
    _add_hospital(Hospital(export, records, stays, "admissions"))
    if export.has("discharge"):
        add_notes(records, read_notes(files, export.paths("discharge")), extractor, all_sections)
    return records


def _with_patients(export: Export, stays: Frame) -> Frame:
    patients = export.read(
        "patients", subject=Whole("subject_id"), gender=Text("gender"), age=Whole("anchor_age"),
        year=Whole("anchor_year"),
    )  # fmt: skip
    age = (nw.col("age") + nw.col("start").dt.year() - nw.col("year")).clip(0, OLDEST_AGE)
    return stays.join(patients.drop("row"), on="subject", how="left").with_columns(age=age)


def _icd_system() -> nw.Expr:
    return nw.concat_str(nw.lit("icd"), nw.col("version").cast(nw.String))


def _add_hospital(hospital: Hospital) -> None:
    export = hospital.export
    for table, kind, dictionary in (
        ("diagnoses_icd", "diag", "d_icd_diagnoses"),
        ("procedures_icd", "proc", "d_icd_procedures"),
    ):
        if export.has(table):
            hospital.add_codes(table, kind, dictionary, _icd_system(), **_ICD_CELLS)
    if export.has("labevents"):
        _add_labs(hospital)
    if export.has("microbiologyevents"):
        hospital.add_cultures("microbiologyevents", has_result_times=True)
    if export.has("prescriptions"):
        hospital.add_drugs("prescriptions", "starttime")


def _add_labs(hospital: Hospital) -> None:
    rows = hospital.read(
        "labevents", time=Time("charttime"), stored=Maybe(Time("storetime")), item=Whole("itemid"),
        value=Number("valuenum"), flag=Text("flag"), low=Maybe(Number("ref_range_lower")),
        high=Maybe(Number("ref_range_upper")),
    )  # fmt: skip
    value, low, high = nw.col("value"), nw.col("low"), nw.col("high")
    # An empty flag proves nothing where the result has no range to be outside of.
    result = nw.coalesce(
        reason(
            (nw.col("flag").str.to_lowercase() == "abnormal") | (value < low) | (value > high), "abnormal"
        ),
        reason((value >= low) | (value <= high), "normal"),
        nw.lit("measured"),
    )
    rows = rows.select("row", "subject", "admission", "time", "stored", "item", "value", result=result)
    hospital.records.add_events(
        hospital.export.path("labevents"),
        hospital.timeline.place(rows, nw.col("time"), nw.coalesce("stored", "time")),
        "lab",
        code=nw.concat_str("item", "result", separator=":"),
    )
    hospital.name_labs("d_labitems", ("normal", "abnormal", "measured"))


def _add_emergencies(
    export: Export, records: Records, admissions: Frame | None, extractor: Extractor
) -> Frame:
    """Returns the visits that are stays of their own."""
    records.notes += export.absences(_ED_TABLES)
    visits = export.read(
        "edstays", subject=Whole("subject_id"), admission=Maybe(Whole("hadm_id")), visit=Whole("stay_id"),
        start=Time("intime"), end=Time("outtime"), sex=Maybe(Text("gender")), ethnicity=Maybe(Text("race")),
    )  # fmt: skip
    if admissions is None:
        visits = visits.with_columns(joined=nw.lit(None, nw.String()), begins=nw.col("start"))
    else:
        visits = visits.join(
            admissions.select("admission", joined="stay", begins="start"), on="admission", how="left"
        )
    own = visits.filter(nw.col("joined").is_null())
    if export.has("patients"):
        own = _with_patients(export, own)
    else:
        own = own.with_columns(gender=nw.col("sex"))
        records.notes.append("Stays have no age, which is in the hospital module's patients table.")
    own = own.with_columns(admission=nw.col("visit"), setting=nw.lit("emergency"))
    stays = add_stays(records, export.path("edstays"), own, "setting")
    links = kept(
        visits.select(
            "visit",
            "joined",
            stay=nw.coalesce("joined", nw.col("visit").cast(nw.String)),
            hour=hours_since(nw.coalesce("begins", "start"), nw.col("start")).round(4),
        )
    )
    if export.has("triage"):
        _add_triage(export, records, links, extractor)
    if export.has("diagnosis"):
        rows = export.read(
            "diagnosis",
            visit=Whole("stay_id"),
            priority=Whole("seq_num"),
            name=Maybe(Text("icd_title")),
            **_ICD_CELLS,
        )
        rows = rows.join(links.drop("hour"), on="visit", how="left")
        admitted = reason(~nw.col("joined").is_null(), "admitted, so the hospital's diagnoses stand")
        records.add_events(export.path("diagnosis"), rows, "diag", system=_icd_system(), left_out=admitted)
    return stays


def _add_triage(export: Export, records: Records, links: Frame, extractor: Extractor) -> None:
    cells = {vital: Maybe(Number(column)) for vital, column in _TRIAGE_VITALS.items()}
    rows = export.read("triage", visit=Whole("stay_id"), pain=Maybe(Text("pain")), **cells)
    rows = rows.with_columns(pain=number_in(nw.col("pain")))
    rows = rows.unpivot([*cells, "pain"], index=["row", "visit"], variable_name="vital").drop_nulls("value")
    rows = rows.join(links, on="visit", how="left").with_columns(left_out=nw.lit(None, nw.String()))
    records.add_events(export.path("triage"), with_bands(rows), "vital", code=nw.col("band"))

    texts = export.read("triage", visit=Whole("stay_id"), text=Maybe(Text("chiefcomplaint"))).drop_nulls(
        "text"
    )
    complaints = rows_of(texts.join(links, on="visit", how="left").select("row", "stay", "text"))
    add_complaints(records, export.path("triage"), complaints, extractor)
