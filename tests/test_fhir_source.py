import base64
import copy
import gzip
import json
import re
from contextlib import suppress
from itertools import permutations
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exports import hours_of, priorities_of, reasons_of
from helpers import links_of, reduced
from heteromed import InputError
from heteromed_loaders.sources.fhir import resources
from heteromed_loaders.sources.fhir.rows import SCHEMAS, Rows

SNOMED, LOINC, ICD = "http://snomed.info/sct", "http://loinc.org", "http://hl7.org/fhir/sid/icd-10-cm"
LOCAL = "https://hospital.example/CodeSystem/house"


def concept(system, code, display=None):
    return {"coding": [{"system": system, "code": code, **({"display": display} if display else {})}]}


def to(target):
    return {"reference": target}


def resource(type, id, encounter=None, **fields):
    within = {"encounter": to(f"Encounter/{encounter}")} if encounter else {}
    return {"resourceType": type, "id": id, "subject": to("Patient/p"), **within, **fields}


def encounter(id, day, **fields):
    period = {"start": f"{day}T08:00:00-05:00", "end": f"{day}T18:00:00-05:00"}
    return resource("Encounter", id, period=period, **{"class": {"code": "EMER"}}, **fields)


def lab(id, code, encounter="a", category="laboratory", **fields):
    return resource(
        "Observation", id, encounter, code=concept(LOCAL, code), category=[concept(None, category)],
        effectiveDateTime="2020-01-01T14:00:00Z", **fields,
    )  # fmt: skip


ACTIVE = {"clinicalStatus": concept(None, "active")}
RANGE = [{"low": {"value": 1}, "high": {"value": 5}}]
NOTE = base64.b64encode("Chief complaint: headache".encode("utf-16")).decode()
RESOURCES = [
    {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1950"},
    encounter("a", "2020-01-01", reasonCode=[{"text": "fever, rule out sepsis"}]),
    encounter("ward", "2020-01-01", partOf=to("Encounter/a")),
    encounter(
        "b", "2020-03-01", diagnosis=[{"condition": to("Condition/1"), "rank": 2}, {"condition": to("#own"), "rank": 1}],
        contained=[{"resourceType": "Condition", "id": "own", "code": concept(ICD, "J18.9")}],
        reasonReference=[to("Observation/2"), to("Condition/gone")],
    ),
    encounter("c", "2020-05-01", reasonCode=[concept(SNOMED, "44054006", "Diabetes (disorder)")]),
    encounter("never", "2020-06-01", status="cancelled"),
    resource("Condition", "1", code=concept(ICD, "N179"), onsetDateTime="2019-01-01", **ACTIVE),
    resource("Condition", "2", "ward", code={"coding": [{"system": SNOMED, "code": "8"}, {"system": ICD, "code": "I50.9"}]}),
    resource("Condition", "3", "a", code=concept(LOCAL, "JOB"), category=[concept(None, "sdoh")]),
    resource("Condition", "4", "a", code=concept(ICD, "A41.9"), verificationStatus=concept(None, "refuted")),
    resource("Condition", "5", code=concept(SNOMED, "44054006"), onsetDateTime="2020-04-20", **ACTIVE),
    lab("o1", "K", valueQuantity={"value": 3}, referenceRange=RANGE, issued="2020-01-01T16:00:00Z"),
    lab("o2", "NA", valueQuantity={"value": 3}, interpretation=[concept(LOCAL, "!!"), concept(None, "LL")]),
    lab("o3", "CRP", None, valueQuantity={"value": 3}),
    lab("o4", "TROP", valueQuantity={"value": 3, "comparator": ">"}, referenceRange=RANGE),
    lab("o5", "ABO", valueString="A"),
    lab("o5b", "ABO", valueString="Normal"),
    lab("o6", "GCS", category="vital-signs", valueInteger=0, referenceRange=RANGE),
    lab("o7", "CXR", category="imaging", valueString="pneumonia"),
    lab("o8", "BP", component=[{"code": concept(LOINC, "8480-6"), "valueQuantity": {"value": 85}}]),
    lab("o9", "MG", status="entered-in-error"),
    {"resourceType": "Medication", "id": "m", "code": concept("urn:oid:2.16.840.1.113883.6.88", "4603")},
    resource("MedicationAdministration", "d", context=to("Encounter/b"), medicationReference=to("Medication/m")),
    resource("Procedure", "x", "b", code={"text": "Dialysis"}, performedPeriod={"start": "2020-03-01T15:00:00Z"}),
    resource(
        "DocumentReference", "n", context={"encounter": [to("Encounter/ward")]},
        content=[{"attachment": {"contentType": "text/plain; charset=UTF-16", "data": NOTE}}],
    ),
]  # fmt: skip


def ndjson(items):
    return "".join(json.dumps(it) + "\n" for it in items)


def read(folder, text, name="export.ndjson"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return reduced("fhir", folder / name)


def test_every_resource(tmp_path):
    records = read(tmp_path, ndjson(RESOURCES))
    assert records.stays.select("id", "age", "setting").rows() == [(id, 70, "emergency") for id in "abc"]
    assert priorities_of(records) == {
        ("a", "diag:icd10cm:I50.9"): None,
        ("b", "diag:icd10cm:J18.9"): 1,
        ("b", "diag:icd10cm:N17.9"): 2,
        ("c", "diag:snomed:44054006"): 1,
    }
    assert hours_of(records, "hist", "symp", "lab", "vital", "pres", "proc") == {
        ("a", "hist:house:JOB"): None,
        ("a", "symp:local:fever"): 0,
        ("a", "symp:local:headache"): 0,
        ("a", "lab:house:K:normal"): 3,
        ("a", "lab:house:NA:low"): 1,
        ("a", "lab:house:CRP:measured"): 1,
        ("a", "lab:house:TROP:measured"): 1,
        ("a", "lab:house:ABO:measured"): 1,
        ("a", "vital:house:GCS:low"): 1,
        ("a", "vital:local:systolic:<90"): 1,
        ("b", "pres:rxnorm:4603"): None,
        ("b", "proc:local:dialysis"): 2,
        # Its onset is older, but nobody knew of it before stay b.
        ("c", "hist:icd10cm:N17.9"): 0,
    }
    assert reasons_of(records) == {
        "not recorded": 3,
        "its status is cancelled": 1,
        "its status is refuted": 1,
        "its status is entered-in-error": 1,
        "part of another encounter, which takes its events": 1,
        "it lists a Condition that is not in the load": 1,
        "no stay, and not within one": 1,
        "also the stay's diagnosis, so not an input": 1,
        "not a lab or vital sign": 1,
    }


def transaction():
    """References by full URL, as a transaction has them."""
    text = json.dumps(RESOURCES)
    urls = {f"{it['resourceType']}/{it['id']}": f"urn:uuid:{n}" for n, it in enumerate(RESOURCES)}
    for target, url in urls.items():
        text = text.replace(f'"{target}"', f'"{url}"')
    entries = [
        {"fullUrl": url, "resource": it} for url, it in zip(urls.values(), json.loads(text), strict=True)
    ]
    return {"resourceType": "Bundle", "entry": entries}


def by_identifier(reference):
    """All types have the same identifiers, which only a reference's place tells apart."""
    text = ndjson({**it, "identifier": [{"system": LOCAL, "value": f"no {it['id']}"}]} for it in RESOURCES)
    literal = r'\{"reference": "(Patient|Encounter|Condition|Medication)/(\w+)"\}'
    return re.sub(literal, lambda it: json.dumps(reference(it[1], f"no {it[2]}")), text)


FORMS = {
    "logical.ndjson": by_identifier(lambda _, value: {"identifier": {"system": LOCAL, "value": value}}),
    "search.ndjson": by_identifier(lambda type, value: to(f"{type}?identifier={quote(f'{LOCAL}|{value}')}")),
    "any-system.ndjson": by_identifier(lambda type, value: to(f"{type}?identifier={value}")),
    "1.NDJSON.gz": gzip.compress(ndjson(reversed(RESOURCES)).encode()),
    "windows.ndjson": ndjson(RESOURCES).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.ndjson": ndjson(RESOURCES).encode("utf-16"),
    "urls.jsonl": ndjson(RESOURCES).replace('"Encounter/a"', '"https://h.example/Encounter/a/_history/2"'),
    "list.json": json.dumps(RESOURCES),
    "bundle.json": json.dumps(transaction(), indent=2),
    "nested.json": json.dumps({"resourceType": "Bundle", "entry": [{"resource": transaction()}]}),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_records(tmp_path, name):
    assert links_of(read(tmp_path, FORMS[name], name)) == links_of(read(tmp_path, ndjson(RESOURCES)))


def test_an_identifier_that_fits_two_patients_or_none_names_nobody(tmp_path):
    patients = [
        {"resourceType": "Patient", "id": id, "identifier": [{"system": id, "value": "7"}]} for id in "pq"
    ]
    searches = {"one": "q|7", "two": "7", "none": "123-45-6789"}
    visits = [
        encounter(id, "2020-01-01", subject=to(f"Patient?identifier={it}")) for id, it in searches.items()
    ]
    records = read(tmp_path, ndjson(patients + visits))
    assert records.stays.select("id", "patient").rows() == [("one", "q")]
    assert reasons_of(records)["it names no patient"] == 2


@pytest.mark.parametrize("zone", ["Z", "-08:00", "-05:00", "+01:00", "+10:00"])
@pytest.mark.parametrize("midnight", ["", "T00:00:00{}"])
def test_a_date_belongs_to_the_visit_of_that_day_in_any_time_zone(tmp_path, zone, midnight):
    def visit(id, start, end):
        return resource(
            "Encounter", id, period={"start": f"2020-01-{start}{zone}", "end": f"2020-01-{end}{zone}"}
        )

    def dated(day):
        return f"2020-01-{day}{midnight.format(zone)}"

    export = [
        visit("evening", "01T18:00:00", "01T22:00:00"),
        visit("morning", "02T07:00:00", "02T08:00:00"),
        visit("night", "09T21:00:00", "09T23:00:00"),
        resource("Condition", "1", code=concept(ICD, "R05"), recordedDate=dated("02")),
        resource("Condition", "2", code=concept(ICD, "J18.9"), recordedDate=dated("09"), **ACTIVE),
        resource("Procedure", "3", "night", code=concept(LOCAL, "XRAY"), performedDateTime=dated("09")),
        resource(
            "Procedure", "4", code=concept(LOCAL, "ECG"), performedDateTime=f"2020-01-01T19:00:00{zone}"
        ),
    ]
    assert hours_of(read(tmp_path, ndjson(export)), "diag", "hist", "proc") == {
        ("morning", "diag:icd10cm:R05"): None,
        ("night", "diag:icd10cm:J18.9"): None,
        ("night", "proc:house:XRAY"): None,
        ("evening", "proc:house:ECG"): 1,
    }


@pytest.mark.parametrize("icd10", [ICD, "urn:oid:2.16.840.1.113883.6.90"])
def test_the_same_coding_is_chosen_in_any_order(tmp_path, icd10):
    codings = [(SNOMED, "233604007"), ("http://hl7.org/fhir/sid/icd-9-cm", "486"), (icd10, "J18.9")]
    conditions = [
        resource("Condition", str(n), "a", code={"coding": [{"system": s, "code": c} for s, c in order]})
        for n, order in enumerate(permutations(codings))
    ]
    records = read(tmp_path, ndjson([encounter("a", "2020-01-01"), *conditions]))
    assert list(priorities_of(records)) == [("a", "diag:icd10cm:J18.9")]


def nested(levels):
    """An encounter whose innermost value lies within so many objects and lists."""
    return ndjson(RESOURCES[:2])[:-2] + f', "x": {"[" * (levels - 1)}1{"]" * (levels - 1)}}}'


def test_nesting_is_read_up_to_the_stated_limit(tmp_path):
    assert len(read(tmp_path, nested(resources.DEEPEST_NESTING)).stays) == 1
    for levels in (resources.DEEPEST_NESTING + 1, 100_000):
        with pytest.raises(InputError, match=r"line 2, column \d+: JSON is nested more than 200 levels deep"):
            read(tmp_path, nested(levels))


@pytest.mark.parametrize("name", ["list.json", "bundle.json"])
def test_a_document_over_the_size_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(resources, "LARGEST_DOCUMENT", 1000)
    with pytest.raises(InputError, match="line 1: one JSON document is larger than"):
        read(tmp_path, FORMS[name], name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ndjson", ndjson(RESOURCES[:3])[:-9], r"a\.ndjson, line 3, column \d+: .*cut short"),
        ("a.json", '{\n"resourceType": "Bundle",\n"entry": [,]\n}', r"line 3, column 11: this is not JSON"),
        ("a.ndjson", b'{"id": "Ren\xe9e"}', r"line 1, column \d+: this is not JSON in UTF-8"),
        ("a.ndjson.gz", FORMS["1.NDJSON.gz"][:-30], "truncated or damaged gzip"),
        ("a.xml", "<Bundle/>", "this is not JSON"),
        ("a.ndjson", "42", "not a FHIR resource"),
        ("a.json", '{"resourceType": "Bundle", "entry": "x"}', "entry is not a list of resources"),
        ("a.ndjson", "", "holds no Encounter resources"),
        (
            "a.ndjson",
            ndjson([encounter("a", "2020-13-01")]),
            "resource 1: the Encounter's period is not valid",
        ),
        (
            "a.ndjson",
            ndjson([resource("Condition", "1", clinicalStatus="active")]),
            "Condition's clinicalStatus",
        ),
    ],
    ids=range(10),
)
def test_bad_input_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


ODD = st.sampled_from(
    [None, True, 0, -1.5, 10**30, "", "x", "9999", [], [None], [[]], {}, {"code": {}}, {"text": 1}]
)


@settings(max_examples=400)
@given(st.sampled_from(RESOURCES), st.integers(0, 99), ODD, st.booleans())
def test_any_field_of_any_shape_is_read_or_refused_without_a_crash(
    tmp_path_factory, body, place, odd, bundled
):
    body = copy.deepcopy(body)
    holder, key = places(body)[place % len(places(body))]
    holder[key] = odd
    path = tmp_path_factory.getbasetemp() / "odd.ndjson"
    path.write_text(
        json.dumps({"resourceType": "Bundle", "entry": [{"resource": body}]} if bundled else body)
    )
    rows = Rows(Path("notes"))
    with suppress(InputError):
        assert len(list(rows.take(path))) + sum(len(rows.table(name)) for name in SCHEMAS) <= 4
