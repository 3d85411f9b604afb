import pytest

from exports import hours_of, priorities_of, reasons_of, write_tables
from helpers import reduced, stay_of
from heteromed import InputError

HOSPITAL = {
    "patients": "subject_id,gender,anchor_age,anchor_year\n1,F,62,2150\n2,M,91,2150\n",
    "admissions": """subject_id,hadm_id,admittime,dischtime,race,edregtime
1,10,2153-06-01 12:00:00,2153-06-05 12:00:00,WHITE,2153-06-01 08:00:00
2,20,2150-06-01 12:00:00,2150-06-02 12:00:00,ASIAN,
""",
    "diagnoses_icd": "hadm_id,seq_num,icd_code,icd_version\n10,1,E8881,10\n20,1,E8881,9\n20,2,0389,9\n",
    "procedures_icd": "hadm_id,seq_num,icd_code,icd_version\n10,1,02HV33Z,10\n20,1,0040,9\n",
    "labevents": """subject_id,hadm_id,itemid,charttime,storetime,valuenum,ref_range_lower,ref_range_upper,flag
1,10,1,2153-06-01 13:00:00,2153-06-01 15:00:00,9,1,5,abnormal
1,10,2,2153-06-01 13:00:00,,3,1,5,
1,10,3,2153-06-01 13:00:00,,3,,,
1,10,4,2153-06-01 13:00:00,,9,1,5,
1,,5,2153-06-01 09:00:00,,,1,5,
1,,6,2154-01-01 11:00:00,,3,1,5,
1,,7,2155-01-01 11:00:00,,3,1,5,
""",
    "microbiologyevents": """\
subject_id,hadm_id,chartdate,charttime,storetime,spec_itemid,spec_type_desc,org_itemid,org_name,interpretation
2,20,2150-06-01,2150-06-01 13:00:00,2150-06-03 12:00:00,7,BLOOD,8,E. COLI,R
2,20,2150-06-01,,,9,SWAB,90856,NEGATIVE,
2,20,2150-06-01,,,6,URINE,90760,CANCELLED,
""",
}
ED = {
    "edstays": """subject_id,hadm_id,stay_id,intime,outtime,gender,race
1,10,30,2153-06-01 08:00:00,2153-06-01 12:30:00,F,WHITE
1,,31,2154-01-01 10:00:00,2154-01-01 14:00:00,F,WHITE
""",
    "triage": """stay_id,temperature,heartrate,pain,chiefcomplaint
30,101.2,,unable,"SOB, Chest pain"
31,37.0,1300,8,Pneumonia
""",
    "diagnosis": "stay_id,seq_num,icd_code,icd_version\n30,1,R079,10\n31,1,J189,10\n",
}
NOTE = {
    "discharge": """note_id,subject_id,hadm_id,note_type,text
n1,1,10.0,DS,"Chief Complaint:
fever

Discharge Diagnosis:
syncope"
"""
}


@pytest.fixture
def modules(tmp_path):
    tables = {"hosp": HOSPITAL, "ed": ED, "note": NOTE}
    return [write_tables(tmp_path / f"{name}-2.2", it, name + "/{}.csv") for name, it in tables.items()]


def test_the_three_modules_join(modules):
    records = reduced("mimic4", *modules)
    assert records.stays.select("id", "age", "setting").rows() == [
        ("10", 65, "inpatient"), ("20", 90, "inpatient"), ("31", 66, "emergency"),
    ]  # fmt: skip
    assert priorities_of(records) == {
        ("10", "diag:icd10cm:E88.81"): 1,
        ("20", "diag:icd9cm:E888.1"): 1,
        ("20", "diag:icd9cm:038.9"): 2,
        ("31", "diag:icd10cm:J18.9"): 1,
    }
    assert hours_of(records, "lab", "micro", "vital", "symp", "proc") == {
        ("10", "lab:local:1:abnormal"): 3,
        ("10", "lab:local:2:normal"): 1,
        ("10", "lab:local:3:measured"): 1,
        ("10", "lab:local:4:abnormal"): 1,
        ("10", "lab:local:5:measured"): -3,
        ("31", "lab:local:6:normal"): 1,
        ("20", "micro:local:8"): 48,
        ("20", "micro:local:7:R"): 48,
        ("20", "micro:local:9:no growth"): None,
        ("10", "vital:local:temp_f:100.4-101.9"): -4,
        ("31", "vital:local:temp_f:96.8-99.4"): 0,
        ("31", "vital:local:pain:7-10"): 0,
        ("10", "symp:local:shortness of breath"): 0,
        ("10", "symp:local:chest pain"): 0,
        ("10", "symp:local:fever"): 0,
        ("10", "proc:icd10pcs:02HV33Z"): None,
        ("20", "proc:icd9cm:00.40"): None,
    }
    assert reasons_of(records) == {
        "admitted, so the hospital's diagnoses stand": 1,
        "no admission, and not in or just before one": 1,
        "cancelled": 1,
        "no possible value": 1,
        "the complaint names no symptom of the lexicon": 1,
    }


def test_the_emergency_module_alone_is_its_own_data_set(modules):
    records = reduced("mimic4", modules[1])
    assert (records.dataset, list(records.stays["id"])) == ("mimic4-ed", ["30", "31"])
    assert set(priorities_of(records)) == {("30", "diag:icd10cm:R07.9"), ("31", "diag:icd10cm:J18.9")}


def test_the_note_modules_folder_loads_later_as_notes(modules):
    (modules[2] / "LICENSE.txt").write_text("No warranty against headache.")
    assert hours_of(reduced("notes", modules[2]), "symp") == {("10", "symp:local:fever"): 0}


def test_an_early_release_without_labs_loads_and_says_what_it_lacks(tmp_path):
    core = {
        "patients": HOSPITAL["patients"],
        "admissions": HOSPITAL["admissions"].replace("race", "ethnicity"),
    }
    write_tables(tmp_path / "core", core)
    with pytest.raises(InputError, match=r"has no diagnoses_icd\.csv.*--without diagnoses_icd"):
        reduced("mimic4", tmp_path)
    records = reduced("mimic4", tmp_path, without="diagnoses_icd")
    assert ("20", "eth:local:asian") in hours_of(records, "eth")
    assert stay_of(records, "20")["patient"] == "2"
    assert "The folder has no labevents table, so nothing was loaded from it." in records.notes


def test_a_bad_cell_is_named(modules):
    write_tables(
        modules[0] / "hosp", {"labevents": HOSPITAL["labevents"].replace("1,10,3,2153-06", "1,10,3,2153-16")}
    )
    with pytest.raises(InputError, match=r"labevents\.csv, row 4, column 'charttime': '2153-16-01"):
        reduced("mimic4", *modules)
