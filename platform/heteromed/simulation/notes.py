"""Simulated discharge summaries. Like real ones they deny symptoms, mention relatives and state the answer."""

import polars as pl
from numpy.random import Generator

from heteromed.simulation.clinic import Clinic
from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import ICD9

_SUMMARY = """SIMULATED RECORD

Chief Complaint:
{}

History of Present Illness:
{}-year-old {} who presents with {} days of {}.
Denies {}. The patient's mother had {}.

Family History:
Father with {}.

Brief Hospital Course:
Treated for "{}". Developed {} on day 3, which settled.

Discharge Diagnosis:
{}

Discharge Instructions:
Return if you have {}.
"""


def discharge_notes(
    clinic: Clinic, stays: pl.DataFrame, events: dict[str, pl.DataFrame], random: Generator
) -> pl.DataFrame:
    titles = dict(icd.entries().filter(system=ICD9, procedure=False).select("code", "name").rows())
    symptoms = pl.Series(clinic.names["symptoms"])
    diagnoses = pl.Series([titles[code] for code in clinic.names["brings"]])

    def listed(name: str, names: pl.Series) -> pl.DataFrame:
        rows = events[name]
        return rows.select("stay", names.gather(rows["concept"]).alias(name)).group_by("stay").agg(name)

    def any_symptom() -> pl.Series:
        return symptoms.gather(random.integers(clinic.common["symptoms"], size=len(stays)))

    notes = stays.join(listed("symptoms", symptoms), on="stay", how="left", maintain_order="left")
    notes = notes.join(listed("brings", diagnoses), on="stay", how="left", maintain_order="left")
    notes = notes.with_columns(
        pl.col("symptoms").fill_null(["nothing in particular"]),
        **{name: any_symptom() for name in ("denied", "maternal", "paternal", "later", "feared")},
        die=random.random(len(stays)),
    )
    present = pl.col("symptoms")
    text = pl.format(
        _SUMMARY,
        present.list[0],
        pl.col("age").clip(0, 90).cast(pl.Int64),
        pl.col("gender").replace({"F": "woman", "M": "man"}),
        pl.Series(random.integers(2, 8, len(stays))),
        present.list.join(", "),
        pl.when(present.list.contains(pl.col("denied"))).then(pl.lit("recent travel")).otherwise("denied"),
        "maternal",
        "paternal",
        pl.col("brings").list[0],
        "later",
        pl.col("brings").list.join("\n"),
        "feared",
    )
    reports = notes.with_columns(
        CHARTDATE=pl.col("end").dt.date(),
        CATEGORY=pl.lit("Discharge summary"),
        DESCRIPTION=pl.lit("Report"),
        TEXT=text,
    )
    addenda = reports.filter(pl.col("die") < 0.05).with_columns(
        DESCRIPTION=pl.lit("Addendum"),
        TEXT=pl.format("SIMULATED RECORD\n\nAddendum:\nDischarge was delayed by {}.\n", "later"),
    )
    errors = reports.filter(pl.col("die") > 0.99).with_columns(
        ISERROR=1, TEXT=pl.format("SIMULATED RECORD\n\nChief Complaint:\n{}\n", "feared")
    )
    return pl.concat([reports, addenda, errors], how="diagonal").sort("stay", maintain_order=True)
