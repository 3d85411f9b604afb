import io

import polars as pl
import pytest

from exports import hours_of, priorities_of, reasons_of
from helpers import reduced
from heteromed import InputError

PAIRED = """subject_id,time,code,numeric_value,text_value
1,,GENDER//F,,
1,1950-01-01 00:00:00,MEDS_BIRTH,,
1,2020-01-01 08:00:00,LAB//troponin//HIGH,2.5,
1,2020-01-01 10:00:00,ADMISSION//CARDIAC,,
1,2020-01-01 11:00:00,LAB//sodium//mEq/L,140,
1,2020-01-01 11:00:00,LAB//flu,,Positive
1,2020-01-01 12:00:00,HR,130,
1,2020-01-01 12:00:00,MEDICATION//Heparin//Administered,,
1,2020-01-01 12:00:00,MEDICATION//Aspirin//Not Given,,
1,2020-01-03 10:00:00,DIAGNOSIS//ICD//10//I214,,
1,2020-01-03 10:00:00,DRG//HCFA//280//ACUTE MYOCARDIAL INFARCTION,,
1,2020-01-03 10:00:00,DISCHARGE,,
1,2020-01-03 18:00:00,ADMISSION//CARDIAC,,
1,2020-01-05 10:00:00,ICD9CM/428.0,,
1,2020-01-05 10:00:00,DISCHARGE,,
1,2020-06-01 10:00:00,LAB//sodium//mEq/L,140,
"""
FROM_OMOP = """patient_id,time,code,numeric_value,visit_id,table,end
1,1950-01-01 00:00:00,SNOMED/184099003,,,person,
1,1950-01-01 00:00:00,Gender/M,,,person,
1,2020-01-01 10:00:00,Visit/IP,,7,visit,2020-01-04 10:00:00
1,2020-01-01 11:00:00,LOINC/8867-4,55,7,measurement,
1,2020-01-01 11:00:00,SNOMED/160903007,,7,condition,
1,2020-01-03 11:00:00,SNOMED/84114007,,,condition,
1,2020-01-02 10:00:00,SNOMED/80146002,,7,procedure,
"""


def shard(folder, text, name="data/0.parquet"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    pl.read_csv(io.StringIO(text), try_parse_dates=True).write_parquet(folder / name)
    return folder


def test_admissions_pair_with_discharges(tmp_path):
    records = reduced("meds", shard(tmp_path, PAIRED))
    first, second = "1@20200101100000", "1@20200103180000"
    assert set(priorities_of(records)) == {(first, "diag:icd10cm:I21.4"), (second, "diag:icd9cm:428.0")}
    assert hours_of(records, "lab", "vital", "pres") == {
        (first, "lab:local:troponin:high"): -2,
        (first, "lab:local:sodium:measured"): 1,
        (first, "lab:local:flu:positive"): 1,
        (first, "pres:local:heparin"): 2,
    }
    assert reasons_of(records) == {
        "not recorded": 2,
        "its code has no known kind": 1,
        "its kind of code is not loaded": 1,
        "not given, or only its end": 1,
        "no stay, and not within one": 1,
    }
    assert "Codes of no known kind start with: HR. Add them with --kind PREFIX=KIND." in records.notes


def test_kinds_can_be_given_and_the_longest_prefix_wins(tmp_path):
    kinds = {"HR": "vital", "LAB": "none", "LAB//flu": "micro"}
    records = reduced("meds", shard(tmp_path, PAIRED), kinds=kinds)
    assert {id for _, id in hours_of(records, "lab", "vital", "micro")} == {
        "vital:local:HR:measured", "micro:local:flu",
    }  # fmt: skip


def test_a_conversion_from_omop_goes_by_its_visits_and_tables(tmp_path):
    records = reduced("meds", shard(tmp_path, FROM_OMOP))
    assert records.stays.select("id", "patient", "age").rows() == [("7", "1", 70)]
    assert {id for _, id in hours_of(records, "diag", "hist", "proc", "vital", "gender")} == {
        "diag:snomed:84114007", "hist:snomed:160903007", "proc:snomed:80146002", "vital:local:pulse:<60",
        "gender:local:M",
    }  # fmt: skip


def test_a_stream_without_visits_asks_for_a_window(tmp_path):
    lines = [line for line in PAIRED.splitlines() if "ADMISSION" not in line and "DISCHARGE" not in line]
    shard(tmp_path, "\n".join(lines))
    with pytest.raises(InputError, match="Add --window DAYS"):
        reduced("meds", tmp_path)
    records = reduced("meds", tmp_path, window=30)
    # 2020-01-01 is day 18,262, and 2020-06-01 day 18,414.
    assert list(records.stays["id"]) == ["1@608", "1@613"]
    assert {stay for stay, _ in priorities_of(records)} == {"1@608"}


def test_splits_come_from_the_list_or_else_the_folder_unless_overruled(hm, tmp_path, cli):
    for subject, folder in enumerate(["train", "tuning", "held_out", "train"], 1):
        shard(tmp_path, PAIRED.replace("\n1,", f"\n{subject},"), f"data/{folder}/{subject}.parquet")
    shard(tmp_path, "subject_id,split\n4,held_out\n", "metadata/subject_splits.parquet")
    assert cli(hm, "load", "meds", tmp_path, "--kind", "HR=vital").exit_code == 0
    hm.load("meds", tmp_path, split="test", dataset="other", prefix="x")
    assert dict(hm.query("MATCH (p:Patient) RETURN p.id, p.split").values) == {
        "1": "train", "2": "validation", "3": "test", "4": "test",
    } | {f"x{subject}": "test" for subject in range(1, 5)}  # fmt: skip


def test_a_folder_that_is_called_test_by_chance_is_no_split(tmp_path):
    records = reduced("meds", shard(tmp_path, PAIRED, "test/0.parquet") / "test")
    assert set(records.stays["given_split"]) == {None}


def test_bad_shards_and_options_are_named(tmp_path):
    shard(tmp_path, PAIRED.replace("subject_id", "who"))
    with pytest.raises(InputError, match=r"0\.parquet has no column 'subject_id'"):
        reduced("meds", tmp_path)
    with pytest.raises(InputError, match="Unknown kind 'labs'"):
        reduced("meds", tmp_path, kinds={"HR": "labs"})
    with pytest.raises(InputError, match="--window 0 "):
        reduced("meds", tmp_path, window=0)
    (tmp_path / "data" / "0.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(InputError, match=r"0\.parquet is damaged"):
        reduced("meds", tmp_path)
