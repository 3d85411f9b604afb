"""Invariant 5, that Cypher and torch agree, and the other answers of a trained graph."""

import numpy as np
import pytest
import torch

from heteromed import NotFoundError, QueryError
from heteromed.publishing.vectors import model_properties

MODELS = ["default", "paper"]


def held_out(hospital):
    return list(hospital.query("MATCH (s:Stay {split: 'test'}) RETURN s.id AS id ORDER BY id")["id"])


@pytest.mark.parametrize("name", MODELS)
def test_cypher_agrees_with_torch_and_with_predict(hospital, name):
    model = model_properties(hospital.graph, name)
    stored = hospital.query(
        "MATCH (d:Diagnosis) WHERE d[$p] IS NOT NULL RETURN d.code AS code, d[$p] AS vector, d[$padded][-2] AS bias",
        p=model["property"],
        padded=model["padded_property"],
    )
    diagnoses, biases = torch.tensor(list(stored["vector"])), torch.tensor(list(stored["bias"]))
    predicted = hospital.predict(split="test", model=name)
    for stay in held_out(hospital):
        findings = hospital.query(
            "MATCH (:Stay {id: $stay})-[r]->(f:Concept) WHERE f[$p] IS NOT NULL AND NOT f.kind IN ['diag', 'pres', 'proc'] "
            "RETURN f.kind AS kind, CASE WHEN r.priority = 1 AND f[$lead] IS NOT NULL THEN f[$lead] ELSE f[$p] END AS vector",
            stay=stay,
            p=model["property"],
            lead=model["lead_property"],
        )
        vector = torch.tensor(model["offset"])
        for kind, rows in findings.groupby("kind"):
            vector += model[f"weight_{kind}"] * getattr(torch.tensor(list(rows["vector"])), model["pooling"])(
                0
            )
        scores = diagnoses @ (vector.relu() if model["relu"] else vector) + biases
        best = scores.topk(10).indices
        probabilities = torch.sigmoid(
            model["slope"] * scores.log_softmax(0) + model["bend"] * scores.softmax(0) + model["intercept"]
        )
        for ranked in (hospital.rank(stay, model=name), predicted[predicted["stay"] == stay]):
            assert list(ranked["code"]) == list(stored["code"][best.numpy()])
            assert np.allclose(ranked["score"], scores[best], atol=1e-3, rtol=0)
            assert np.allclose(ranked["probability"], probabilities[best], atol=1e-3, rtol=0)


def test_ranking_reaches_every_diagnosis(hospital):
    ranked = hospital.rank(held_out(hospital)[0], top=100_000)
    assert list(ranked.columns) == ["rank", "code", "name", "probability", "score"]
    assert list(ranked["rank"]) == list(range(1, hospital.models()["diagnoses"][0] + 1))


@pytest.mark.parametrize("name", MODELS)
def test_an_explanation_adds_up_to_the_score(hospital, name):
    stay = held_out(hospital)[0]
    for code, score in hospital.rank(stay, top=3, model=name)[["code", "score"]].values:
        reasons = hospital.explain(stay, code.replace(".", ""), model=name)
        assert reasons["kind"][0] == "baseline"
        assert reasons["contribution"].sum() == pytest.approx(score, abs=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_typed_findings_rank_as_a_stay_with_them_does(hospital, name):
    stay = held_out(hospital)[1]
    ids = hospital.query(
        "MATCH (:Stay {id: $stay})-[r]->(f:Concept) RETURN f.id AS id ORDER BY r.priority", stay=stay
    )["id"]
    assert np.allclose(
        hospital.rank(findings=list(ids), model=name)["score"], hospital.rank(stay, model=name)["score"]
    )


def test_typed_findings_give_sensible_diagnoses_and_unknown_ones_are_named(hospital, caplog):
    ranked = hospital.rank(
        findings=["TROPONIN T: abnormal", "50911:abnormal", "troponin", "purple ears"], top=3
    )
    assert "410.71" in list(ranked["code"])
    assert "knows no finding 'purple ears'" in caplog.text
    assert "Did you mean: Troponin T: " in caplog.text
    with pytest.raises(NotFoundError, match="knows no finding"):
        hospital.rank(findings=["410.71", "aspirin"])


def test_the_default_model_beats_popularity_by_an_independent_count(hospital):
    table = hospital.evaluate().set_index("model")
    truth = dict(
        hospital.query(
            "MATCH (s:Stay {split: 'test'})-[:HAS_DIAGNOSIS]->(d) RETURN s.id, collect(d.code)"
        ).values
    )
    commonest = hospital.query(
        "MATCH (:TrainStay)-[:HAS_DIAGNOSIS]->(d) RETURN d.code AS code, count(*) AS n ORDER BY n DESC, code LIMIT 10"
    )["code"]
    predicted = hospital.predict(split="test").groupby("stay")["code"].apply(list)
    for model, ranking in (("default", predicted.get), ("popularity", lambda stay: list(commonest))):
        precisions = []
        for stay, codes in truth.items():
            ranks = [rank for rank, code in enumerate(ranking(stay), 1) if code in codes]
            precisions.append(sum(n / rank for n, rank in enumerate(ranks, 1)) / min(10, len(codes)))
        assert table["map@10"][model] == pytest.approx(np.mean(precisions))
    assert table["map@10"]["default"] > 2 * table["map@10"]["popularity"]


def test_similar_concepts_and_stays_make_sense(hospital):
    assert "furosemide" in list(hospital.similar("4280", kind="pres", top=3)["code"])
    stay = held_out(hospital)[0]
    own = hospital.query("MATCH (p:Patient)-->(:Stay {id: $stay}) RETURN p.id", stay=stay).iat[0, 0]
    similar = hospital.similar(stay, top=15)
    assert len(similar) == 15
    assert own not in list(similar["patient"])
    assert similar["similarity"].is_monotonic_decreasing


@pytest.mark.parametrize(
    "cypher", ["CREATE (:Patient)", "MATCH (s:Stay) SET s.split = 'train'", "DROP CONSTRAINT heteromed_stay"]
)
def test_queries_cannot_write(hospital, cypher):
    with pytest.raises(QueryError):
        hospital.query(cypher)


def test_whole_nodes_come_without_vectors(hospital):
    node = hospital.query("MATCH (d:Diagnosis {code: '428.0'}) RETURN d").iat[0, 0]
    assert set(node) == {"id", "kind", "system", "code", "name"}
