"""Who is admitted, with which diagnoses, and what is found and done."""

import numpy as np
import polars as pl
from numpy.random import Generator

from heteromed.models.data import Floats, Ints
from heteromed.simulation.clinic import LISTS, ROUTINE_DRUGS, Clinic

# Far above MIMIC's own ids.
_FIRST_PATIENT, _FIRST_ADMISSION = 10_000_001, 20_000_001
_ETHNICITIES = {
    "WHITE": 0.69, "BLACK/AFRICAN AMERICAN": 0.1, "HISPANIC OR LATINO": 0.05, "ASIAN": 0.04, "OTHER": 0.03,
    "UNKNOWN/NOT SPECIFIED": 0.09,
}  # fmt: skip
# Chance occurrences in a stay, set so that its links are as many as in the published study.
_BY_CHANCE = {"brings": 4.6, "labs": 2.9, "drugs": 6.9, "symptoms": 2.4, "procedures": 1.0, "cultures": 0.195}
_NORMAL_RARE_LABS = 19.2


def draw_stays(count: int, random: Generator) -> pl.DataFrame:
    """Admissions, in each patient's order of time. `person` numbers the patients from 0."""
    person = np.repeat(np.arange(count), random.geometric(0.78, count))[:count]
    first = np.searchsorted(person, person)
    hours = np.ceil(random.gamma(2.2, 60, count) + 12)
    gaps = np.cumsum(hours + random.gamma(1.1, 6000, count) + 72) - hours
    since_first = gaps - gaps[first]
    start = np.datetime64("2100-01-01", "m") + (
        60 * (random.uniform(0, 8e5, count)[person] + since_first)
    ).astype("m8[m]")
    ethnicity = random.choice(list(_ETHNICITIES), count, p=list(_ETHNICITIES.values()))
    return pl.DataFrame(
        {
            "stay": np.arange(count),
            "person": person,
            "SUBJECT_ID": person + _FIRST_PATIENT,
            "HADM_ID": np.arange(count) + _FIRST_ADMISSION,
            "start": start.astype("M8[us]"),
            "hours": hours,
            "age": (18 + 80 * random.beta(3.0, 2.3, count))[person] + since_first / 8766,
            "gender": random.choice(["F", "M"], count, p=[0.45, 0.55])[person],
            "ethnicity": ethnicity[person],
        }
    ).with_columns(end=after_start(pl.col("hours")))


def after_start(hours: pl.Expr) -> pl.Expr:
    return pl.col("start") + pl.duration(minutes=(hours * 60).cast(pl.Int64))


def draw_events(clinic: Clinic, stays: pl.DataFrame, random: Generator) -> dict[str, pl.DataFrame]:
    """`stay, concept` for each list, and for `normal labs`. A stay's first diagnosis is its primary one."""
    count = len(stays)

    def caused(name: str, diagnoses: pl.DataFrame) -> pl.DataFrame:
        rows = diagnoses.rename({"concept": "diagnosis"}).join(
            clinic.effects[name], on="diagnosis", maintain_order="left_right"
        )
        return rows.filter(random.random(len(rows)) < rows["chance"].to_numpy()).select("stay", "concept")

    def by_chance(name: str, mean: float) -> pl.DataFrame:
        stay = np.repeat(np.arange(count), random.poisson(mean, count))
        return _pairs(stay, random.choice(len(clinic.names[name]), len(stay), p=clinic.rare_shares(name)))

    def routine(chances: Floats) -> pl.DataFrame:
        return _pairs(*np.nonzero(random.random((count, len(chances)), np.float32) < chances))

    diagnoses = _common_diagnoses(clinic, stays, random)
    diagnoses = _distinct(diagnoses, caused("brings", diagnoses), by_chance("brings", _BY_CHANCE["brings"]))
    ordered = np.array([lab[-1] for lab in clinic.given["labs"].values()])
    anyway = {
        "labs": [routine(0.09 * ordered)],
        "drugs": [routine(np.linspace(0.75, 0.2, len(ROUTINE_DRUGS)))],
        "symptoms": [routine(np.full(clinic.common["symptoms"], 0.012))],
    }
    events = {
        name: _distinct(caused(name, diagnoses), *anyway.get(name, []), by_chance(name, _BY_CHANCE[name]))
        for name in LISTS[1:]
    }
    normal = _distinct(routine(ordered), by_chance("labs", _NORMAL_RARE_LABS))
    abnormal_throughout = events["labs"].filter(random.random(len(events["labs"])) < 0.5)
    normal = normal.join(abnormal_throughout, on=["stay", "concept"], how="anti", maintain_order="left")
    return {"brings": diagnoses, "normal labs": normal, **events}


def _common_diagnoses(clinic: Clinic, stays: pl.DataFrame, random: Generator) -> pl.DataFrame:
    """One acute condition for each stay, then its patient's chronic ones."""
    person = stays["person"].to_numpy()
    decades = (stays["age"].to_numpy()[:, None] - 60) / 20
    chronic, acute = clinic.given["chronic"], clinic.given["acute"]

    def shares(conditions: dict[str, dict[str, float]]) -> Floats:
        share, ageing = np.array([(it["share"], it.get("ageing", 1)) for it in conditions.values()]).T
        return share * ageing**decades

    # A patient's draws are fixed while the shares rise with age, so conditions accumulate.
    has = random.random((len(stays), len(chronic)))[person] < shares(chronic)
    raises = np.array([[code in it.get("after", ()) for it in acute.values()] for code in chronic])
    odds = np.cumsum(shares(acute) * np.where(has @ raises, 3, 1), axis=1)
    admitted_for = (odds < random.random((len(stays), 1)) * odds[:, -1:]).sum(axis=1)
    stay, condition = np.nonzero(has & (random.random(has.shape) < 0.9))
    return pl.concat(
        [
            _pairs(np.arange(len(stays)), np.array([clinic.number(code) for code in acute])[admitted_for]),
            _pairs(stay, np.array([clinic.number(code) for code in chronic])[condition]),
        ]
    )


def _pairs(stay: Ints, concept: Ints) -> pl.DataFrame:
    return pl.DataFrame({"stay": stay, "concept": concept}).cast(pl.Int64)


def _distinct(*parts: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(parts).unique(maintain_order=True).sort("stay", maintain_order=True)
