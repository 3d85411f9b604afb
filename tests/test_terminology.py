import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import load_rows
from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import canonical_code, canonical_system


@pytest.mark.parametrize(
    ("kind", "system", "given_code", "code"),
    [
        ("diag", "icd9cm", "0389", "038.9"),
        ("diag", "icd9cm", "38.9", "038.9"),
        ("diag", "icd9cm", "389", "389"),
        ("diag", "icd9cm", "042", "042"),
        ("diag", "icd9cm", "0042", "004.2"),
        ("diag", "icd9cm", "e8881", "E888.1"),
        ("diag", "icd10cm", "E8881", "E88.81"),
        ("diag", "icd9cm", "v5861", "V58.61"),
        ("diag", "icd9cm", "428,0", "428.0"),
        ("diag", "icd10cm", "i50 9", "I50.9"),
        ("diag", "icd10cm", "J06-", "J06"),
        ("diag", "icd10cm", "no code", "no code"),
        ("proc", "icd9cm", "0744", "07.44"),
        ("proc", "icd9cm", "744", "74.4"),
        ("proc", "icd10pcs", "0dtj4zz", "0DTJ4ZZ"),
        ("lab", "local", "i509", "i509"),
    ],
)
def test_codes_get_one_spelling(kind, system, given_code, code):
    assert canonical_code(kind, system, given_code) == code


def test_systems_get_one_spelling():
    assert [canonical_system("diag", name) for name in ("ICD-9-CM", "icd 10", None, "SNOMED")] == [
        "icd9cm", "icd10cm", "local", "snomed",
    ]  # fmt: skip


def test_every_official_code_is_found_from_its_undotted_lower_case_form():
    codes = icd.entries().filter(~pl.col("code").str.contains("-")).select("system", "procedure", "code")
    for system, procedure, code in codes.iter_rows():
        assert canonical_code("proc" if procedure else "diag", system, code.replace(".", "").lower()) == code


@given(
    st.sampled_from(["diag", "proc"]),
    st.sampled_from(["icd9cm", "icd10cm"]),
    st.text("0189EVia.,- ", max_size=7),
)
def test_spelling_a_code_twice_changes_nothing(kind, system, text):
    once = canonical_code(kind, system, text)
    assert canonical_code(kind, system, once) == once


def test_diagnoses_get_names_and_a_tree_and_unknown_ones_are_kept(hm, tmp_path):
    codes = [
        ("icd10cm", "i110"),
        ("icd10cm", "I50"),
        ("icd10cm", "I50.7777"),
        ("icd10cm", "XYZ"),
        ("icd9cm", "0389"),
    ]
    loaded = load_rows(
        hm, tmp_path, [["1", "diag", *code] for code in codes], ["stay", "kind", "system", "code"]
    )
    found = hm.query("MATCH (d:Diagnosis) RETURN d.code, d.name, [(d)-[:IS_A*]->(c:Category) | c.code]")
    assert {code: (name, set(above)) for code, name, above in found.values} == {
        "I11.0": ("Hypertensive heart disease with heart failure", {"I11", "I10-I1A", "I00-I99"}),
        "I50": ("Heart failure", {"I50", "I30-I5A", "I00-I99"}),
        "I50.7777": ("I50.7777", {"I50", "I30-I5A", "I00-I99"}),
        "XYZ": ("XYZ", set()),
        "038.9": ("Unspecified septicemia", {"038", "030-041", "001-139"}),
    }
    assert "were kept: 2, such as I50.7777, XYZ" in loaded.notes[0]
