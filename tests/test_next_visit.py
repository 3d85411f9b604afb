"""The category of the next visit."""

import random

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from helpers import load_rows, write_csv
from heteromed import InputError, NotFoundError
from heteromed.models.settings import EMBEDDINGS, Settings
from heteromed.models.visits import Visits
from heteromed.next_visit.classes import ClassMap
from heteromed.publishing.vectors import model_properties
from heteromed.training.code_vectors import word2vec
from heteromed.training.visit_networks import NETWORKS
from heteromed_cypher.catalogue import query_named
from heteromed_loaders.terminology.groups import Grouper

HEADER = ["patient", "stay", "start", "kind", "system", "code", "priority"]
# Each of these is usually followed by the next.
ROUND = ["I50.9", "J18.9", "S72.001A"]
BESIDE = ["E11.9", "R05", "W19"]
QUICK = {"task": "next-visit", "classes": "chapters", "epochs": 3, "learning_rate": 0.02, "dimensions": 8}


def histories(patients=200):
    dice, rows = random.Random(0), []
    for patient in range(patients):
        place = dice.randrange(3)
        for visit in range(1 + patient % 5):
            stay = [f"p{patient}", f"s{patient}-{visit}", f"2020-0{visit + 1}-15"]
            rows += [
                [*stay, "diag", "icd10cm", ROUND[place], 1],
                [*stay, "diag", "icd10cm", BESIDE[place], 2],
            ]
            place = (place + (1 if dice.random() < 0.9 else 2)) % 3
    return rows


def chances(hm, *patients):
    return hm.predict(*patients, task="next-visit").pivot(
        index="patient", columns="code", values="probability"
    )


def visits_of(classes, days):
    def rows(width):
        return csr_array(np.eye(width, dtype=np.float32)[np.array(classes) % width])

    count = len(classes)
    return Visits(
        np.zeros(count, int),
        np.arange(count),
        np.array(days, float),
        np.array(classes),
        *map(rows, (4, 4, 3, 3)),
    )


@pytest.mark.parametrize("preset", NETWORKS)
@given(
    st.lists(st.integers(0, 3), min_size=1, max_size=6), st.lists(st.integers(0, 3), min_size=1, max_size=3)
)
def test_a_later_visit_cannot_change_the_prediction_before_it(preset, past, future):
    torch.manual_seed(0)
    network = NETWORKS[preset](
        torch.randn(4, 5), 3, 4, Settings.checked(task="next-visit", preset=preset)
    ).eval()
    windows, days = np.arange(len(past)), 7 * np.arange(9)
    alone, followed = visits_of(past, days[: len(past)]), visits_of(past + future, days[: len(past + future)])
    assert torch.allclose(
        network(alone, windows), network(followed, np.arange(len(followed)))[windows], atol=1e-5
    )
    assert (alone.features(windows) != followed.features(windows)).nnz == 0


def test_word2vec_puts_codes_with_the_same_neighbours_together():
    words = np.tile([0, 2, 1, 2, 3, 5, 4, 5], 200)
    vectors = word2vec(csr_array((np.ones(len(words)), words, np.arange(0, len(words) + 1, 2))), 16)
    near = torch.nn.functional.normalize(vectors) @ torch.nn.functional.normalize(vectors).T
    assert near[0, 1] > 0.9 and near[3, 4] > 0.9 and near[0, 3] < 0.5


@pytest.mark.parametrize("name", ["7", "16"])
def test_shipped_classes_agree_across_revisions(name):
    grouper, classes = Grouper(), ClassMap.named(name)

    def class_of(system, code):
        groups = {group.scheme: group.code for group, default in grouper.groups_of(system, code) if default}
        return classes.class_of(system, code, groups)

    pairs = [("428.0", "I50.9"), ("486", "J18.9"), ("820.8", "S72.001A")]
    assert [class_of("icd9cm", old) for old, _ in pairs] == [class_of("icd10cm", new) for _, new in pairs]
    assert len({class_of("icd10cm", new) for _, new in pairs}) == 3
    assert len(set(classes.fixed_classes)) == int(name)


def test_the_longest_prefix_of_a_user_s_classes_wins(tmp_path):
    path = write_csv(tmp_path / "c.csv", ["Code", "Class"], [["I", "vessels"], ["i50.", "pump"]])
    classes = ClassMap.named(str(path))
    assert [classes.class_of("icd10cm", code, {}) for code in ("I50.9", "I10", "J18")] == [
        "pump",
        "vessels",
        "other",
    ]
    with pytest.raises(InputError, match="row 3: code 'I' already has another class"):
        ClassMap.named(str(write_csv(path, ["code", "class"], [["I", "a"], ["I", "b"]])))


def test_forecasts_are_stored_read_in_cypher_and_refreshed(hm, tmp_path):
    rows = histories()
    load_rows(hm, tmp_path, rows, HEADER)
    hm.train(**QUICK)
    every = chances(hm)
    assert len(every) == 200 and np.allclose(every.sum(axis=1), 1)
    predicted = hm.predict("p0", task="next-visit", top=2)
    assert list(predicted.columns) == ["patient", "rank", "code", "name", "probability"]
    hm.export_predictions(tmp_path / "next.parquet", task="next-visit", top=2)
    exported = pl.read_parquet(tmp_path / "next.parquet")
    assert (len(exported), exported.filter(patient="p0").to_dicts()) == (400, predicted.to_dict("records"))
    stored = hm.query("next_visit", patient="p0", top=2)
    assert stored[["code", "probability"]].equals(predicted[["code", "probability"]])
    assert (stored["after_stay"][0], stored["out_of_date"][0]) == ("s0-0", False)

    mix = hm.query(
        "next_visit_mix", where=[{"property": "position", "operator": "=", "values": [1]}]
    ).set_index("code")
    assert np.allclose(mix["share"], every.loc[[f"p{n}" for n in range(0, 200, 5)]].mean()[mix.index])
    follows = hm.query("follows", category="i00-i99")
    assert (follows["code"][0], follows["visits"][0]) == ("J00-J99", hm.query(
        "MATCH (:Diagnosis {code: 'I50.9'})<--(:TrainStay)-[:NEXT]->()-->(:Diagnosis {code: 'J18.9'}) RETURN count(*)"
    ).iat[0, 0])  # fmt: skip
    assert hm.query(query_named("follows").with_values({"category": "I00-I99"})).equals(follows)

    load_rows(hm, tmp_path, [["p0", "later", "2021-01-01", "diag", "icd10cm", "J18.9", 1]], HEADER)
    assert hm.query("next_visit", patient="p0")["out_of_date"].all()
    assert not hm.query("next_visit", patient="p1")["out_of_date"].any()
    assert chances(hm, "p0").idxmax(axis=1)["p0"] == "S00-T88"
    assert hm.query("next_visit", patient="p0").iloc[0][["after_stay", "out_of_date"]].tolist() == [
        "later",
        False,
    ]


def test_both_presets_learn_and_are_scored_beside_the_baselines(hm, tmp_path):
    load_rows(hm, tmp_path, histories(400), HEADER)
    hm.train(**QUICK | {"preset": "paper", "name": "paper", "learning_rate": 0.005, "epochs": 6})
    hm.train(**QUICK, name="default")
    table = hm.evaluate()
    assert set(table["next_visits"]) == {"all", "after two or more", "category changed"}
    accuracy = table[table["next_visits"] == "all"].set_index("model")["accuracy"]
    assert set(accuracy.index) == {"paper", "default", "commonest", "repeat", "markov", "logistic"}
    followed = hm.query(
        "MATCH (a)<-[:HAS_DIAGNOSIS {priority: 1}]-(:Stay {split: 'test'})-[:NEXT]->()-[:HAS_DIAGNOSIS {priority: 1}]->(b) "
        "RETURN a.code, b.code"
    ).values
    assert accuracy["markov"] == pytest.approx(np.mean([ROUND[ROUND.index(b) - 1] == a for a, b in followed]))
    assert accuracy["repeat"] == 0 and accuracy["default"] == accuracy["markov"] and accuracy["paper"] > 0.6
    assert (hm.evaluate("classes").query("model == 'default'")["auroc"] > 0.8).all()


@pytest.mark.parametrize("embedding", EMBEDDINGS)
def test_no_vector_has_seen_a_held_out_patient(hm, tmp_path, embedding):
    rows = histories(60)
    load_rows(hm, tmp_path, rows, HEADER)
    held_out = set(hm.query("MATCH (p:Patient {split: 'test'}) RETURN p.id AS id")["id"])
    settings = QUICK | {"embedding": embedding, "epochs": 1}
    hm.train(**settings, name="before")
    load_rows(
        hm, tmp_path, [[*row[:5], "K35.80", row[6]] if row[0] in held_out else row for row in rows], HEADER
    )
    hm.train(**settings, name="after")
    assert model_properties(hm.graph, "before")["weights"] == model_properties(hm.graph, "after")["weights"]


def test_ablation_compares_history_lengths_and_code_vectors(hm, tmp_path):
    load_rows(hm, tmp_path, histories(60), HEADER)
    rows = hm.ablate(**QUICK | {"epochs": 1, "preset": "paper"}, seeds=2)
    assert set(rows["variant"]) >= {*EMBEDDINGS, "up to 1 visits", "up to 5 visits"}
    assert rows["log_loss"].nunique() > 4 and hm.models().empty


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (slice(1, None), "No training patient has repeat visits"),
        ([0, 1, 3, 4, 5], "no dates or positions to order them"),
    ],
)
def test_data_without_ordered_repeat_visits_says_so(hm, tmp_path, columns, message):
    table = np.array([HEADER, *histories(30)])[:, columns].tolist()
    load_rows(hm, tmp_path, table[1:], table[0])
    with pytest.raises(NotFoundError, match=message):
        hm.train(task="next-visit")
