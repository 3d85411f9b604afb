import csv
import gzip
import json

import pytest
from click.testing import CliRunner

from helpers import links_of, reduced, stay_of
from heteromed import InputError
from heteromed.cli import main
from heteromed.simulation import simulate
from heteromed_loaders.suggestion import suggest_mapping

VISITS = """Visit,Person,When,Age,Site,Pulse,hx_copd,hx_chf,Drugs,DX10,DX2,DX1
1,a,2020-01-01 08:00,30,north,101,1.0,0,aspirin; heparin,496,?,38
2,a,2020-03-01 08:00,64.9,North,60,0,1,,,250.83,428
3,b,2020-01-01 08:00,70,south,40,1,1,aspirin,,,428
"""
STAY = 'file = "visits.csv"\nstay = { id = "visit", patient = "person", start = "when", age = "age", site = "site" }\n'


def read(tmp_path, mapping, **files):
    for name, text in {"visits": VISITS, **files}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    (tmp_path / "export.toml").write_text(mapping)
    return reduced("table", mapping=tmp_path / "export.toml")


def test_a_wide_export(tmp_path):
    records = read(
        tmp_path,
        STAY
        + """
        missing = "?"
        where = { site = { not = ["SOUTH"] } }
        hist = [{ columns = "hx_copd..hx_chf", values = { 1 = "{column}" }, hour = -1 }]
        vital = [{ columns = "pulse", bands = ["pulse:low", 60, "", 101, "pulse:high"], hour = 0 }]
        pres = [{ columns = "drugs", separator = ";", system = "own", names = "names.csv" }]
        diag = [{ columns = "DX*", system = "ICD-9" }]
        """,
        names="code,name\naspirin,Acetylsalicylic acid\n",
    )
    assert links_of(records) == {
        ("1", "age:local:30-64"): (0, 30, None),
        ("1", "hist:local:hx_copd"): (-1, None, None),
        ("1", "vital:local:pulse:high"): (0, 101, None),
        ("1", "pres:own:aspirin"): (None, None, None),
        ("1", "pres:own:heparin"): (None, None, None),
        ("1", "diag:icd9cm:038"): (None, None, 1),
        ("1", "diag:icd9cm:496"): (None, None, 3),
        ("2", "age:local:30-64"): (0, 64.9, None),
        ("2", "hist:local:hx_chf"): (-1, None, None),
        ("2", "diag:icd9cm:428"): (None, None, 1),
        ("2", "diag:icd9cm:250.83"): (None, None, 2),
    }
    assert records.dataset == "export"
    assert records.left_out == {("visits.csv", "stay", "excluded by `where`"): 1}
    assert stay_of(records, "2")["age"] == 64.9
    assert "Acetylsalicylic acid" in records.concepts["name"].to_list()


@pytest.mark.parametrize("columns", ['"first"', '["first", "more"]'])
def test_a_lists_order_gives_the_priority(tmp_path, columns):
    mapping = f'file = "visits.csv"\nstay.id = "visit"\ndiag = [{{ columns = {columns}, separator = " " }}]'
    links = links_of(read(tmp_path, mapping, visits="visit,first,more\n1,z  a z b,c\n2,a,\n3,,\n"))
    expected = {("1", "z"): 1, ("1", "a"): 2, ("1", "b"): 4, ("2", "a"): 1}
    expected |= {("1", "c"): 5} if "more" in columns else {}
    assert {(stay, concept[-1]): link[2] for (stay, concept), link in links.items()} == expected


@pytest.mark.parametrize("header", ["DX1,POA1,DX2,POA2", "DX2,POA2,DX1,POA1"])
def test_a_numbered_range_goes_by_number(tmp_path, header):
    cells = {"DX1": "I10", "DX2": "E119", "POA1": "Y", "POA2": "N"}
    visits = f"visit,sex,{header}\n1,NA,{','.join(cells[name] for name in header.split(','))}\n"
    rules = 'gender = { columns = "sex" }\ndiag = { columns = "DX1..DX2", system = "icd10cm" }'
    records = read(tmp_path, f'file = "visits.csv"\nstay = {{ id = "visit" }}\n{rules}', visits=visits)
    assert {key[1]: it[2] for key, it in links_of(records).items()} == {
        "diag:icd10cm:I10": 1,
        "diag:icd10cm:E11.9": 2,
    }


@pytest.mark.parametrize(
    ("cells", "values", "is_remarked"),
    [
        (["1.200,5", "NA", "7"], [1200.5, None, 7], False),
        (["1.2005E+03", "2", ""], [1200.5, 2, None], False),
        (["02139", "10001", ""], ["02139", "10001", None], False),
        (["about 3", "4", "5"], ["about 3", "4", "5"], True),
    ],
)
def test_a_property_is_a_number_if_all_its_cells_are(tmp_path, cells, values, is_remarked):
    visits = "visit;size\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))
    mapping = 'file = "visits.csv"\nstay = { id = "visit", size = "size" }\nhist = { columns = "visit" }'
    records = read(tmp_path, mapping, visits=visits)
    assert records.stays["size"].to_list() == values
    assert any("size was kept as text" in note for note in records.notes) == is_remarked


def test_a_suggested_mapping_loads_a_states_export_as_the_shipped_one_does(tmp_path):
    simulate(tmp_path, 300, form="state")
    printed = CliRunner().invoke(main, ["load", "table", "--suggest", str(tmp_path / "state_ed_0001.csv.gz")])
    (tmp_path / "guess.toml").write_text(printed.stdout)
    guessed, shipped = (
        reduced("table", tmp_path, mapping=it) for it in (tmp_path / "guess.toml", "state-ed")
    )
    assert links_of(guessed) == links_of(shipped)
    assert guessed.stays.equals(shipped.stays.drop("payer"))


def test_a_suggestion_leaves_doubtful_columns_to_the_user(tmp_path):
    (tmp_path / "visits.csv").write_text(
        VISITS.replace("Site", "admitting_dx").replace("north", "428.0").replace("Pulse", "num_procedures")
    )
    mapping = suggest_mapping(tmp_path / "visits.csv")
    assert '#   { columns = "admitting_dx" }' in mapping
    found = {concept for stay, concept in links_of(read(tmp_path, mapping, visits=VISITS)) if stay == "1"}
    assert found == {
        *("age:local:30-64", "hist:local:hx_copd"),
        *("pres:local:aspirin", "pres:local:heparin", "diag:icd9cm:038", "diag:icd9cm:496"),
    }


def test_meps_says_which_stays_continue_an_emergency_visit(tmp_path):
    (tmp_path / "icd9_labels.csv").write_text("code,name\n")
    (visits := tmp_path / "meps.csv").write_text(
        "person_id,visit_id,seq,setting,year,month,diagnoses,from_emergency_visit\n"
        "p,p-1,1,emergency,2002,12,486,\np,p-2,2,inpatient,2002,12,486,p-1\n"
    )
    assert reduced("table", visits, mapping="meps-icd9").stays["continues"].to_list() == ["no", "yes"]


def test_other_files_join_by_stay_or_by_patient(tmp_path):
    records = read(
        tmp_path,
        STAY
        + """
        age = [{ columns = "age", values = { "*" = "" } }]
        [[lab]]
        file = "labs.csv"
        join = { stay = "encounter" }
        where = { flag = "H" }
        columns = "test"
        values = { "*" = "{value}:high" }
        names = "label"
        hour = "taken"
        value = "result"
        [[hist]]
        file = "problems.csv"
        join = { patient = "person" }
        columns = "problem"
        hour = "noted"
        """,
        labs="encounter,test,label,flag,taken,result\n1,k,Potassium,H,2020-01-01 09:30,6\n1,na,,,,\n9,k,,H,,\n",
        problems="person,problem,noted\na,gout,2020-02-29 08:00\n",
    )
    assert links_of(records) == {
        ("1", "lab:local:k:high"): (1.5, 6, None),
        ("2", "hist:local:gout"): (-24, None, None),
    }
    assert records.left_out == {
        ("labs.csv", "lab", "its stay is not in the load"): 1,
        ("labs.csv", "lab", "excluded by `where`"): 1,
        ("problems.csv", "hist", "not known by the end of the patient's stay"): 1,
    }


def test_free_text_gives_only_the_symptoms_that_are_present(tmp_path):
    records = read(
        tmp_path,
        """
        file = "visits.csv"
        where = { site = "north" }
        stay = { id = "visit" }
        symp = [
          { columns = "complaint*", free_text = true, hour = -1 },
          { file = "notes.csv", join = { stay = "of" }, where = { type = "triage" }, columns = "words", free_text = true },
        ]
        """,
        visits="visit,site,complaint1,complaint2\n1,north,Mr Doe: no fever,cough\n2,north,,\n3,south,nausea,\n",
        notes="of,type,words\n2,triage,pneumonia with chest pain\n2,discharge,headache\n",
    )
    assert links_of(records) == {
        ("1", "symp:local:cough"): (-1, None, 1),
        ("2", "symp:local:chest pain"): (None, None, 1),
    }
    assert records.left_out == {
        ("visits.csv", "stay", "excluded by `where`"): 1,
        ("visits.csv", "note", "no text"): 1,
        ("notes.csv", "note", "excluded by `where`"): 1,
    }


CASES = [
    {"id": 1, "text": "a bad cough", "dx": ["J18.9", "I10"], "drugs": ["a; b", None], "ward": {"floor": 2}},
    {"id": 2, "text": "no fever today", "dx": [], "drugs": None, "ward": {"floor": 3}},
]


def read_cases(tmp_path, mapping=None):
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, CASES)))
    (tmp_path / "export.toml").write_text(mapping or suggest_mapping(tmp_path / "cases.jsonl"))
    return reduced("table", tmp_path / "cases.jsonl", mapping=tmp_path / "export.toml")


def test_a_column_of_lists_gives_each_item(tmp_path):
    mapping = 'stay = { id = "id" }\ndiag = [{ columns = "dx", system = "icd10cm" }]\npres = [{ columns = "drugs" }]'
    assert links_of(read_cases(tmp_path, mapping)) == {
        ("1", "diag:icd10cm:J18.9"): (None, None, 1),
        ("1", "diag:icd10cm:I10"): (None, None, 2),
        ("1", "pres:local:a; b"): (None, None, None),
    }


@pytest.mark.parametrize(
    "rest", ['}\nhist = [{ columns = "ward" }]', ', place = "dx" }\nhist = [{ columns = "text" }]']
)
def test_other_nested_cells_are_not_taken_for_empty(tmp_path, rest):
    with pytest.raises(
        InputError, match=r"cases\.jsonl, column '(ward|dx)': its cells hold lists or objects"
    ):
        read_cases(tmp_path, 'stay = { id = "id" ' + rest)


def test_the_suggestion_knows_lists_and_free_text(tmp_path):
    assert {concept for _, concept in links_of(read_cases(tmp_path))} == {
        "symp:local:cough", "diag:icd10cm:J18.9", "diag:icd10cm:I10", "pres:local:a", "pres:local:b",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (STAY + 'diag = [{ colums = "DX1" }]', "diag rule 1: unknown key 'colums'. Did you mean 'columns'"),
        (STAY + 'diags = [{ columns = "DX1" }]', "unknown key 'diags'. Did you mean 'diag'"),
        (STAY + 'diag = [{ columns = "ICD*" }]', r"visits.csv has no column 'ICD\*'"),
        (STAY + 'vital = [{ columns = "pulse", bands = ["a", 9, "b", 1, "c"] }]', "rising cuts"),
        (STAY + 'vital = [{ columns = "site", bands = ["a", 9, "b"] }]', "row 2, column 'site': 'north'"),
        (STAY + 'diag = [{ columns = "DX1", names = "absent.csv" }]', "asks for 'absent.csv'"),
        (STAY + 'diag = [{ columns = "DX1" }]\nhist = [{ columns = "dx1" }]', "handed its answer"),
        (
            STAY + 'diag = [{ columns = "DX1", values = { "*" = "{colum}" } }]',
            "may hold {column} and {value}",
        ),
        (STAY + 'hist = [{ columns = "site", free_text = true }]', "Move that hist rule to symp"),
        (
            STAY + 'symp = [{ columns = "site", free_text = true, separator = ";" }]',
            "combined with separator",
        ),
        (
            STAY + 'symp = [{ columns = "site", free_text = true, hour = "when" }]',
            "needs a number as its hour",
        ),
        (STAY + "diag = [", "not valid TOML"),
        ('file = "visits.csv"\nstay = { patient = "person" }', "stay needs an id"),
        ('file = "visits.csv"\nstay = { id = "visit", split = "site" }', "property named 'split'"),
        ('file = "visits.csv"\nstay = { id = "visit" }', "no events to load"),
    ],
)
def test_a_wrong_mapping_is_explained(tmp_path, mapping, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, mapping)


@pytest.mark.parametrize(
    ("mapping", "folder", "stays", "patients", "with_diagnoses"),
    [
        # The figures are those that the data's own descriptions give.
        ("nhamcs", "nhamcs-ed", 90_808, 0, 89_296),
        ("meps-icd9", "meps-visits", 137_773, 71_171, 124_894),
        ("meps-icd10", "meps-visits", 606_928, 52_446, 449_252),
        ("codiesp", "codiesp-en", 379, 0, 379),
        ("nhds", "nhds-2010", 151_551, 0, 151_551),
    ],
)
def test_shipped_mappings(real_data, mapping, folder, stays, patients, with_diagnoses):
    records = reduced("table", real_data(folder), mapping=mapping)
    is_diagnosis = (records.concepts["kind"] == "diag").gather(records.links["concept"])
    assert len(records.stays) == stays
    assert records.stays["patient"].drop_nulls().n_unique() == patients
    assert records.links.filter(is_diagnosis)["stay"].n_unique() == with_diagnoses
    # Some of CodiEsp's cases have only late sections. Their stays and codes still load.
    unread = {("coded.jsonl.gz", "note", "no section known on arrival"): 27}
    assert records.left_out == (unread if mapping == "codiesp" else {})


def test_diabetes_130_gets_its_zeros_back(real_data):
    folder = real_data("diabetes-130")
    with gzip.open(folder / "diabetic_data.csv.gz", "rt") as file:
        septic = {
            row["encounter_id"] for row in csv.DictReader(file) if "38" in (row[f"diag_{n}"] for n in "123")
        }
    records = reduced("table", folder, mapping="diabetes-130")
    assert (len(records.stays), records.stays["patient"].n_unique()) == (101_766, 71_518)
    assert {stay for stay, concept in links_of(records) if concept == "diag:icd9cm:038"} == septic
