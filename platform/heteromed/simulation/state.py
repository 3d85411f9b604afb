"""A state's emergency visits as one wide table. People come back for their own troubles, so a history predicts."""

import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
import polars as pl

from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import ICD10, ICD10_PROCEDURES

Ints = npt.NDArray[np.int64]

STATE_SCALE = 28_000_000
_VISITS_OF_A_PATIENT = STATE_SCALE / 4_500_000
_VISITS_IN_A_PART = 500_000
_FIRST_DAY, _YEARS = np.datetime64("2016-01-01"), 8
_OLDEST = 99
_RACES = {"white": 0.46, "hispanic": 0.29, "black": 0.13, "asian": 0.07, "other": 0.05}
_PAYERS = {"private": 0.42, "medicaid": 0.4, "self-pay": 0.13, "other": 0.05}


def state_tables(visits: int, random: np.random.Generator) -> Iterator[tuple[str, pl.DataFrame]]:
    """Parts that each hold whole patients."""
    state, patients = _State(random), 0
    for number, start in enumerate(range(0, visits, _VISITS_IN_A_PART), 1):
        table = state.visits(min(_VISITS_IN_A_PART, visits - start), patients)
        patients += table["patient_id"].n_unique()
        yield f"state_ed_{number:04}", table


class _Codes:
    """The real codes under some prefixes, undotted. Under each, a few are common and most are rare."""

    def __init__(self, system: str, prefixes: Sequence[str]) -> None:
        leaves = (
            icd.entries()
            .filter(~pl.col("has_children"), system=system)["code"]
            .str.replace(".", "", literal=True)
        )
        # A seventh character other than A marks a later encounter.
        if system == ICD10:
            leaves = leaves.filter((leaves.str.len_bytes() < 7) | leaves.str.ends_with("A"))
        groups = [leaves.filter(leaves.str.starts_with(prefix)).sort(descending=True) for prefix in prefixes]
        self._codes, self._sizes = pl.concat(groups, rechunk=True), np.array([len(group) for group in groups])

    def draw(self, prefixes: Ints, random: np.random.Generator) -> pl.Series:
        places = ((self._sizes[prefixes] + 1.0) ** random.random(len(prefixes)) ** 2).astype(np.int64) - 1
        return self._codes.gather((np.cumsum(self._sizes) - self._sizes)[prefixes] + places)

    def any(self, count: int, random: np.random.Generator) -> pl.Series:
        return self.draw(random.integers(len(self._sizes), size=count), random)


class _State:
    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        written = tomllib.loads(Path(__file__).with_name("state.toml").read_text("utf-8"))
        self.reasons = _Codes(ICD10, list(written["reasons"]))
        self.others = _Codes(ICD10, list("DEFGHIJKLMNRZ"))
        self.causes = _Codes(ICD10, written["codes"]["external_causes"])
        self.procedures = _Codes(ICD10_PROCEDURES, written["codes"]["procedures"])
        self.lasting = pl.Series(written["codes"]["lasting"])
        chapters = np.array([prefix[0] for prefix in written["reasons"]])
        self.is_injury, self.is_obstetric = np.isin(chapters, ["S", "T"]), chapters == "O"
        weight, typical = np.array(list(written["reasons"].values())).T
        female, age = np.divmod(np.arange(2 * (_OLDEST + 1))[:, None], _OLDEST + 1)
        odds = weight * np.exp(-0.5 * ((age - typical) / 20) ** 2)
        odds *= np.where(self.is_obstetric, 2 * _may_be_pregnant(female, age), 1)
        # One rising list for every sex and age, so that one search draws for all visits.
        self.cumulative = (
            np.cumsum(odds, axis=1) / odds.sum(axis=1, keepdims=True) + np.arange(len(odds))[:, None]
        )

    def visits(self, count: int, first_patient: int) -> pl.DataFrame:
        random = self.random
        # Most people come a few times, and a few come very often.
        sizes = 1 + random.negative_binomial(0.8, 0.8 / (_VISITS_OF_A_PATIENT - 0.2), count)
        patient = np.repeat(np.arange(count), sizes)[:count]
        people = int(patient[-1]) + 1
        order = np.arange(count) - np.searchsorted(patient, patient) + 1
        days = _YEARS * 365
        day = np.sort(patient * days + random.integers(days, size=count)) - patient * days
        first_age, is_female = (
            (random.beta(1.3, 1.9, people) * 92).astype(np.int64),
            random.random(people) < 0.55,
        )
        age, female = np.minimum(first_age[patient] + day // 365, _OLDEST), is_female[patient]
        reason = self._reasons(patient, order, female, age)
        payer = self._choose(_PAYERS, people).gather(patient)
        columns = {
            "patient_id": pl.Series(patient + first_patient + 10_000_001),
            "visit_order": pl.Series(order),
            "visit_date": pl.Series(_FIRST_DAY + day.astype("timedelta64[D]")),
            "age": pl.Series(age),
            "sex": pl.Series(["M", "F"]).gather(female.astype(np.int64)),
            "race_ethnicity": self._choose(_RACES, people).gather(patient),
            "payer": payer.set(pl.Series(age >= 65), "medicare"),
        }
        injured, treated = np.flatnonzero(self.is_injury[reason]), self._some(count, 0.1, 20)
        return pl.DataFrame(
            columns
            | _spread("DX", 25, count, *self._diagnoses(reason, patient, age))
            | _spread("ECAUSE", 5, count, injured, self.causes.any(len(injured), random))
            | _spread("PR", 20, count, treated, self.procedures.any(len(treated), random))
        )

    def _reasons(self, patient: Ints, order: Ints, female: npt.NDArray[np.bool_], age: Ints) -> Ints:
        """A visit is for the last visit's reason, for one of the patient's two own troubles, or for something new."""
        random, count, group = self.random, len(patient), female * (_OLDEST + 1) + age

        def fresh() -> Ints:
            return np.searchsorted(self.cumulative.ravel(), group + random.random(count), "right") % len(
                self.is_injury
            )

        first_visit = np.arange(count) - order + 1
        own = np.where(random.random(count) < 0.7, fresh()[first_visit], fresh()[first_visit])
        reason = np.where(random.random(count) < 0.4, own, fresh())
        is_new = (order == 1) | (random.random(count) > 0.2)
        reason = reason[np.maximum.accumulate(np.where(is_new, np.arange(count), 0))]
        return np.where(self.is_obstetric[reason] & ~_may_be_pregnant(female, age), fresh(), reason)

    def _diagnoses(self, reason: Ints, patient: Ints, age: Ints) -> tuple[Ints, pl.Series]:
        """Visits and their codes: the reason, then lasting conditions, which come with age, then chance findings."""
        random, count = self.random, len(reason)
        visits, codes = [np.arange(count)], [self.reasons.draw(reason, random)]
        for place in range(len(self.lasting)):
            onset = 18 + random.exponential(50 + 28 * place, int(patient[-1]) + 1)
            visits.append(np.flatnonzero((age >= onset[patient]) & (random.random(count) < 0.75)))
            codes.append(self.lasting.gather(np.full(len(visits[-1]), place)))
        visits.append(self._some(count, 0.45, 24))
        codes.append(self.others.any(len(visits[-1]), random))
        return np.concatenate(visits), pl.concat(codes)

    def _some(self, count: int, chance: float, most: int) -> Ints:
        """Visits, each as often as it wins this chance in a row."""
        return np.repeat(np.arange(count), np.minimum(self.random.geometric(1 - chance, count) - 1, most))

    def _choose(self, shares: dict[str, float], count: int) -> pl.Series:
        return pl.Series(list(shares)).gather(self.random.choice(len(shares), count, p=list(shares.values())))


def _may_be_pregnant(female: npt.NDArray[np.generic], age: Ints) -> npt.NDArray[np.bool_]:
    return female.astype(bool) & (age >= 16) & (age <= 45)


def _spread(name: str, width: int, count: int, visits: Ints, codes: pl.Series) -> dict[str, pl.Series]:
    """Each visit's codes, in their order, over numbered columns."""
    order = np.argsort(visits, kind="stable")
    sizes = np.bincount(visits, minlength=count)
    starts, codes = np.cumsum(sizes) - sizes, codes.gather(order).rechunk()
    return {
        f"{name}{place + 1}": codes.gather(pl.Series(starts + place).set(pl.Series(sizes <= place), None))
        for place in range(width)
    }
