"""MIMIC-III 1.4: the full release or the demo, gzipped or not. One stay is one hospital admission."""

from collections.abc import Sequence
from pathlib import Path

import narwhals as nw

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.schema import SIMULATED_DATASET
from heteromed_loaders.files import Cell, Files, Frame, Number, Text, Time, Whole
from heteromed_loaders.notes.events import add_symptoms
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.notes.texts import read_notes
from heteromed_loaders.records import AGE_BANDS, Part, Records, banded, reason

SIMULATION_MARKER = "SIMULATED.txt"
_EVENT_TABLES = (
    "DIAGNOSES_ICD",
    "LABEVENTS",
    "MICROBIOLOGYEVENTS",
    "PRESCRIPTIONS",
    "PROCEDURES_ICD",
    "NOTEEVENTS",
)
_REQUIRED = ("ADMISSIONS", "PATIENTS", "DIAGNOSES_ICD", "LABEVENTS")
_SUFFIXES = (".csv.gz", ".csv", ".parquet")
_OLDEST_AGE = 90
_LEAD_IN_HOURS = 24
_SUSCEPTIBILITY = {"S": "sensitive", "R": "resistant", "I": "intermediate"}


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
    return _Release(files, paths[0], [name.upper() for name in without], lexicon, all_sections).records


class _Release:
    def __init__(
        self, files: Files, folder: Path, without: Sequence[str], lexicon: Lexicon | None, all_sections: bool
    ) -> None:
        self.files, self.lexicon, self.all_sections = files, lexicon, all_sections
        self.paths = _find_tables(folder, without)
        simulated = (folder / SIMULATION_MARKER).exists()
        self.records = Records(dataset=SIMULATED_DATASET if simulated else "mimic3", source="mimic3")
        self.admissions = self._add_stays()
        adders = (
            self._add_diagnoses,
            self._add_labs,
            self._add_cultures,
            self._add_drugs,
            self._add_procedures,
            self._add_symptoms,
        )
        for table, add in zip(_EVENT_TABLES, adders, strict=True):
            if table in self.paths:
                add(table)
            elif table not in without:
                self.records.notes.append(f"The folder has no {table} table, so nothing was loaded from it.")

    def _read(self, table: str, /, **cells: Cell) -> Frame:
        return self.files.open(self.paths[table], [cell.source for cell in cells.values()]).read(**cells)

    def _add_stays(self) -> Frame:
        patients = self._read(
            "PATIENTS", subject=Whole("subject_id"), gender=Text("gender"), born=Time("dob")
        )
        admissions = self._read(
            "ADMISSIONS",
            subject=Whole("subject_id"),
            admission=Whole("hadm_id"),
            start=Time("admittime"),
            end=Time("dischtime"),
            arrival=Time("edregtime"),
            admission_type=Text("admission_type"),
            ethnicity=Text("ethnicity"),
            death=Whole("hospital_expire_flag"),
        ).join(patients.drop("row"), on="subject", how="left")
        # Anyone over 89 is given a birth date 300 years back.
        age = ((_day_number("start") - _day_number("born")) // 10_000).clip(0, _OLDEST_AGE)
        admissions = admissions.with_columns(
            stay=nw.col("admission").cast(nw.String),
            end=nw.when(nw.col("end") >= nw.col("start")).then(nw.col("end")),
            age=age,
        )
        stays = admissions.select(
            "row", "start", "end", "age", "death", nw.col("admission_type").str.to_lowercase(),
            id=nw.col("stay"), patient=nw.col("subject").cast(nw.String), setting=nw.lit("inpatient"),
        )  # fmt: skip
        path = self.paths["ADMISSIONS"]
        self.records.stays.append(Part(path, stays))
        self.records.add_events(path, admissions, "age", code=banded(nw.col("age"), AGE_BANDS))
        gender = nw.col("gender").str.to_uppercase()
        name = gender.replace_strict({"F": "Female", "M": "Male"}, default=gender)
        self.records.add_events(path, admissions, "gender", code=gender, name=name)
        self.records.add_events(path, admissions, "eth", code=nw.col("ethnicity").str.to_lowercase())
        return admissions.drop_nulls("admission").unique("admission")

    def _read_timed(self, table: str, time: nw.Expr, /, **cells: Cell) -> Frame:
        """Rows with their `stay` and `hour`. One that names no admission is placed by patient and time."""
        rows = self._read(table, subject=Whole("subject_id"), admission=Whole("hadm_id"), **cells)
        unplaced = nw.col("admission").is_null()
        rows = rows.with_columns(
            clock=time.dt.timestamp("ms") / 3_600_000, subject=nw.when(unplaced).then("subject")
        )
        clock = nw.col("clock")
        rows = rows.join(self._timeline(), on="subject", how="left").filter(
            nw.col("after").is_null() | clock.fill_null(0).is_between("after", "until", closed="right")
        )
        nearby = nw.when(clock.is_between("opens", "closes")).then("nearby")
        rows = rows.with_columns(admission=nw.coalesce("admission", nearby))
        starts = self.admissions.select(
            "admission", "stay", begins=nw.col("start").dt.timestamp("ms") / 3_600_000
        )
        return rows.join(starts, on="admission", how="left").with_columns(
            hour=(clock - nw.col("begins")).round(4),
            left_out=nw.coalesce(
                reason(nw.col("admission").is_null(), "no admission, and not in or just before one"),
                reason(nw.col("stay").is_null(), "its admission is not in ADMISSIONS"),
            ),
        )

    def _timeline(self) -> Frame:
        """Each patient's time, cut after each admission, so that any moment falls in exactly one piece."""
        start, end, arrival = (
            nw.col(name).dt.timestamp("ms") / 3_600_000 for name in ("start", "end", "arrival")
        )
        spans = self.admissions.drop_nulls("start").select(
            "subject",
            nearby=nw.col("admission"),
            opens=nw.min_horizontal(start - _LEAD_IN_HOURS, arrival),
            closes=nw.coalesce(end, start),
        )
        order = ["closes", "nearby"]
        last = nw.col("closes").shift(-1).over("subject", order_by=order).is_null()
        return spans.with_columns(
            after=nw.col("closes").shift(1).over("subject", order_by=order).fill_null(float("-inf")),
            until=nw.when(last).then(float("inf")).otherwise("closes"),
        )

    def _add_labs(self, table: str) -> None:
        rows = self._read_timed(
            table, nw.col("time"), time=Time("charttime"), item=Whole("itemid"), value=Number("valuenum"),
            flag=Text("flag"),
        )  # fmt: skip
        # "delta" marks a change from the last result, not one out of range.
        abnormal = nw.col("flag").str.to_lowercase() == "abnormal"
        result = nw.when(abnormal).then(nw.lit("abnormal")).otherwise(nw.lit("normal"))
        self.records.add_events(
            self.paths[table], rows, "lab", code=nw.concat_str("item", result, separator=":")
        )
        if "D_LABITEMS" in self.paths:
            items = self._read("D_LABITEMS", item=Whole("itemid"), label=Text("label"), fluid=Text("fluid"))
            # Several items share a label, such as glucose in blood and in urine.
            fluid = nw.col("fluid").str.to_lowercase()
            label = nw.when(fluid != "blood").then(nw.format("{} ({})", "label", fluid)).otherwise("label")
            self.records.names += [
                items.select(
                    kind=nw.lit("lab"),
                    code=nw.concat_str("item", nw.lit(f":{result}")),
                    name=nw.concat_str(label, nw.lit(f": {result}")),
                )
                for result in ("normal", "abnormal")
            ]

    def _add_cultures(self, table: str) -> None:
        # With only a date, the specimen is known to exist by the end of that day.
        time = nw.coalesce("time", nw.col("date").dt.offset_by("1439m"))
        rows = self._read_timed(
            table, time, time=Time("charttime"), date=Time("chartdate"), specimen=Whole("spec_itemid"),
            specimen_name=Text("spec_type_desc"), organism=Whole("org_itemid"), organism_name=Text("org_name"),
            interpretation=Text("interpretation"),
        )  # fmt: skip
        grew = ~(nw.col("organism").is_null() & nw.col("organism_name").is_null())
        organism = nw.coalesce(nw.col("organism").cast(nw.String), "organism_name")
        self.records.add_events(
            self.paths[table], rows.filter(grew), "micro", code=organism, name=nw.col("organism_name")
        )
        letter = nw.col("interpretation").str.to_uppercase()
        results = rows.filter(~grew | letter.is_in(list(_SUSCEPTIBILITY)))
        specimen = nw.coalesce(nw.col("specimen").cast(nw.String), "specimen_name")
        words = letter.replace_strict(_SUSCEPTIBILITY, default=None, return_dtype=nw.String())
        self.records.add_events(
            self.paths[table],
            results,
            "micro",
            code=nw.concat_str(
                specimen, nw.when(grew).then(letter).otherwise(nw.lit("no growth")), separator=":"
            ),
            name=nw.concat_str(
                "specimen_name", nw.when(grew).then(words).otherwise(nw.lit("no growth")), separator=": "
            ),
        )

    def _add_drugs(self, table: str) -> None:
        rows = self._read_timed(
            table, nw.col("time"), time=Time("startdate"), drug=Text("drug"), type=Text("drug_type")
        )
        carrier = reason(nw.col("type").str.to_uppercase() == "BASE", "a carrier fluid (BASE), not a drug")
        drug = nw.col("drug").str.to_lowercase().str.replace_all(r"\s{2,}", " ")
        self.records.add_events(
            self.paths[table], rows, "pres", code=drug, left_out=nw.coalesce("left_out", carrier)
        )

    def _add_symptoms(self, table: str) -> None:
        notes = read_notes(self.files, [self.paths[table]])
        add_symptoms(self.records, notes, Extractor(self.lexicon or Lexicon()), self.all_sections)

    def _add_diagnoses(self, table: str) -> None:
        self._add_codes(table, "diag", "D_ICD_DIAGNOSES")

    def _add_procedures(self, table: str) -> None:
        self._add_codes(table, "proc", "D_ICD_PROCEDURES")

    def _add_codes(self, table: str, kind: str, dictionary: str) -> None:
        system = nw.lit("icd9cm")
        rows = self._read(
            table, admission=Whole("hadm_id"), code=Text("icd9_code"), priority=Whole("seq_num")
        )
        self.records.add_events(
            self.paths[table], rows, kind, stay=nw.col("admission").cast(nw.String), system=system
        )
        if dictionary in self.paths:
            names = self._read(dictionary, code=Text("icd9_code"), name=Text("long_title"))
            self.records.names.append(names.with_columns(kind=nw.lit(kind), system=system))


def _day_number(column: str) -> nw.Expr:
    """A date as the number YYYYMMDD, whose differences give completed years."""
    date = nw.col(column).dt
    return date.year().cast(nw.Int64) * 10_000 + date.month().cast(nw.Int64) * 100 + date.day()


def _find_tables(folder: Path, without: Sequence[str]) -> dict[str, Path]:
    for name in without:
        if name not in _EVENT_TABLES:
            raise InputError(f"--without cannot leave out {name!r}. {choices_hint(name, _EVENT_TABLES)}")
    paths = {
        path.name[: -len(suffix)].upper(): path
        for suffix in _SUFFIXES
        for path in sorted(folder.iterdir())
        if path.name.lower().endswith(suffix)
    }
    for name in _REQUIRED:
        if name not in paths and name not in without:
            skip = f", or load the rest with --without {name}" if name in _EVENT_TABLES else ""
            raise InputError(f"{folder} has no {name}.csv or {name}.csv.gz. Add that table{skip}.")
    return {name: path for name, path in paths.items() if name not in without}
