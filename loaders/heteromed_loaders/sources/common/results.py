"""Measurements as findings: a vital sign by its band, and a lab by what is known of its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import narwhals as nw

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import Files, Frame, Number, Text, rows_of
from heteromed_loaders.records import Part, Records, reason

# The lowest possible value, then label and cut in turn, then the highest. Bands are named by their range, since
# what is high for an adult is normal for a child.
_BANDS: dict[str, tuple[str | float, ...]] = {
    "temp_f": (68, "<96.8", 96.8, "96.8-99.4", 99.5, "99.5-100.3", 100.4, "100.4-101.9", 102, "102+", 113),
    "pulse": (0, "<60", 60, "60-100", 101, "101-120", 121, "121-150", 151, "151+", 350),
    "resp_rate": (0, "<12", 12, "12-20", 21, "21-28", 29, "29+", 150),
    "systolic": (0, "<90", 90, "90-139", 140, "140-159", 160, "160-179", 180, "180+", 350),
    "diastolic": (0, "<60", 60, "60-89", 90, "90-109", 110, "110+", 250),
    "spo2": (20, "<90", 90, "90-94", 95, "95+", 100),
    "pain": (0, "0", 1, "1-3", 4, "4-6", 7, "7-10", 10),
    "bmi": (5, "<18.5", 18.5, "18.5-24.9", 25, "25-29.9", 30, "30-39.9", 40, "40+", 200),
}
_MOST_BANDS = 5
_WARMEST_CELSIUS = 50
LOINC_VITALS = {
    **dict.fromkeys(("8310-5", "8331-1", "8332-9", "8333-7", "8328-7", "75539-7"), "temp_f"),
    **dict.fromkeys(("8867-4", "8889-8", "8893-0"), "pulse"),
    **dict.fromkeys(("8480-6", "8459-0", "76534-7", "76215-3"), "systolic"),
    **dict.fromkeys(("8462-4", "8453-3", "76535-4", "76213-8"), "diastolic"),
    **dict.fromkeys(("2708-6", "59408-5", "2710-2"), "spo2"),
    **dict.fromkeys(("72514-3", "38208-5"), "pain"),
    "9279-1": "resp_rate",
    "39156-5": "bmi",
    **dict.fromkeys(
        ("8302-2", "8306-3", "29463-7", "3141-9", "9843-4", "8287-5", "59576-9", "77606-2", "8289-1"), "size"
    ),
}
# Free text never becomes a code: it may name the diagnosis, or the patient. Nor does a letter: A is a blood group.
_WORDS = {
    **dict.fromkeys(("high", "critical high", "above high normal"), "high"),
    **dict.fromkeys(("low", "critical low", "below low normal"), "low"),
    **dict.fromkeys(("abnormal", "critical abnormal"), "abnormal"),
    "normal": "normal",
    **dict.fromkeys(("pos", "positive", "detected", "reactive", "present"), "positive"),
    **dict.fromkeys(("neg", "negative", "not detected", "nonreactive", "non-reactive", "absent"), "negative"),
}
_RESULT_WORDS = _WORDS | {f"{word} (qualifier value)": result for word, result in _WORDS.items()}
_OPTIONAL = {
    **dict.fromkeys(("system", "name", "flag", "vital", "left_out"), nw.String()),
    **dict.fromkeys(("low", "high"), nw.Float64()),
}


@dataclass(frozen=True)
class Ranges:
    """The user's reference ranges, for labs that come without."""

    low: dict[str, float] = field(default_factory=dict)
    high: dict[str, float] = field(default_factory=dict)

    @classmethod
    def read(cls, files: Files, path: str | Path | None) -> Ranges:
        ranges = cls()
        if path is not None:
            table = files.open(Path(path).expanduser(), ("code", "low", "high"))
            rows = table.read(code=Text("code"), low=Number("low"), high=Number("high")).drop_nulls("code")
            for code, low, high, row in rows_of(rows):
                if None not in (low, high) and low > high:
                    raise InputError(f"{path}, row {row}: low is above high. Correct the range of {code!r}.")
                for limits, limit in ((ranges.low, low), (ranges.high, high)):
                    if limit is not None:
                        limits[code.lower()] = limit
        return ranges


def looked_up(key: nw.Expr, table: Mapping[str, str]) -> nw.Expr:
    return key.replace_strict(dict(table), default=nw.lit(None, nw.String()), return_dtype=nw.String())


def add_results(records: Records, file: Path, rows: Frame, ranges: Ranges) -> None:
    rows = as_results(rows, ranges)
    records.kinds |= {"lab", "vital"}
    records.events.append(Part(file, rows))


def as_results(rows: Frame, ranges: Ranges) -> Frame:
    """Labs and vitals from `code` and `value`, and optionally `flag`, `low`, `high` and the name of a `vital`.

    A lab goes by its flag, else by its range, else by the user's, and is otherwise only `measured`. So does a
    row whose `kind` is vital, but which has no bands.
    """
    given = rows.collect_schema().names()
    if absent := {name: nw.lit(None, dtype) for name, dtype in _OPTIONAL.items() if name not in given}:
        rows = rows.with_columns(**absent)
    low, high, value = nw.col("low"), nw.col("high"), nw.col("value")
    if ranges.low or ranges.high:
        unranged, key = low.is_null() & high.is_null(), nw.col("code").str.to_lowercase()
        for name, limits in (("low", ranges.low), ("high", ranges.high)):
            own = _numbered(key, limits) if limits else nw.lit(None, nw.Float64())
            rows = rows.with_columns(nw.when(unranged).then(own).otherwise(name).alias(f"own_{name}"))
        low, high = nw.col("own_low"), nw.col("own_high")
    rows = rows.with_columns(
        result=nw.coalesce(
            looked_up(nw.col("flag").str.to_lowercase(), _RESULT_WORDS),
            reason(value < low, "low"),
            reason(value > high, "high"),
            reason((value >= low) | (value <= high), "normal"),
            nw.lit("measured"),
        )
    )
    rows = with_bands(rows)
    unbanded = nw.col("vital").is_null()
    return rows.with_columns(
        kind=nw.when(unbanded).then("kind" if "kind" in given else nw.lit("lab")).otherwise(nw.lit("vital")),
        system=nw.when(unbanded).then("system"),
        code=nw.when(unbanded).then(nw.concat_str("code", "result", separator=":")).otherwise("band"),
        name=nw.when(unbanded).then(nw.concat_str("name", "result", separator=": ")),
    )


def by_category(rows: Frame) -> Frame:
    """Names the `vital` of observations that have a LOINC code and a FHIR `category`."""
    category = nw.col("category")
    vital = looked_up(nw.col("code"), LOINC_VITALS)
    other = ~category.is_null() & ~category.is_in(["laboratory", "vital-signs"]) & vital.is_null()
    return rows.with_columns(
        vital=vital,
        kind=nw.when(category == "vital-signs").then(nw.lit("vital")).otherwise(nw.lit("lab")),
        left_out=nw.coalesce("left_out", reason(other, "not a lab or vital sign")),
    )


def with_bands(rows: Frame) -> Frame:
    """Adds the `band` of each `vital` and `value`, and a reason in `left_out` where there is none."""
    vital, value, place = nw.col("vital"), nw.col("value"), nw.col("place")
    celsius = (vital == "temp_f") & (value < _WARMEST_CELSIUS)
    rows = rows.with_columns(
        value=nw.when(celsius).then((value * 1.8 + 32).round(2)).otherwise(value),
        place=_numbered(vital, {name: float(n * _MOST_BANDS) for n, name in enumerate(_BANDS)}).cast(
            nw.Int64
        ),
    )

    # Counting the cuts below a value is far quicker than a chain of choices between texts.
    def of_each(numbers: list[float]) -> nw.Expr:
        return _numbered(place, {n * _MOST_BANDS: number for n, number in enumerate(numbers)})

    limits = [[float(it) for it in bands[::2]] for bands in _BANDS.values()]
    cuts = [it[1:-1] + [float("inf")] * _MOST_BANDS for it in limits]
    above = nw.sum_horizontal(
        (value >= of_each([it[n] for it in cuts])).cast(nw.Int64) for n in range(_MOST_BANDS - 1)
    )
    possible = (value >= of_each([it[0] for it in limits])) & (value <= of_each([it[-1] for it in limits]))
    labels = {
        n * _MOST_BANDS + step: f"{name}:{label}"
        for n, (name, bands) in enumerate(_BANDS.items())
        for step, label in enumerate(bands[1::2])
    }
    band = nw.when(possible).then(place + above)
    rows = rows.with_columns(
        band=band.replace_strict(labels, default=nw.lit(None, nw.String()), return_dtype=nw.String())
    )
    return rows.with_columns(
        left_out=nw.coalesce(
            "left_out",
            reason(~vital.is_null() & place.is_null(), "a body size, which has no bands"),
            reason(~vital.is_null() & nw.col("band").is_null(), "no possible value"),
        )
    )


def as_flag(text: nw.Expr) -> nw.Expr:
    """A result in words may stand for a flag, but only a real flag or a range makes a lab normal."""
    return nw.when(text.str.to_lowercase() != "normal").then(text)


def number_in(text: nw.Expr) -> nw.Expr:
    """For columns that hold words as well as numbers."""
    return nw.when(text.str.contains(r"^-?([0-9]+(\.[0-9]*)?|\.[0-9]+)$")).then(text).cast(nw.Float64)


def _numbered(key: nw.Expr, numbers: Mapping[str, float] | Mapping[int, float]) -> nw.Expr:
    return key.replace_strict(numbers, default=nw.lit(None, nw.Float64()), return_dtype=nw.Float64())
