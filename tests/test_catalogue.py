"""Each catalogue query's answer, against a count made another way. `test_next_visit.py` has those of its task."""

import re
from pathlib import Path

import numpy as np
import pytest

from helpers import load_rows
from heteromed import NotFoundError
from heteromed_cypher.catalogue import query_named, query_names
from heteromed_cypher.schema import KINDS, NEXT_VISIT_TASK


def one(hm, cypher, **parameters):
    return hm.query(cypher, **parameters).iat[0, 0]


def training_stays_with(hm, *ids):
    return one(
        hm,
        "MATCH (s:Stay {split: 'train'}) WHERE all(id IN $ids WHERE EXISTS { (s)-->(:Concept {id: id}) }) RETURN count(s)",
        ids=list(ids),
    )


@pytest.fixture(scope="module")
def stay(hospital):
    """A held-out stay with heart failure."""
    return one(hospital, "MATCH (s:Stay {split: 'test'})-->(:Diagnosis {code: '428.0'}) RETURN min(s.id)")


@pytest.mark.parametrize("name", [it for it in query_names() if query_named(it).task != NEXT_VISIT_TASK])
def test_every_query_runs_with_parameters_and_with_its_values_written_in(hospital, stay, name):
    query = query_named(name)
    patient = one(hospital, "MATCH (p)-[:HAS_STAY]->({id: $stay}) RETURN p.id", stay=stay)
    here = {
        "stay": stay,
        "stays": [stay],
        "patient": patient,
        "findings": ["51003:abnormal"],
        "text": "troponin",
    }
    values = {key: here.get(key, value) for key, value in query.example.items()}
    rows = hospital.graph.read(query.text, values)
    assert query.title and query.purpose and rows.values
    assert len(hospital.graph.read(query.with_values(values)).values) == len(rows.values)
    cells = [cell for row in rows.values for cell in row]
    assert not any(isinstance(cell, list) and cell and isinstance(cell[0], float) for cell in cells)


def test_the_search_counts_stays_of_every_kind():
    assert set(re.findall(r"HAS_\w+", query_named("find_concept").text)) == {it.link for it in KINDS.values()}


def test_the_docs_list_the_catalogue():
    page = (Path(__file__).parent.parent / "docs" / "queries.md").read_text()
    for query in map(query_named, query_names()):
        assert f"| `{query.name}` | {query.title} | {', '.join(query.example)} |" in page


@pytest.mark.parametrize("model", ["default", "paper"])
def test_versus_adds_up_to_the_lead_and_without_scores_again(hospital, stay, model):
    ranked = hospital.rank(stay, model=model)
    first, second = ranked["code"][:2]
    versus = hospital.explain(stay, first, versus=second, model=model)
    assert versus["contribution"].sum() == pytest.approx(ranked["score"][0] - ranked["score"][1], abs=1e-6)

    ids = hospital.query(
        "MATCH ({id: $stay})-[r]->(f:Concept) RETURN f.id AS id ORDER BY r.priority", stay=stay
    )["id"]
    lab = f"lab:local:{versus[versus['kind'] == 'lab']['code'].iloc[0]}"
    rest = hospital.rank(findings=[id for id in ids if id != lab], top=10_000, model=model).set_index("code")
    without = hospital.explain(stay, first, without=lab, model=model)
    assert without["contribution"].sum() == pytest.approx(rest["score"][first], abs=1e-6)


def test_support_counts_training_stays_alone(hospital, stay):
    reasons = hospital.explain(stay, "428.0")
    assert reasons["stays"][0] == training_stays_with(hospital, "diag:icd9cm:428.0")
    for code, stays in reasons[reasons["kind"] == "lab"][["code", "stays"]].values[:5]:
        assert stays == training_stays_with(hospital, "diag:icd9cm:428.0", f"lab:local:{code}")


def test_typed_findings_forgive_case_and_wording_and_none_is_dropped_in_silence(hospital):
    assert hospital.rank(findings=["SOB"]).equals(hospital.rank(findings=["Shortness of Breath"]))
    rows = hospital.query("rank_findings", findings=["FEVER", "cugh", '*:* ") OR'], top=3)
    assert list(rows["rank"].dropna()) == [1, 2, 3]
    assert rows["name"][0].startswith("Not recognised: cugh. Did you mean: cough")
    assert rows["name"][1].startswith('Not recognised: *:* ") OR')
    assert "cough" in list(hospital.query("find_concept", text="cugh")["name"])


def test_similar_concepts_come_with_counts_and_lift(hospital):
    row = hospital.similar("428.0", kind="pres", top=5).set_index("code").loc["furosemide"]
    drug, diagnosis = "pres:local:furosemide", "diag:icd9cm:428.0"
    counts = [training_stays_with(hospital, *ids) for ids in ([drug], [diagnosis], [drug, diagnosis], [])]
    assert (row["stays"], row["shared"]) == (counts[0], counts[2])
    assert row["lift"] == pytest.approx(counts[2] * counts[3] / (counts[0] * counts[1]))


@pytest.mark.parametrize(
    ("where", "test"), [("gender=F", "(s)-->(:Gender {code: 'F'})"), ("age<30", "s.age < 30")]
)
def test_a_filter_does_not_shorten_the_list_of_similar_stays(hospital, stay, where, test):
    cohort = set(hospital.query(f"MATCH (s:Stay) WHERE {test} RETURN s.id AS id")["id"])
    everyone = hospital.similar(stay, top=1000)
    found = hospital.similar(stay, where=where, top=8)
    assert list(found["stay"]) == [id for id in everyone["stay"] if id in cohort][:8]
    coded = one(hospital, "MATCH ({id: $s})-->(d:Diagnosis) RETURN collect(d.code)", s=found["stay"][0])
    assert {it.split()[0] for it in found["diagnoses"][0]} == set(coded)


def test_treatments_follow_the_findings_and_beat_popularity(hospital, stay):
    assert "furosemide" in list(hospital.treatments(stay, top=15)["code"])
    table = hospital.evaluate("treatments", model="default").set_index(["kind", "model"])["map@10"]
    assert table["pres", "default"] > table["pres", "popularity"]


def test_the_next_test_is_one_that_was_not_done(hospital, stay):
    done = one(hospital, "MATCH ({id: $stay})-->(lab:Lab) RETURN collect(split(lab.code, ':')[0])", stay=stay)
    tests = hospital.next_test(stay)
    assert not {code.split(":")[0] for code in tests["code"]} & set(done)
    assert tests["bits"].is_monotonic_decreasing and tests["bits"].between(0, 1).all()
    assert (tests["share_for"] > tests["share_against"]).all()


def test_the_review_query_and_the_worklist_agree_and_find_damage(hospital):
    stays = list(
        hospital.query("MATCH (s:Stay {split: 'test'}) RETURN s.id AS id ORDER BY id LIMIT 12")["id"]
    )
    listed, queried = hospital.review(*stays, top=4), hospital.query("review", stays=stays, top=4)
    assert listed[["flag", "stay", "code"]].equals(queried[["flag", "stay", "code"]])
    assert np.allclose(listed["probability"], queried["probability"], atol=1e-3)
    assert list(listed["evidence"][0]) == list(queried["evidence"][0])
    found = hospital.evaluate("review", model="default")
    assert (found["share"] > found["by_chance"]).all()


def test_a_code_s_place_and_its_cohort(hospital):
    places = hospital.query("describe", concept="428.0").set_index("place")["code"]
    assert (places["ICD, 1 up"], places["ccs"], places["ccsr"]) == ("428", "108", "CIR019")
    expected = one(
        hospital,
        "MATCH (s:Stay)-->(d:Diagnosis) WHERE d.code STARTS WITH '428' RETURN collect(DISTINCT s.id)",
    )
    assert list(hospital.query("cohort", concept="428", top=10_000)["stay"]) == sorted(expected)


def test_provenance_of_loads_and_models(hospital):
    assert hospital.query("loads").set_index(["section", "item"])["count"]["loaded", "stays"] == 700
    model = hospital.query("models").set_index("name").loc["default"]
    assert (model["active"], model["before"]) == (True, "paper")
    assert "preset: default" in model["now"] and "preset: paper" in model["was"]


def test_odd_names_come_through_queries_unchanged(hm, tmp_path):
    name = """it's "`x`" {y} $z <b>\\u0041</b>"""
    rows = [[n, kind, f"{name}{n % 2}"] for n in range(30) for kind in ("symp", "diag")]
    load_rows(hm, tmp_path, rows, ["stay", "kind", "code"])
    hm.train(epochs=2)
    assert hm.rank(findings=[f"{name}1"])["code"][0] == f"{name}1"
    query = query_named("rank_findings").with_values({"findings": [f"{name}0"], "top": 1})
    assert hm.query(query)["code"][0] == f"{name}0"
    with pytest.raises(NotFoundError, match="without prescriptions"):
        hm.treatments(0)
