"""Simulated stays as MIMIC-III's tables, with the release's columns and its known traps."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.random import Generator

from heteromed.simulation.clinic import Clinic
from heteromed.simulation.notes import discharge_notes
from heteromed.simulation.stays import after_start
from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import ICD9

_COLUMNS = {
    "PATIENTS": "SUBJECT_ID GENDER DOB DOD DOD_HOSP DOD_SSN EXPIRE_FLAG",
    "ADMISSIONS": "SUBJECT_ID HADM_ID ADMITTIME DISCHTIME DEATHTIME ADMISSION_TYPE ADMISSION_LOCATION "
    "DISCHARGE_LOCATION INSURANCE LANGUAGE RELIGION MARITAL_STATUS ETHNICITY EDREGTIME EDOUTTIME DIAGNOSIS "
    "HOSPITAL_EXPIRE_FLAG HAS_CHARTEVENTS_DATA",
    "ICUSTAYS": "SUBJECT_ID HADM_ID ICUSTAY_ID DBSOURCE FIRST_CAREUNIT LAST_CAREUNIT FIRST_WARDID LAST_WARDID "
    "INTIME OUTTIME LOS",
    "LABEVENTS": "SUBJECT_ID HADM_ID ITEMID CHARTTIME VALUE VALUENUM VALUEUOM FLAG",
    "D_LABITEMS": "ITEMID LABEL FLUID CATEGORY LOINC_CODE",
    "MICROBIOLOGYEVENTS": "SUBJECT_ID HADM_ID CHARTDATE CHARTTIME SPEC_ITEMID SPEC_TYPE_DESC ORG_ITEMID ORG_NAME "
    "ISOLATE_NUM AB_ITEMID AB_NAME DILUTION_TEXT DILUTION_COMPARISON DILUTION_VALUE INTERPRETATION",
    "PRESCRIPTIONS": "SUBJECT_ID HADM_ID ICUSTAY_ID STARTDATE ENDDATE DRUG_TYPE DRUG DRUG_NAME_POE DRUG_NAME_GENERIC "
    "FORMULARY_DRUG_CD GSN NDC PROD_STRENGTH DOSE_VAL_RX DOSE_UNIT_RX FORM_VAL_DISP FORM_UNIT_DISP ROUTE",
    "DIAGNOSES_ICD": "SUBJECT_ID HADM_ID SEQ_NUM ICD9_CODE",
    "PROCEDURES_ICD": "SUBJECT_ID HADM_ID SEQ_NUM ICD9_CODE",
    "D_ICD_DIAGNOSES": "ICD9_CODE SHORT_TITLE LONG_TITLE",
    "D_ICD_PROCEDURES": "ICD9_CODE SHORT_TITLE LONG_TITLE",
    "NOTEEVENTS": "SUBJECT_ID HADM_ID CHARTDATE CHARTTIME STORETIME CATEGORY DESCRIPTION CGID ISERROR TEXT",
}
_FIRST_MADE_UP_ITEM = 900_000


def mimic_tables(
    clinic: Clinic, stays: pl.DataFrame, events: dict[str, pl.DataFrame], random: Generator
) -> Iterator[tuple[str, pl.DataFrame]]:
    for name, table in _Tables(clinic, stays, events, random).all():
        columns = [
            column if column in table.columns else pl.lit(None, pl.Int8).alias(column)
            for column in _COLUMNS[name].split()
        ]
        yield name, table.select(columns).with_row_index("ROW_ID", 1)


class _Tables:
    def __init__(
        self, clinic: Clinic, stays: pl.DataFrame, events: dict[str, pl.DataFrame], random: Generator
    ) -> None:
        self.clinic, self.stays, self.events, self.random = clinic, stays, events, random

    def all(self) -> Iterator[tuple[str, pl.DataFrame]]:
        yield from self._people()
        yield from self._labs()
        yield "MICROBIOLOGYEVENTS", self._cultures()
        yield "PRESCRIPTIONS", self._drugs()
        yield from self._codes("brings", "DIAGNOSES")
        yield from self._codes("procedures", "PROCEDURES")
        yield "NOTEEVENTS", discharge_notes(self.clinic, self.stays, self.events, self.random)

    def _with_dice(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add two uniform numbers to each row: `die`, which picks traps, and `other`."""
        return rows.with_columns(die=self.random.random(len(rows)), other=self.random.random(len(rows)))

    def _in_stays(self, events: pl.DataFrame) -> pl.DataFrame:
        stays = self.stays.select("SUBJECT_ID", "HADM_ID", "start", "hours")[events["stay"]]
        return self._with_dice(events.hstack(stays))

    def _named(self, name: str) -> pl.DataFrame:
        events = self.events[name]
        return self._in_stays(events).with_columns(
            name=pl.Series(self.clinic.names[name]).gather(events["concept"])
        )

    def _people(self) -> Iterator[tuple[str, pl.DataFrame]]:
        stays = self._with_dice(self.stays)
        days = pl.when(pl.col("age") >= 90).then(300).otherwise("age") * 365.25
        born = (pl.col("start") - pl.duration(days=days.cast(pl.Int64))).dt.truncate("1d")
        first = stays.unique("person", keep="first", maintain_order=True)
        yield "PATIENTS", first.with_columns(GENDER="gender", DOB=born, EXPIRE_FLAG=0)
        emergency = pl.col("other") < 0.85
        admissions = stays.with_columns(
            ADMITTIME="start",
            # As in the release, a few discharges precede their admission.
            DISCHTIME=pl.when(pl.col("die") < 0.002).then(after_start(pl.lit(-5))).otherwise("end"),
            ADMISSION_TYPE=pl.when(emergency).then(pl.lit("EMERGENCY")).otherwise(pl.lit("URGENT")),
            ETHNICITY="ethnicity",
            EDREGTIME=pl.when(emergency).then(after_start(pl.lit(-6))),
            EDOUTTIME=pl.when(emergency).then("start"),
            HOSPITAL_EXPIRE_FLAG=0,
            HAS_CHARTEVENTS_DATA=0,
        )
        yield "ADMISSIONS", admissions
        yield (
            "ICUSTAYS",
            stays.with_columns(ICUSTAY_ID="HADM_ID", INTIME="start", OUTTIME="end", LOS=pl.col("hours") / 24),
        )

    def _labs(self) -> Iterator[tuple[str, pl.DataFrame]]:
        names, given = self.clinic.names["labs"], self.clinic.given["labs"]
        facts = [given.get(name, [_FIRST_MADE_UP_ITEM + n, 10, 1, 20])[:4] for n, name in enumerate(names)]
        schema = {"ITEMID": pl.Int64, "mean": pl.Float64, "spread": pl.Float64, "abnormal_mean": pl.Float64}
        items = pl.DataFrame(facts, schema, orient="row")
        yield (
            "D_LABITEMS",
            items.with_columns(LABEL=pl.Series(names), FLUID=pl.lit("Blood"), CATEGORY=pl.lit("Simulated")),
        )

        results = pl.concat(
            [self.events[name].with_columns(abnormal=name == "labs") for name in ("labs", "normal labs")]
        )
        repeated = results.filter(self.random.random(len(results)) < 0.2)
        rows = self._in_stays(pl.concat([results, repeated]).sort("stay", maintain_order=True))
        rows = rows.hstack(items[rows["concept"]]).with_columns(
            noise=self.random.standard_normal(len(rows)).clip(-2, 2)
        )
        die, abnormal = pl.col("die"), pl.col("abnormal")
        # The first were drawn in the emergency room, and the others at a clinic weeks before: no admission id.
        in_emergency_room, at_a_clinic = die < 0.05, die > 0.99
        hour = (
            pl.when(in_emergency_room)
            .then(-5 * pl.col("other"))
            .when(at_a_clinic)
            .then(-60)
            .otherwise(pl.col("other") ** 3 * pl.col("hours"))
        )
        centre = pl.when(abnormal).then("abnormal_mean").otherwise("mean")
        number = pl.when(~die.is_between(0.1, 0.12)).then(
            (centre + pl.col("noise") * pl.col("spread")).abs().round_sig_figs(3)
        )
        events = rows.with_columns(
            HADM_ID=pl.when(~in_emergency_room & ~at_a_clinic).then("HADM_ID"),
            CHARTTIME=after_start(hour),
            VALUENUM=number,
            VALUE=pl.coalesce(
                number.cast(pl.String), pl.when(abnormal).then(pl.lit("POS")).otherwise(pl.lit("NEG"))
            ),
            FLAG=pl.when(abnormal)
            .then(pl.lit("abnormal"))
            .when(die.is_between(0.2, 0.203))
            .then(pl.lit("delta")),
        )
        yield "LABEVENTS", events

    def _cultures(self) -> pl.DataFrame:
        names = [name.split("/") for name in self.clinic.names["cultures"]]
        items = {
            name: _FIRST_MADE_UP_ITEM + n for n, name in enumerate(dict.fromkeys(np.ravel(names).tolist()))
        }
        items |= self.clinic.given["specimens"] | self.clinic.given["organisms"]
        time, die, parts = after_start(12 * pl.col("other")), pl.col("die"), pl.col("name").str.split("/")
        grew = die > 0.2
        result = pl.when(die < 0.7).then(pl.lit("S")).when(die < 0.9).then(pl.lit("R")).otherwise(pl.lit("I"))
        return self._named("cultures").with_columns(
            CHARTDATE=time.dt.truncate("1d"),
            CHARTTIME=pl.when(pl.col("other") > 0.05).then(time),
            SPEC_ITEMID=parts.list[0].replace_strict(items),
            SPEC_TYPE_DESC=parts.list[0],
            ORG_ITEMID=pl.when(grew).then(parts.list[1].replace_strict(items)),
            ORG_NAME=pl.when(grew).then(parts.list[1]),
            AB_ITEMID=pl.when(grew).then(90012),
            AB_NAME=pl.when(grew).then(pl.lit("GENTAMICIN")),
            INTERPRETATION=pl.when(grew).then(result),
        )

    def _drugs(self) -> pl.DataFrame:
        name, die = pl.col("name"), pl.col("die")
        spelled = (
            pl.when(die < 0.05)
            .then(name.str.to_uppercase())
            .when(die < 0.08)
            .then(name + " ")
            .otherwise(name)
        )
        day = after_start(pl.col("other") ** 2 * pl.col("hours")).dt.truncate("1d")
        drugs = self._named("drugs").with_columns(
            STARTDATE=day,
            ENDDATE=day + pl.duration(days=(5 * die - 0.05).floor()),
            DRUG_TYPE=pl.lit("MAIN"),
            DRUG=spelled,
            NDC=pl.lit("0"),
        )
        carriers = drugs.filter(die > 0.9).with_columns(
            DRUG_TYPE=pl.lit("BASE"), DRUG=pl.lit("0.9% Sodium Chloride")
        )
        return pl.concat([drugs, carriers]).sort("stay", maintain_order=True)

    def _codes(self, name: str, table: str) -> Iterator[tuple[str, pl.DataFrame]]:
        rows = self._named(name).with_columns(
            SEQ_NUM=pl.int_range(1, pl.len() + 1).over("stay"), ICD9_CODE=_undotted("name")
        )
        if name == "brings":
            blanks = rows.filter(pl.col("die") < 0.0005).with_columns(SEQ_NUM=None, ICD9_CODE=None)
            rows = pl.concat([rows, blanks], how="vertical_relaxed")
        yield f"{table}_ICD", rows
        # Like the release's, the dictionary lacks some codes that are in use.
        listed = [code for n, code in enumerate(self.clinic.names[name]) if n % 40 != 39]
        titles = (
            icd.entries()
            .filter(pl.col("code").is_in(listed), system=ICD9, procedure=name != "brings")
            .sort("code")
        )
        yield (
            f"D_ICD_{table}",
            titles.select(
                ICD9_CODE=_undotted("code"), SHORT_TITLE=pl.col("name").str.head(24), LONG_TITLE="name"
            ),
        )


def _undotted(column: str) -> pl.Expr:
    return pl.col(column).str.replace(".", "", literal=True)
