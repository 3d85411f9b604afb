import io

import polars as pl
import pytest

from exports import hours_of, priorities_of, reasons_of, write_tables
from helpers import links_of, reduced
from heteromed import InputError

# Beyond what a float can hold, as in exports that hash their ids.
BIG = "9007199254740993"
TABLES = {
    "person": f"""person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth,race_concept_id
{BIG},8532,1955,6,2,8516
2,8507,2010,,,8527
""",
    "visit_occurrence": f"""\
visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_start_datetime,visit_end_date
10,{BIG},9201,2020-06-01,2020-06-01 08:00:00,2020-06-04
11,{BIG},9202,2021-01-01,,2021-01-01
20,2,9203,2020-06-01,,2020-06-01
""",
    "concept": """concept_id,concept_name,vocabulary_id,concept_class_id,concept_code
0,No matching concept,None,Undefined,No matching concept
1,Heart failure,SNOMED,Clinical Finding,84114007
2,Acute systolic heart failure,ICD10CM,5-char billing code,I50.21
3,Full-time employment,SNOMED,Clinical Finding,160903007
4,Creatinine,LOINC,Lab Test,2160-0
5,Otitis media,SNOMED,Clinical Finding,65363002
6,furosemide,RxNorm,Ingredient,4603
7,Elevated PSA,ICD10CM,5-char billing code,R97.20
8,History of appendectomy,SNOMED,Context-dependent,428251008
9,Hemodialysis,ICD9Proc,4-dig billing code,39.95
""",
    "condition_occurrence": f"""person_id,visit_occurrence_id,condition_concept_id,condition_start_date,\
condition_status_concept_id,condition_source_value,condition_source_concept_id
{BIG},10,1,2020-05-20,32902,I5021,2
{BIG},10,3,2020-06-01,,160903007,3
{BIG},,0,2020-06-04,,E11.9,0
{BIG},0,1,2019-01-01,,,0
2,20,5,2020-06-01,,D001,0
2,20,0,2020-06-01,,EARACHE-L,0
""",
    "measurement": f"""person_id,visit_occurrence_id,measurement_concept_id,measurement_date,measurement_datetime,\
operator_concept_id,value_as_number,value_as_concept_id,range_low,range_high,measurement_source_value,\
measurement_source_concept_id
{BIG},10,4,2020-06-01,2020-06-01 10:00:00,,2.5,0,0.6,1.2,,
{BIG},11,4,2021-01-01,2021-01-01 00:00:00,,1.0,0,0,0,,
2,20,4,2020-06-01,,4171756,1.0,0,0.6,1.2,,
2,20,0,2020-06-01,,,,9191,,,STREP,
2,20,3027018,2020-06-01,,,130,,,,,
{BIG},10,99,2020-06-01,,,,,,,R97.20,7
{BIG},10,99,2020-06-01,,,,,,,R73.03,0
""",
    "observation": f"""person_id,visit_occurrence_id,observation_concept_id,observation_date
{BIG},10,8,2020-06-01
{BIG},10,1,2020-06-01
""",
    "drug_exposure": f"person_id,drug_concept_id,drug_exposure_start_date\n{BIG},6,2020-06-02\n",
    "procedure_occurrence": f"""person_id,procedure_concept_id,procedure_date,procedure_source_concept_id
{BIG},77,2020-06-02,9
""",
    "note": "note_id,person_id,visit_occurrence_id,note_text\n1,2,20,Chief complaint: fever\n",
}


def test_every_table(tmp_path):
    records = reduced("omop", write_tables(tmp_path, TABLES))
    assert records.stays.select("id", "patient", "age", "setting").rows() == [
        ("10", BIG, 64, "inpatient"), ("11", BIG, 65, "outpatient"), ("20", "2", 10, "emergency"),
    ]  # fmt: skip
    assert priorities_of(records) == {
        ("10", "diag:icd10cm:I50.21"): 1,
        ("10", "diag:icd10cm:E11.9"): None,
        ("20", "diag:snomed:65363002"): None,
        ("20", "diag:local:EARACHE-L"): None,
    }
    assert hours_of(records, "lab", "vital", "hist", "symp", "pres", "proc") == {
        ("10", "hist:snomed:160903007"): None,
        ("11", "hist:snomed:428251008"): 0,
        ("10", "lab:loinc:2160-0:high"): 2,
        ("11", "lab:loinc:2160-0:measured"): None,
        ("20", "lab:loinc:2160-0:measured"): None,
        ("20", "lab:local:STREP:positive"): None,
        ("20", "vital:local:pulse:121-150"): None,
        ("20", "symp:local:fever"): 0,
        ("10", "pres:rxnorm:4603"): None,
        ("10", "proc:icd9cm:39.95"): None,
    }
    assert reasons_of(records) == {
        "no stay, and not within one": 1,
        "made from a diagnosis code, so not an input": 2,
        "history for later stays only": 1,
        "not a history, symptom or circumstance": 1,
    }


def test_typed_parquet_parts_in_upper_case_are_the_same_export(tmp_path):
    for table, text in TABLES.items():
        rows = pl.read_csv(io.StringIO(text), try_parse_dates=True).rename(str.upper)
        (folder := tmp_path / "parquet" / table.upper()).mkdir(parents=True)
        for number, part in enumerate([rows[:1], rows[1:]]):
            part.write_parquet(folder / f"part-{number}.snappy.parquet")
    expected = links_of(reduced("omop", write_tables(tmp_path / "csv", TABLES)))
    assert links_of(reduced("omop", tmp_path / "parquet")) == expected


def zoned_export(folder, zone, suffix):
    """As a database gives it whose times have a zone. The inpatient visit starts late in the evening."""
    folder.mkdir()
    for table, text in TABLES.items():
        rows = pl.read_csv(io.StringIO(text.replace("08:00", "21:00")), try_parse_dates=True)
        rows = rows.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(zone))
        if suffix == "csv":
            rows.write_csv(folder / f"{table}.csv", datetime_format="%F %T%:::z" if zone else None)
        else:
            rows.write_parquet(folder / f"{table}.parquet")
    return folder


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Europe/Berlin"])
def test_times_with_a_zone_agree_with_the_dates_beside_them(tmp_path, zone, suffix):
    zoned, plain = (
        reduced("omop", zoned_export(tmp_path / str(bool(it)), it, suffix)) for it in (zone, None)
    )
    assert hours_of(zoned, "lab")["11", "lab:loinc:2160-0:measured"] is None
    assert (links_of(zoned), zoned.stays.rows()) == (links_of(plain), plain.stays.rows())


def test_the_vocabulary_may_come_as_athena_gives_it(tmp_path):
    expected = links_of(reduced("omop", write_tables(tmp_path / "cdm", TABLES)))
    (tmp_path / "cdm" / "concept.csv").unlink()
    header, rows = TABLES["concept"].replace(",", "\t").split("\n", 1)
    quotes = '50\t5" needle\tSNOMED\tDevice\t1\n51\t"Golden" staph\tSNOMED\tOrganism\t2\n52\t"Open\tRead\tRead\t3\n'
    write_tables(tmp_path / "athena", {"CONCEPT": f"{header}\n{quotes}{rows}", "CONCEPT_CLASS": "x\n"})
    assert links_of(reduced("omop", tmp_path / "cdm", tmp_path / "athena")) == expected


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_an_export_from_r_with_quotes_and_na_is_the_same(tmp_path, separator):
    options = {"separator": separator, "quote_style": "non_numeric", "null_value": "NA"}
    resaved = {name: pl.read_csv(io.StringIO(text)).write_csv(**options) for name, text in TABLES.items()}
    expected = links_of(reduced("omop", write_tables(tmp_path / "plain", TABLES)))
    assert links_of(reduced("omop", write_tables(tmp_path / "r", resaved))) == expected


def test_three_tables_are_enough_and_a_social_finding_is_still_no_diagnosis(tmp_path):
    needed = {name: TABLES[name] for name in ("person", "visit_occurrence", "condition_occurrence")}
    records = reduced("omop", write_tables(tmp_path, needed))
    assert set(hours_of(records, "hist")) == {("10", "hist:omop:3")}
    assert {id for _, id in priorities_of(records)} == {
        "diag:omop:1", "diag:icd10cm:E11.9", "diag:omop:5", "diag:local:EARACHE-L",
    }  # fmt: skip
    assert any("no concept table" in note for note in records.notes)


def test_a_missing_column_is_named(tmp_path):
    write_tables(tmp_path, TABLES | {"drug_exposure": "person_id,drug_concept_id\n2,6\n"})
    with pytest.raises(InputError, match=r"drug_exposure\.csv has no column 'drug_exposure_start_date'"):
        reduced("omop", tmp_path)
