"""MIMIC-III 1.4: the full release or the demo, gzipped or not. One stay is one hospital admission."""

from collections.abc import Sequence
from pathlib import Path

import narwhals as nw

from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import SIMULATED_DATASET
from heteromed_loaders.files import Files, Frame, Number, Text, Time, Whole
from heteromed_loaders.notes.events import add_symptoms
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.notes.texts import read_notes
from heteromed_loaders.records import Records
from heteromed_loaders.sources.common.export import Export
from heteromed_loaders.sources.common.mimic import Hospital, admission_cells
from heteromed_loaders.sources.common.stays import add_stays, age_at

SIMULATION_MARKER = "SIMULATED.txt"
_EVENT_TABLES = (
    "DIAGNOSES_ICD",
    "LABEVENTS",
    "MICROBIOLOGYEVENTS",
    "PRESCRIPTIONS",
    "PROCEDURES_ICD",
    "NOTEEVENTS",
)
_OTHER_TABLES = ("ADMISSIONS", "PATIENTS", "D_LABITEMS", "D_ICD_DIAGNOSES", "D_ICD_PROCEDURES")


def read(
    files: Files,
    paths: Sequence[Path],
    *,
    without: Sequence[str] = (),
    lexicon: Lexicon | None = None,
    all_sections: bool = False,
) -> Records:
    if len(paths) != 1 or not paths[0].is_dir():
        raise InputError(
            f"{' '.join(map(str, paths))} is not one folder. Give the folder with ADMISSIONS.csv."
        )
    export = Export(files, paths, _EVENT_TABLES, _OTHER_TABLES, without)
    export.require("ADMISSIONS", "PATIENTS", "DIAGNOSES_ICD", "LABEVENTS")
    simulated = export.path("ADMISSIONS").with_name(SIMULATION_MARKER).exists()
    records = Records(SIMULATED_DATASET if simulated else "mimic3", "mimic3", notes=export.absences())
    hospital = Hospital(export, records, _add_stays(export, records), "ADMISSIONS")
    for table, kind, dictionary in (
        ("DIAGNOSES_ICD", "diag", "D_ICD_DIAGNOSES"),
        ("PROCEDURES_ICD", "proc", "D_ICD_PROCEDURES"),
    ):
        if export.has(table):
            hospital.add_codes(table, kind, dictionary, nw.lit("icd9cm"), code=Text("icd9_code"))
    if export.has("LABEVENTS"):
        _add_labs(hospital)
    if export.has("MICROBIOLOGYEVENTS"):
        hospital.add_cultures("MICROBIOLOGYEVENTS")
    if export.has("PRESCRIPTIONS"):
        hospital.add_drugs("PRESCRIPTIONS", "startdate")
    if export.has("NOTEEVENTS"):
        notes = read_notes(files, export.paths("NOTEEVENTS"))
        add_symptoms(records, notes, Extractor(lexicon or Lexicon()), all_sections)
    return records


def _add_stays(export: Export, records: Records) -> Frame:
    patients = export.read("PATIENTS", subject=Whole("subject_id"), gender=Text("gender"), born=Time("dob"))
    admissions = export.read("ADMISSIONS", **admission_cells(Text("ethnicity")))
    admissions = admissions.join(patients.drop("row"), on="subject", how="left").with_columns(
        nw.col("admission_type").str.to_lowercase(), age=age_at("start", "born"), setting=nw.lit("inpatient")
    )
    return add_stays(records, export.path("ADMISSIONS"), admissions, "death", "admission_type", "setting")


def _add_labs(hospital: Hospital) -> None:
    rows = hospital.read(
        "LABEVENTS", time=Time("charttime"), item=Whole("itemid"), value=Number("valuenum"), flag=Text("flag")
    )
    # "delta" marks a change from the last result, not one out of range.
    abnormal = nw.col("flag").str.to_lowercase() == "abnormal"
    result = nw.when(abnormal).then(nw.lit("abnormal")).otherwise(nw.lit("normal"))
    hospital.records.add_events(
        hospital.export.path("LABEVENTS"),
        hospital.timeline.place(rows, nw.col("time")),
        "lab",
        code=nw.concat_str("item", result, separator=":"),
    )
    hospital.name_labs("D_LABITEMS", ("normal", "abnormal"))
