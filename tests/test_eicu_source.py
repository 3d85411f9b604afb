from exports import hours_of, priorities_of, reasons_of, write_tables
from helpers import reduced

TABLES = {
    "patient": """\
patientUnitStayID,patientHealthSystemStayID,uniquePID,hospitalAdmitOffset,age,gender,ethnicity,hospitalDischargeYear
1,10,002-1,-60,> 89,Female,Asian,2015
2,10,002-1,-600,> 89,Female,Asian,2015
3,11,002-1,0,89,Female,Asian,2014
4,20,002-2,0,40,Male,Asian,2014
5,21,002-2,0,40,Male,Asian,2014
""",
    "diagnosis": """patientunitstayid,diagnosisoffset,icd9code,diagnosispriority
1,0,"038.9, 518.81, R65.20, J96.0",Major
2,0,"038.9, A41.9",Primary
3,0,E11.9,Other
4,0,"E980.2, T42.4",Other
5,0,,Other
9,0,486,Other
""",
    "admissionDx": "patientunitstayid,admitdxname\n1,Sepsis\n",
    "LAB": """patientunitstayid,labresultoffset,labresultrevisedoffset,labname,labresult
1,-30,60,lactate,4.1
2,0,0,sodium,140
""",
    "medication": """patientunitstayid,drugstartoffset,drugname,drughiclseqno,drugordercancelled
3,60,,1866,No
3,120,Tylenol,1866,No
3,0,ASPIRIN,,No
3,0,Heparin,2810,Yes
""",
    "pasthistory": """patientunitstayid,pasthistoryoffset,pasthistorypath,pasthistoryvalue
3,30,notes/Past History/Organ Systems/Cardiovascular/CHF,CHF
3,30,notes/Past History/Past History Obtain Options/Performed,Performed
""",
}


def test_unit_stays_join_into_hospital_stays(tmp_path):
    (tmp_path / "ranges.csv").write_text("code,low,high\nLactate,,2\n")
    records = reduced("eicu", write_tables(tmp_path, TABLES), ranges=tmp_path / "ranges.csv")
    assert records.stays.select("id", "age", "position").rows() == [
        ("10", 90, 2), ("11", 89, 1), ("20", 40, None), ("21", 40, None),
    ]  # fmt: skip
    assert priorities_of(records) == {
        ("10", "diag:icd9cm:038.9"): 1,
        ("10", "diag:icd9cm:518.81"): 2,
        ("11", "diag:icd10cm:E11.9"): 3,
        ("20", "diag:icd9cm:E980.2"): 3,
    }
    assert hours_of(records, "lab", "pres", "hist", "symp") == {
        ("10", "lab:local:lactate:high"): 2,
        ("10", "lab:local:sodium:measured"): 10,
        ("11", "pres:hicl:1866"): 1,
        ("11", "pres:local:aspirin"): 0,
        ("11", "hist:local:chf"): 0.5,
    }
    assert reasons_of(records) == {
        "no code": 1, "its unit stay is not in patient": 1, "cancelled": 1, "a form's option": 1,
    }  # fmt: skip


def test_stays_of_unknown_order_are_not_linked(hm, tmp_path):
    hm.load("eicu", write_tables(tmp_path, TABLES))
    assert hm.query("MATCH (a)-[:NEXT]->(b) RETURN a.id, b.id").values.tolist() == [["11", "10"]]
