from exports import hours_of, priorities_of, write_tables
from helpers import links_of, reduced

TABLES = {
    "patients": "Id,BIRTHDATE,GENDER,RACE,ETHNICITY\np,1950-06-01,F,white,hispanic\n",
    "encounters": """Id,START,STOP,PATIENT,ENCOUNTERCLASS,REASONCODE,REASONDESCRIPTION
a,2020-01-01T10:00:00Z,2020-01-01T11:00:00Z,p,wellness,72892002,Normal pregnancy
b,2020-02-01T10:00:00Z,2020-02-01T11:00:00Z,p,emergency,59621000,Hypertension
c,2020-03-01T10:00:00Z,2020-03-01T11:00:00Z,p,inpatient,,
""",
    "conditions": """START,STOP,PATIENT,ENCOUNTER,SYSTEM,CODE,DESCRIPTION
2020-01-01,2020-01-20,p,a,http://snomed.info/sct,72892002,Normal pregnancy (finding)
2020-01-01,2020-02-15,p,a,http://snomed.info/sct,160903007,Full-time employment (finding)
2020-01-01,,p,a,http://snomed.info/sct,59621000,Hypertension
2020-02-01,2020-02-02,p,b,http://snomed.info/sct,49727002,Cough (finding)
2020-02-01,,p,b,http://snomed.info/sct,428251008,History of appendectomy
""",
    "observations": """DATE,PATIENT,ENCOUNTER,CATEGORY,CODE,DESCRIPTION,VALUE
2020-01-01T10:30:00Z,p,a,laboratory,2339-0,Glucose,99.5
2020-01-01T10:00:00Z,p,a,vital-signs,8480-6,Systolic,165
2020-01-01T10:00:00Z,p,a,survey,56799-0,Address,1 Main Street
""",
}


def test_conditions_become_targets_symptoms_and_history(tmp_path):
    records = reduced("synthea", write_tables(tmp_path, TABLES))
    assert list(records.stays["setting"]) == ["outpatient", "emergency", "inpatient"]
    assert priorities_of(records) == {
        ("a", "diag:snomed:72892002"): 1,
        ("a", "diag:snomed:59621000"): None,
        ("b", "diag:snomed:59621000"): 1,
    }
    assert hours_of(records, "hist", "symp", "lab", "vital") == {
        ("a", "hist:snomed:160903007"): None,
        ("a", "lab:loinc:2339-0:measured"): 0.5,
        ("a", "vital:local:systolic:160-179"): 0,
        ("b", "hist:snomed:160903007"): 0,
        ("b", "hist:snomed:59621000"): 0,
        ("b", "symp:snomed:49727002"): None,
        ("c", "hist:snomed:59621000"): 0,
        ("c", "hist:snomed:428251008"): 0,
    }


def test_a_stays_findings_are_the_same_before_it_is_coded(tmp_path):
    uncoded = TABLES | {"encounters": TABLES["encounters"].replace("59621000,Hypertension", ",")}
    before = links_of(reduced("synthea", write_tables(tmp_path / "before", uncoded)))
    after = links_of(reduced("synthea", write_tables(tmp_path / "after", TABLES)))
    assert after == before | {("b", "diag:snomed:59621000"): (None, None, 1)}


def test_a_procedure_keeps_the_system_that_its_row_names(tmp_path):
    procedures = """START,PATIENT,ENCOUNTER,SYSTEM,CODE,DESCRIPTION
2020-01-01T11:00:00Z,p,a,SNOMED-CT,430193006,Medication reconciliation
2020-01-01T11:00:00Z,p,a,CDT,D1110,Prophylaxis
2020-01-01T11:00:00Z,p,a,,73761001,Colonoscopy
"""
    records = reduced("synthea", write_tables(tmp_path, TABLES | {"procedures": procedures}))
    expected = {"proc:snomed:430193006", "proc:cdt:D1110", "proc:snomed:73761001"}
    assert {id for _, id in hours_of(records, "proc")} == expected


def test_a_repeated_encounter_does_not_repeat_its_rows(tmp_path):
    twice = TABLES["encounters"] + TABLES["encounters"].split("\n", 1)[1]
    once, again = (
        reduced("synthea", write_tables(tmp_path / name, tables))
        for name, tables in (("once", TABLES), ("twice", TABLES | {"encounters": twice}))
    )
    assert links_of(again) == links_of(once)
    assert again.rows_by_kind["diag"] == once.rows_by_kind["diag"]
