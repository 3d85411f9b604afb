import csv
import gzip

import pytest

from helpers import counts, links_of, reduced, stay_of
from heteromed import InputError

TABLES = {
    "PATIENTS": """"SUBJECT_ID","GENDER","DOB"
1,"F",1850-06-01 00:00:00
2,"M",2085-06-02 00:00:00
""",
    "ADMISSIONS": """SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME,EDREGTIME,ADMISSION_TYPE,ETHNICITY,DIAGNOSIS,HOSPITAL_EXPIRE_FLAG
1,10,2150-06-01 12:00:00,2150-06-05 12:00:00,2150-05-31 02:00:00,EMERGENCY,WHITE,SEPSIS,0
1,11,2150-06-05 20:00:00,2150-06-09 12:00:00,,URGENT,WHITE,SEPSIS,1
2,20,2150-06-01 12:00:00,2150-06-01 01:00:00,,EMERGENCY,ASIAN,ORGAN DONOR,1
""",
    "LABEVENTS": """SUBJECT_ID,HADM_ID,ITEMID,CHARTTIME,VALUE,VALUENUM,FLAG
1,10,1,2150-06-01 18:00:00,3,3,abnormal
1,10,1,2150-06-01 13:00:00,">2",,abnormal
1,10,1,2150-06-01 14:00:00,1,1,delta
1,,2,2150-05-31 03:00:00,NEG,,
1,,3,2150-06-05 11:00:00,5,5,
1,,3,2150-06-05 13:00:00,6,6,
1,,4,2150-01-01 00:00:00,7,7,
1,,4,2151-01-01 00:00:00,7,7,
3,,4,2150-06-01 12:00:00,7,7,
2,99,4,2150-06-01 12:00:00,7,7,
""",
    "D_LABITEMS": "ITEMID,LABEL,FLUID\n1,Glucose,Blood\n2,Glucose,Urine\n",
    "MICROBIOLOGYEVENTS": """SUBJECT_ID,HADM_ID,CHARTDATE,CHARTTIME,SPEC_ITEMID,SPEC_TYPE_DESC,ORG_ITEMID,ORG_NAME,INTERPRETATION
2,20,2150-06-01 00:00:00,2150-06-01 13:00:00,7,BLOOD,8,"STAPH, X",S
2,20,2150-06-01 00:00:00,2150-06-01 13:00:00,7,BLOOD,8,"STAPH, X",S
2,20,2150-06-01 00:00:00,2150-06-01 13:00:00,7,BLOOD,8,"STAPH, X",R
2,20,2150-06-01 00:00:00,,9,URINE,,,
""",
    "PRESCRIPTIONS": """SUBJECT_ID,HADM_ID,STARTDATE,DRUG_TYPE,DRUG
2,20,2150-06-02 00:00:00,MAIN,"Heparin  Sodium "
2,20,2150-06-03 00:00:00,MAIN,HEPARIN SODIUM
2,20,2150-06-02 00:00:00,BASE,D5W
""",
    "DIAGNOSES_ICD": "HADM_ID,SEQ_NUM,ICD9_CODE\n10,1,042\n10,2,0042\n10,3,2765\n10,4,27651\n11,,\n",
    "PROCEDURES_ICD": "HADM_ID,SEQ_NUM,ICD9_CODE\n10,1,0744\n10,2,3605\n",
}


@pytest.fixture
def release(tmp_path):
    for name, text in TABLES.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return tmp_path


def test_every_trap(release):
    records = reduced("mimic3", release)
    links = {
        key: value for key, value in links_of(records).items() if not key[1].startswith(("gender", "eth"))
    }
    assert links == {
        ("10", "age:local:65+"): (0, None, None),
        ("11", "age:local:65+"): (0, None, None),
        ("20", "age:local:30-64"): (0, None, None),
        ("10", "lab:local:1:abnormal"): (1, 3, None),
        ("10", "lab:local:1:normal"): (2, 1, None),
        ("10", "lab:local:2:normal"): (-33, None, None),
        ("10", "lab:local:3:normal"): (95, 5, None),
        ("11", "lab:local:3:normal"): (-7, 6, None),
        ("20", "micro:local:8"): (1, None, None),
        ("20", "micro:local:7:S"): (1, None, None),
        ("20", "micro:local:7:R"): (1, None, None),
        ("20", "micro:local:9:no growth"): (11.9833, None, None),
        ("20", "pres:local:heparin sodium"): (12, None, None),
        ("10", "diag:icd9cm:042"): (None, None, 1),
        ("10", "diag:icd9cm:004.2"): (None, None, 2),
        ("10", "diag:icd9cm:276.5"): (None, None, 3),
        ("10", "diag:icd9cm:276.51"): (None, None, 4),
        ("10", "proc:icd9cm:07.44"): (None, None, 1),
        ("10", "proc:icd9cm:36.05"): (None, None, 2),
    }
    assert records.left_out == {
        ("LABEVENTS.csv", "lab", "no admission, and not in or just before one"): 3,
        ("LABEVENTS.csv", "lab", "its admission is not in ADMISSIONS"): 1,
        ("PRESCRIPTIONS.csv", "pres", "a carrier fluid (BASE), not a drug"): 1,
        ("DIAGNOSES_ICD.csv", "diag", "no code"): 1,
    }
    assert [stay_of(records, id)["age"] for id in ("10", "20")] == [90, 64]
    assert stay_of(records, "20")["end"] is None
    assert {"Glucose: abnormal", "Glucose (urine): normal"} <= set(records.concepts["name"])
    assert "DIAGNOSIS" in records.unused_columns[str(release / "ADMISSIONS.csv")]


def test_lower_case_gzipped_and_resaved_tables_are_the_same_release(release, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    for name, text in TABLES.items():
        header, rows = text.split("\n", 1)
        resaved = f"{header.lower()}\n{rows}".replace("\n1,10,1,", "\n1,10.0,1,")
        (other / f"{name.lower()}.csv.gz").write_bytes(gzip.compress(resaved.encode()))
    assert links_of(reduced("mimic3", other)) == links_of(reduced("mimic3", release))


def test_a_missing_table_is_refused_unless_it_is_waived(release):
    (release / "LABEVENTS.csv").unlink()
    with pytest.raises(InputError, match=r"has no LABEVENTS\.csv.*--without LABEVENTS"):
        reduced("mimic3", release)
    assert "lab" not in reduced("mimic3", release, without=["labevents"]).kinds


def test_the_open_demo_loads_whole_and_trains_under_both_presets(hm, real_data):
    folder = real_data("mimic-iii-demo")
    loaded = hm.load("mimic3", folder)
    assert (counts(loaded, "loaded")["patients"], counts(loaded, "loaded")["stays"]) == (100, 129)
    with gzip.open(folder / "DIAGNOSES_ICD.csv.gz", "rt") as file:
        coded = {(row["hadm_id"], row["icd9_code"]) for row in csv.DictReader(file)}
    stored = hm.query("MATCH (s:Stay)-[:HAS_DIAGNOSIS]->(d) RETURN s.id, replace(d.code, '.', '')")
    assert set(map(tuple, stored.values)) == coded
    for preset in ("paper", "default"):
        hm.train(preset=preset)
        assert len(hm.rank("142345")) == 10
    assert list(hm.evaluate()["model"])[:3] == ["paper-1", "default-2", "popularity"]
