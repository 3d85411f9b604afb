"""The public samples, against counts made here with the standard library."""

import csv
import gzip
import json
import re
from collections import Counter
from functools import cache

import pytest

from exports import hours_of, priorities_of, reasons_of
from helpers import counts, reduced

records_of = cache(reduced)
SOCIAL = re.compile("employ|labor force|stress|social|education|school|criminal|abuse|violence|housing", re.I)


def table(path):
    with gzip.open(f"{path}.csv.gz", "rt") as file:
        return list(csv.DictReader(file))


def diagnoses(records):
    return {(stay, id.split(":", 1)[1].replace(".", "")) for stay, id in priorities_of(records)}


def rows_accounted_for(records, *kinds):
    left_out = sum(count for (_, kind, _), count in records.left_out.items() if kind in kinds)
    return left_out + sum(records.rows_by_kind.get(kind, 0) for kind in kinds)


def test_mimic4_and_its_meds_form_agree_with_the_tables(real_data):
    hosp = real_data("mimic-iv-demo") / "hosp"
    stays = {
        (it["hadm_id"], it["subject_id"], it["admittime"], it["dischtime"])
        for it in table(hosp / "admissions")
    }
    coded = {
        (it["hadm_id"], f"icd{it['icd_version']}cm:{it['icd_code']}") for it in table(hosp / "diagnoses_icd")
    }
    assert (len(stays), len(coded)) == (275, 4506)
    forms = records_of("mimic4", hosp.parent), records_of("meds", real_data("mimic-iv-demo-meds"))
    for records in forms:
        found = records.stays.select("id", "patient", "start", "end").rows()
        assert {tuple(map(str, row)) for row in found} == stays
        assert diagnoses(records) == coded
    assert hours_of(forms[0], "age", "gender", "eth") == hours_of(forms[1], "age", "gender", "eth")
    assert Counter(dict(forms[1].stays.select("patient", "given_split").rows()).values()) == {
        "train": 80, "validation": 10, "test": 10,
    }  # fmt: skip


def test_mimic4_labs_are_all_accounted_for_and_keep_their_flags(real_data):
    folder = real_data("mimic-iv-demo")
    records, labs = records_of("mimic4", folder), table(folder / "hosp" / "labevents")
    assert rows_accounted_for(records, "lab") == len(labs) == 107_727
    links = hours_of(records, "lab")
    flagged = {
        (it["hadm_id"], f"lab:local:{it['itemid']}:abnormal") for it in labs if it["hadm_id"] and it["flag"]
    }
    assert flagged <= set(links)
    ranged = {it["itemid"] for it in labs if it["ref_range_lower"] or it["ref_range_upper"]}
    assert {id.split(":")[2] for _, id in links if id.endswith(":normal")} <= ranged


def test_emergency_visits_join_their_admissions(real_data):
    ed = real_data("mimic-iv-ed-demo") / "ed"
    records = records_of("mimic4", real_data("mimic-iv-demo"), ed.parent)
    stay_of = {it["stay_id"]: it["hadm_id"] or it["stay_id"] for it in table(ed / "edstays")}
    assert Counter(records.stays["setting"]) == {"inpatient": 275, "emergency": 50}
    triage = table(ed / "triage")
    fast = {stay_of[it["stay_id"]] for it in triage if 101 <= float(it["heartrate"] or 0) < 121}
    breathless = {stay_of[it["stay_id"]] for it in triage if it["chiefcomplaint"] == "Dyspnea"}
    links = hours_of(records, "vital", "symp")
    assert {stay for stay, id in links if id == "vital:local:pulse:101-120"} == fast
    assert {stay for stay, id in links if id == "symp:local:shortness of breath"} >= breathless != set()
    (fell,) = (it["stay_id"] for it in triage if it["chiefcomplaint"] == "s/p Fall, L Shoulder pain")
    assert (stay_of[fell], "symp:local:shoulder pain") in links


def test_eicu_has_one_stay_for_each_hospital_stay(real_data):
    folder = real_data("eicu-demo")
    records, units = records_of("eicu", folder), table(folder / "patient")
    stay_of = {it["patientunitstayid"]: it["patienthealthsystemstayid"] for it in units}
    assert set(records.stays["id"]) == set(stay_of.values())
    assert (len(records.stays), records.stays["patient"].n_unique()) == (2174, 1841)
    assert records.stays.filter(records.stays["position"].is_null())["patient"].n_unique() == 162
    septic = {
        stay_of[it["patientunitstayid"]] for it in table(folder / "diagnosis") if "038.9" in it["icd9code"]
    }
    assert {stay for stay, code in diagnoses(records) if code == "icd9cm:0389"} == septic
    labs = {
        (stay_of[it["patientunitstayid"]], f"lab:local:{it['labname']}:measured")
        for it in table(folder / "lab")
    }
    assert set(hours_of(records, "lab")) == labs
    assert reasons_of(records)["cancelled"] == 2636


def test_omop_keeps_every_visit_and_condition(real_data):
    folder = real_data("omop-synthea27nj")
    records = records_of("omop", folder)
    assert (len(records.stays), Counter(records.stays["setting"])["inpatient"]) == (1791, 13)
    code_of = {it["concept_id"]: it["concept_code"] for it in table(folder / "CONCEPT")}
    conditions = [it for it in table(folder / "CONDITION_OCCURRENCE") if it["visit_occurrence_id"]]
    conditions = {
        (it["visit_occurrence_id"], f"snomed:{code_of[it['condition_concept_id']]}") for it in conditions
    }
    others = {(stay, id.split(":", 1)[1]) for stay, id in hours_of(records, "hist", "symp")}
    assert diagnoses(records) <= conditions
    # "History of" is an input only from the next visit on.
    assert {code for _, code in conditions - diagnoses(records) - others} <= {code for _, code in others}
    assert rows_accounted_for(records, "lab", "vital") == 10_040
    assert set(hours_of(records, "lab", "vital", "pres", "proc").values()) == {None}


def test_fhir_bulk_takes_disorders_from_conditions_and_reasons(real_data):
    folder = real_data("fhir-bulk-10-patients")

    def lines(type):
        return map(json.loads, gzip.decompress((folder / f"{type}.000.ndjson.gz").read_bytes()).splitlines())

    coded = [(it["encounter"]["reference"].split("/")[1], it["code"]) for it in lines("Condition")]
    coded += [(it["id"], reason) for it in lines("Encounter") for reason in it.get("reasonCode", [])]
    entries = [(stay, f"snomed:{it['coding'][0]['code']}", it["coding"][0]["display"]) for stay, it in coded]
    diseases = {
        (stay, code) for stay, code, name in entries if not re.search("finding|situation|^Suspected", name)
    }
    records = records_of("fhir", folder)
    assert (len(records.stays), records.stays["patient"].n_unique()) == (1215, 13)
    assert diagnoses(records) == diseases
    assert (records.rows_by_kind["pres"], records.rows_by_kind["proc"]) == (1745 + 161, 2056)


def test_fhir_bundles_keep_every_encounter_and_lab(real_data):
    folder = real_data("fhir-synthea-bundles")
    bundles = [json.loads(gzip.decompress(path.read_bytes())) for path in folder.glob("*.json.gz")]
    observations = [it["resource"] for bundle in bundles for it in bundle["entry"]]
    observations = [it for it in observations if it["resourceType"] == "Observation"]
    labs = [it for it in observations if it["category"][0]["coding"][0]["code"] == "laboratory"]
    records = records_of("fhir", folder)
    assert (len(records.stays), records.stays["patient"].n_unique()) == (240, 12)
    assert {(stay, id.split(":")[2]) for stay, id in hours_of(records, "lab")} == {
        (it["encounter"]["reference"][-36:], it["code"]["coding"][0]["code"]) for it in labs
    }


def test_synthea_keeps_every_encounter_and_disorder(real_data):
    folder = real_data("synthea-csv")
    records = records_of("synthea", folder)
    assert set(records.stays["id"]) == {it["Id"] for it in table(folder / "encounters")}
    disorders = [it for it in table(folder / "conditions") if it["DESCRIPTION"].endswith("(disorder)")]
    assert {(it["ENCOUNTER"], f"snomed:{it['CODE']}") for it in disorders} <= diagnoses(records)
    assert rows_accounted_for(records, "lab", "vital") == 990


@pytest.mark.parametrize(
    ("format", "sample"),
    [
        ("meds", "mimic-iv-demo-meds"),
        ("eicu", "eicu-demo"),
        ("omop", "omop-synthea27nj"),
        ("fhir", "fhir-bulk-10-patients"),
        ("fhir", "fhir-synthea-bundles"),
        ("synthea", "synthea-csv"),
    ],
)
def test_no_unflagged_lab_is_normal_and_no_circumstance_a_diagnosis(real_data, format, sample):
    concepts = records_of(format, real_data(sample)).concepts
    assert not concepts.filter(kind="lab")["code"].str.ends_with(":normal").any()
    names = concepts.filter(kind="diag", system="snomed")["name"]
    assert [name for name in names if SOCIAL.search(name)] == []


def test_a_sample_loads_by_command_and_ranks_sensibly(hm, cli, real_data):
    folder = real_data("fhir-bulk-10-patients")
    assert cli(hm, "load", "fhir", folder).exit_code == 0
    assert counts(hm.load("fhir", folder), "change") == {"unchanged": 1215}
    hm.train()
    kidney_disease = "431857002"
    assert kidney_disease in list(hm.rank(findings=[f"hist:snomed:{kidney_disease}"])["code"][:3])
