"""What the formats share: finding tables, placing rows in stays, reading results, telling ICD codes."""

from datetime import datetime, timedelta

import narwhals as nw
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exports import write_tables
from helpers import reduced
from heteromed import InputError
from heteromed_loaders.files import Files
from heteromed_loaders.sources.common.finding import find_tables
from heteromed_loaders.sources.common.icd_spelling import icd_systems
from heteromed_loaders.sources.common.results import Ranges, as_results
from heteromed_loaders.sources.common.stays import Timeline, clock
from test_docs import example

TABLES = ("visit_occurrence", "observation", "lab", "microLab")


def found_among(folder, *names):
    write_tables(folder, dict.fromkeys(names, ""), "{}")
    found = find_tables([folder], TABLES)
    return {table: [str(path.relative_to(folder)) for path in paths] for table, paths in found.items()}


@pytest.mark.parametrize(
    "names",
    [
        ["VISIT_OCCURRENCE.CSV"],
        ["VisitOccurrence.tsv.gz"],
        ["Visit Occurrence (1).csv"],
        ["download/v5.4/cdm54.visit_occurrence.txt"],
        ["site_a_visit_occurrence_2024-01-31.csv"],
        ["visit_occurrence-00000-of-00002.parquet", "visit_occurrence-00001-of-00002.parquet"],
        ["visit_occurrence000000000000.csv.gz", "visit_occurrence000000000001.csv.gz"],
        ["visit_occurrence.parquet/part-00000-9f3a.c000.snappy.parquet"],
        ["visit_occurrence/year=2020/data.parquet", "visit_occurrence/year=2021/data.parquet"],
    ],
    ids=lambda names: names[0],
)
def test_a_table_is_found_under_other_makers_names(tmp_path, names):
    assert found_among(tmp_path, *names) == {"visit_occurrence": names}


def test_look_alikes_are_not_taken_for_a_table(tmp_path):
    strays = (
        "observation_period.csv", "customLab.csv", "old_lab.csv", "._lab.csv", "__MACOSX/lab.csv", "lab.csv.gz",
        "observation/SHA256SUMS.txt", "observation.pdf",
    )  # fmt: skip
    found = found_among(tmp_path, "lab.csv", "micro_lab.csv", *strays)
    assert found == {"lab": ["lab.csv"], "microLab": ["micro_lab.csv"]}


@pytest.mark.parametrize("names", [("a/lab.csv", "b/lab.csv"), ("north_lab.csv", "south_lab.csv")])
def test_two_exports_in_one_folder_are_refused(tmp_path, names):
    with pytest.raises(InputError, match=f"Both .*{names[0]} and .*{names[1]} hold lab"):
        found_among(tmp_path, *names)


@pytest.mark.parametrize("format", ["mimic4", "eicu", "omop", "meds", "fhir", "synthea"])
def test_a_wrong_path_is_named(tmp_path, format):
    (tmp_path / "export.zip").write_bytes(b"PK\x03\x04\xff")
    for path in (tmp_path, tmp_path / "missing", tmp_path / "export.zip"):
        with pytest.raises(InputError, match=path.name):
            reduced(format, path)
    with pytest.raises(InputError, match="Give"):
        reduced(format)


@given(
    st.lists(st.tuples(st.integers(1, 2), st.integers(0, 20), st.integers(0, 12)), max_size=6),
    st.lists(st.tuples(st.integers(1, 3), st.integers(-2, 34)), min_size=1, max_size=12),
)
def test_a_row_joins_one_stay_that_holds_its_time_if_any_does(stays, rows):
    def at(hour):
        return datetime(2020, 1, 1) + timedelta(hours=hour)

    def frame(rows, **schema):
        return nw.from_native(pl.LazyFrame(rows, schema, orient="row"))

    spans = [(who, n, str(n), at(start), at(start + length)) for n, (who, start, length) in enumerate(stays)]
    ids = {"subject": pl.Int64, "admission": pl.Int64}
    timeline = Timeline(
        frame(spans, **ids, stay=pl.String, start=pl.Datetime, end=pl.Datetime),
        clock(nw.col("start")),
        clock(nw.col("end")),
    )
    events = [(who, None, at(hour), n) for n, (who, hour) in enumerate(rows)]
    placed = timeline.place(frame(events, **ids, time=pl.Datetime, row=pl.Int64), nw.col("time"))
    placed = placed.select("row", "stay").sort("row").collect().rows()
    assert [row for row, _ in placed] == list(range(len(rows)))
    for (who, _, time, _), (_, stay) in zip(events, placed, strict=True):
        holding = [id for owner, _, id, start, end in spans if owner == who and start <= time <= end]
        assert stay in (holding or [None])


def result_of(ranges=None, **cells):
    schema = {"code": str, "flag": str, "vital": str, "value": float, "low": float, "high": float}
    rows = nw.from_native(pl.LazyFrame([{"code": "x", **cells}], schema))
    code, left_out = as_results(rows, ranges or Ranges()).select("code", "left_out").collect().row(0)
    return left_out or code


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ({"value": 5}, "x:measured"),
        ({"low": 1, "high": 9}, "x:measured"),
        ({"value": 9, "low": 1, "high": 9}, "x:normal"),
        ({"value": 10, "high": 9}, "x:high"),
        ({"value": 0, "low": 1}, "x:low"),
        ({"value": 5, "low": 1, "high": 9, "flag": "High"}, "x:high"),
        ({"flag": "Not detected (qualifier value)"}, "x:negative"),
        ({"flag": "A"}, "x:measured"),
        ({"flag": "consistent with lymphoma"}, "x:measured"),
        ({"vital": "pulse", "value": 100}, "pulse:60-100"),
        ({"vital": "pulse", "value": 101}, "pulse:101-120"),
        ({"vital": "temp_f", "value": 38}, "temp_f:100.4-101.9"),
        ({"vital": "temp_f", "value": 986}, "no possible value"),
        ({"vital": "spo2"}, "no possible value"),
    ],
)
def test_a_result_goes_by_its_flag_then_its_range(cells, code):
    assert result_of(**cells) == code


def test_the_users_range_serves_only_where_the_lab_gives_none():
    ranges = Ranges(high={"x": 4.0})
    assert [result_of(ranges, value=5), result_of(ranges, value=5, high=6)] == ["x:high", "x:normal"]


@pytest.mark.parametrize(
    ("codes", "systems"),
    [
        ("I50.9 I10 V43.52XA", "icd10cm icd10cm icd10cm"),
        ("I509 E119 J189", "icd10cm icd10cm icd10cm"),
        ("428.0 486 V58.61 E888.1", "icd9cm icd9cm icd9cm icd9cm"),
        ("428.0 I50.9 E8881", "icd9cm icd10cm -"),
        ("D001 D002", "- -"),
        ("101 PNEU 44054006 I50.9", "- - - icd10cm"),
    ],
)
def test_icd_codes_are_told_from_local_ones(codes, systems):
    found = icd_systems(codes.split())
    assert [found.get(code, "-") for code in codes.split()] == systems.split()


def test_the_manuals_ranges_are_valid_and_crossed_limits_are_not(tmp_path):
    (path := tmp_path / "ranges.csv").write_text(example("sources.md", "csv"))
    assert Ranges.read(Files(), path) == Ranges({"2160-0": 0.6}, {"2160-0": 1.2, "lactate": 2})
    path.write_text("code,low,high\nsodium,145,135\n")
    with pytest.raises(InputError, match="row 2: low is above high"):
        Ranges.read(Files(), path)
