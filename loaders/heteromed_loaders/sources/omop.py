"""OMOP CDM 5.3 and 5.4. One stay is one visit, of any setting."""

from collections.abc import Sequence
from pathlib import Path

import narwhals as nw

from heteromed_loaders.files import Cell, Files, Frame, Id, Number, Text, Time, Whole, kept, rows_of
from heteromed_loaders.files.survey import opened
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.notes.texts import read_notes
from heteromed_loaders.records import Records, reason
from heteromed_loaders.sources.common.complaints import add_notes
from heteromed_loaders.sources.common.conditions import (
    add_conditions,
    is_afterwards,
    is_social_code,
    with_kinds,
)
from heteromed_loaders.sources.common.export import Either, Export, Maybe
from heteromed_loaders.sources.common.icd_spelling import DOTTED, icd_systems
from heteromed_loaders.sources.common.results import LOINC_VITALS, Ranges, add_results, as_flag, looked_up
from heteromed_loaders.sources.common.stays import OLDEST_AGE, Timeline, add_stays
from heteromed_loaders.sources.common.systems import with_our_systems
from heteromed_loaders.terminology.codes import ICD10

# Each table's prefix of its concept columns, and of its date columns.
_PREFIXES = {
    "condition_occurrence": ("condition", "condition_start"),
    "observation": ("observation", "observation"),
    "measurement": ("measurement", "measurement"),
    "drug_exposure": ("drug", "drug_exposure_start"),
    "procedure_occurrence": ("procedure", "procedure"),
}
# Standard concepts that mean the same everywhere. An export's CONCEPT table is often an extract, or missing.
_WORDS = {
    8507: "male", 8532: "female",
    8527: "white", 8516: "black", 8515: "asian", 8657: "native", 8557: "pacific islander",
    9201: "inpatient", 262: "inpatient", 8717: "inpatient", 9202: "outpatient", 9203: "emergency",
    9191: "positive", 45884084: "positive", 4126681: "positive", 45877985: "positive",
    9189: "negative", 45878583: "negative", 9190: "negative", 45880296: "negative",
    4328749: "high", 4267416: "low", 4069590: "normal", 4135493: "abnormal",
}  # fmt: skip
_VITALS = {
    3020891: "temp_f", 3027018: "pulse", 3024171: "resp_rate", 3004249: "systolic", 3012888: "diastolic",
    40762499: "spo2", 3016502: "spo2", 43055141: "pain", 3038553: "bmi", 3025315: "size", 3036277: "size",
}  # fmt: skip
_HISPANIC = 38003563
_EQUALS = 4172703
_PRIMARY = [32902, 32903, 44786627, 38000183, 38000184, 38000199, 38000200, 38000215, 38000230]
_HISTORY_OF = [1340204, 4214956]


def read(
    files: Files,
    paths: Sequence[Path],
    *,
    without: Sequence[str] = (),
    ranges: str | Path | None = None,
    lexicon: Lexicon | None = None,
    all_sections: bool = False,
) -> Records:
    export = Export(files, paths, (*_PREFIXES, "note"), ("person", "visit_occurrence", "concept"), without)
    export.require("person", "visit_occurrence", "condition_occurrence")
    cdm = _Cdm(export)
    readers = {"condition_occurrence": cdm.conditions, "observation": cdm.observations}
    if lists := [(export.path(table), rows()) for table, rows in readers.items() if export.has(table)]:
        add_conditions(cdm.records, cdm.timeline, lists)
    if export.has("measurement"):
        add_results(cdm.records, export.path("measurement"), cdm.measurements(), Ranges.read(files, ranges))
    for table, kind in (("drug_exposure", "pres"), ("procedure_occurrence", "proc")):
        if export.has(table):
            rows = cdm.coded(table)
            cdm.records.add_events(export.path(table), _prefer_icd(rows, kind), kind)
    if export.has("note"):
        notes = read_notes(files, export.paths("note"))
        add_notes(cdm.records, notes, Extractor(lexicon or Lexicon()), all_sections)
    return cdm.records


class _Cdm:
    def __init__(self, export: Export) -> None:
        self.export = export
        self.records = Records("omop", "omop", notes=export.absences(_PREFIXES))
        self.concepts = None
        if export.has("concept"):
            concepts = export.read(
                "concept", _has_bare_quotes(export.paths("concept")[0]), id=Whole("concept_id"),
                name=Text("concept_name"), system=Text("vocabulary_id"), code=Text("concept_code"),
                group=Maybe(Text("concept_class_id")),
            )  # fmt: skip
            self.concepts = with_our_systems(kept(concepts.filter(nw.col("id") != 0).drop("row")))
        else:
            self.records.notes.append("The folder has no concept table, so concepts have ids but no names.")
        self.timeline = Timeline.of_days(self._add_stays())

    def _described(self, rows: Frame, column: str, **wanted: str) -> Frame:
        """Adds columns of the concept whose id is in `column`."""
        if self.concepts is None:
            return rows.with_columns(**dict.fromkeys(wanted, nw.lit(None, nw.String())))
        return rows.join(self.concepts.select(nw.col("id").alias(column), **wanted), on=column, how="left")

    def _add_stays(self) -> Frame:
        people = self.export.read(
            "person", subject=Id("person_id"), year=Whole("year_of_birth"), month=Maybe(Whole("month_of_birth")),
            day=Maybe(Whole("day_of_birth")), sex=Whole("gender_concept_id"), race=Maybe(Whole("race_concept_id")),
            origin=Maybe(Whole("ethnicity_concept_id")), sex_text=Maybe(Text("gender_source_value")),
            race_text=Maybe(Text("race_source_value")),
        )  # fmt: skip
        visits = self.export.read(
            "visit_occurrence", admission=Id("visit_occurrence_id"), subject=Id("person_id"),
            type=Maybe(Whole("visit_concept_id")), date=_day_of("visit_start"), start=Maybe(_time("visit_start_datetime")),
            last=Maybe(_time("visit_end_date")), end=Maybe(_time("visit_end_datetime")),
        )  # fmt: skip
        visits = self._described(visits, "type", type_name="name").join(
            people.drop("row"), on="subject", how="left"
        )
        day = nw.col("date").dt
        birthday = nw.col("month").fill_null(1) * 100 + nw.col("day").fill_null(1)
        early = (day.month().cast(nw.Int64) * 100 + day.day() < birthday).cast(nw.Int64)
        stays = visits.with_columns(
            start=nw.coalesce("start", "date"),
            end=nw.coalesce("end", "last"),
            age=(day.year() - nw.col("year") - early).clip(0, OLDEST_AGE),
            gender=nw.coalesce(_word("sex"), "sex_text"),
            ethnicity=nw.coalesce(
                reason(nw.col("origin") == _HISPANIC, "hispanic"), _word("race"), "race_text"
            ),
            setting=nw.coalesce(_word("type"), nw.col("type_name").str.to_lowercase(), nw.lit("other")),
        )
        return add_stays(self.records, self.export.path("visit_occurrence"), stays, "setting")

    def coded(self, table: str, /, **cells: Cell | Maybe) -> Frame:
        """Placed rows, coded by their standard concept, else by its id, else by the source's own value."""
        prefix, when = _PREFIXES[table]
        rows = self.export.read(
            table, subject=Id("person_id"), admission=Maybe(Id("visit_occurrence_id")),
            concept=Whole(f"{prefix}_concept_id"), date=_day_of(when), time=Maybe(_time(f"{when}_datetime")),
            source=Maybe(Whole(f"{prefix}_source_concept_id")), given=Maybe(Text(f"{prefix}_source_value")), **cells,
        )  # fmt: skip
        rows = rows.with_columns(
            time=nw.coalesce("time", "date"), admission=nw.when(nw.col("admission") != "0").then("admission")
        )
        rows = self._described(rows, "concept", system="system", code="code", name="name", group="group")
        rows = self._described(rows, "source", source_system="system", source_code="code", source_name="name")
        mapped = nw.col("concept") != 0
        rows = rows.with_columns(
            system=nw.coalesce("system", reason(mapped, "omop"), "source_system"),
            code=nw.coalesce("code", nw.when(mapped).then("concept").cast(nw.String), "source_code", "given"),
            name=nw.coalesce("name", "source_name"),
        )
        return self.timeline.place_dated(rows)

    def conditions(self) -> Frame:
        rows = self.coded(
            "condition_occurrence",
            status=Maybe(Whole("condition_status_concept_id")),
            type=Maybe(Whole("condition_type_concept_id")),
        )
        rows = _with_spelled_icd(kept(rows))
        primary = nw.col("status").is_in(_PRIMARY) | nw.col("type").is_in(_PRIMARY)
        # Without an end date a condition may be long over, so only what is called history lasts.
        return with_kinds(_prefer_icd(rows, "diag"), social=is_social_code(nw.col("given"))).with_columns(
            priority=nw.when(primary).then(1).cast(nw.Int64),
            lasts=nw.when(is_afterwards()).then(float("inf")),
        )

    def observations(self) -> Frame:
        """History and circumstances, and the diagnoses that the vocabulary has moved here."""
        rows = self.coded("observation", answer=Maybe(Whole("value_as_concept_id")))
        rows = self._described(rows, "answer", answer_system="system", answer_code="code", answer_name="name")
        past = nw.col("concept").is_in(_HISTORY_OF) & ~nw.col("answer_code").is_null()
        rows = rows.with_columns(
            system=nw.when(past).then("answer_system").otherwise("system"),
            code=nw.when(past).then("answer_code").otherwise("code"),
            name=nw.when(past).then(nw.concat_str(nw.lit("History of "), "answer_name")).otherwise("name"),
        )
        billed = _is_icd("diag")
        finding = past | nw.col("group").is_in(["Clinical Finding", "Context-dependent"])
        rows = with_kinds(_prefer_icd(rows, "diag"))
        # Any other finding may be the diagnosis by another name.
        wanted = billed | (finding.fill_null(False) & (nw.col("kind") != "diag"))
        return rows.with_columns(
            kind=nw.when(wanted).then("kind").otherwise(nw.lit("hist")),
            priority=nw.lit(None, nw.Int64()),
            lasts=nw.when(wanted & is_afterwards()).then(float("inf")),
            left_out=nw.coalesce("left_out", reason(~wanted, "not a history, symptom or circumstance")),
        )

    def measurements(self) -> Frame:
        rows = self.coded(
            "measurement", value=Maybe(Number("value_as_number")), answer=Maybe(Whole("value_as_concept_id")),
            low=Maybe(Number("range_low")), high=Maybe(Number("range_high")), text=Maybe(Text("value_source_value")),
            operator=Maybe(Whole("operator_concept_id")),
        )  # fmt: skip
        rows = self._described(rows, "answer", answer_name="name")
        vital = nw.col("concept").replace_strict(
            _VITALS, default=nw.lit(None, nw.String()), return_dtype=nw.String()
        )
        # 0 to 0 stands for no range.
        ranged = ~(nw.col("low") == nw.col("high")).fill_null(False)
        billed = _is_icd("diag") | (
            nw.col("source_system").is_null() & nw.col("given").str.contains(DOTTED[ICD10])
        )
        return rows.with_columns(
            # "<5" is no number to compare with a range.
            value=nw.when(nw.col("operator").fill_null(0).is_in([0, _EQUALS])).then("value"),
            low=nw.when(ranged).then("low"),
            high=nw.when(ranged).then("high"),
            vital=nw.coalesce(vital, *(looked_up(nw.col(code), LOINC_VITALS) for code in ("code", "given"))),
            flag=nw.coalesce(_word("answer"), "answer_name", as_flag(nw.col("text"))),
            left_out=nw.coalesce("left_out", reason(billed, "made from a diagnosis code, so not an input")),
        )


def _has_bare_quotes(vocabulary: Path) -> bool:
    """Athena quotes nothing, though its names hold quotes. A copy that was saved with quoting shows it at once."""
    with opened(vocabulary) as stream:
        return b'"' not in stream.read(8)


def _time(column: str) -> Time:
    """Dates stand beside times, and midnight means that the hour is unknown. Both go by the local clock."""
    return Time(column, local=True)


def _day_of(prefix: str) -> Either:
    return Either(_time(f"{prefix}_date"), _time(f"{prefix}_datetime"))


def _with_spelled_icd(rows: Frame) -> Frame:
    """Many exports leave the source concept empty, and give an ICD code only as the source's value."""
    given = nw.when(nw.col("source_system").is_null()).then(nw.col("given").str.to_uppercase())
    systems = icd_systems([code for (code,) in rows_of(rows.select(code=given).drop_nulls().unique())])
    if not systems:
        return rows
    spelled = looked_up(given, systems)
    return rows.with_columns(
        source_system=nw.coalesce("source_system", spelled),
        source_code=nw.coalesce("source_code", nw.when(~spelled.is_null()).then(given)),
    )


def _word(column: str) -> nw.Expr:
    return nw.col(column).replace_strict(_WORDS, default=nw.lit(None, nw.String()), return_dtype=nw.String())


def _is_icd(kind: str) -> nw.Expr:
    system, code = nw.col("source_system"), nw.col("source_code")
    # ICD-9 procedures have two digits before the dot.
    procedure = (system == "icd10pcs") | ((system == "icd9cm") & (code.str.slice(2, 1) == "."))
    return (procedure if kind == "proc" else system.str.starts_with("icd") & ~procedure).fill_null(False)


def _prefer_icd(rows: Frame, kind: str) -> Frame:
    """ICD codes have a tree, which standard concepts here do not."""
    if kind == "pres":
        return rows
    icd = _is_icd(kind)
    return rows.with_columns(
        system=nw.when(icd).then("source_system").otherwise("system"),
        code=nw.when(icd).then("source_code").otherwise("code"),
        name=nw.when(icd).then("source_name").otherwise("name"),
    )
