"""Invariants 2, 4 and 8: nothing held out shapes a model, which appears at once and is repeatable."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import clinic_rows, embeddings, load_rows, records_snapshot, snapshot, wipe
from heteromed import InputError, NotFoundError
from heteromed.simulation import simulate
from heteromed_loaders.splits import split_of_new_patient

PRESETS = ["default", "paper"]
SHORT = ["stay", "kind", "code", "hour"]


@pytest.fixture
def clinic(hm, tmp_path):
    load_rows(hm, tmp_path, clinic_rows())
    return hm


@pytest.mark.parametrize("preset", PRESETS)
def test_test_stays_do_not_shape_a_model(clinic, tmp_path, preset):
    def trained():
        clinic.train(preset=preset, epochs=2)
        return embeddings(clinic), clinic.rank(findings=["fever"]).to_dict()

    before = trained()
    held_out = {tuple(row[:3]) for row in clinic_rows() if split_of_new_patient(row[0], None) == "test"}
    new = [("diag", "icd10cm", "I50.1"), ("diag", "icd10cm", "A00.0"), ("symp", "", "unheard of")]
    load_rows(clinic, tmp_path, [[*stay, *event, 0] for stay in held_out for event in new])
    for name in clinic.metapaths()["name"]:
        clinic.drop_metapath(name)
    assert trained() == before


@pytest.mark.soak
def test_the_same_data_and_seed_give_the_same_model_in_any_order_of_loading(hm, tmp_path):
    def trained(**settings):
        models = {}
        for preset in PRESETS:
            hm.train(preset=preset, epochs=1, **settings)
            models[preset] = embeddings(hm)
        return models

    simulate(tmp_path / "hospital", 150)
    hm.load("mimic3", tmp_path / "hospital")
    rows = hm.graph.read(
        "MATCH (p:Patient)-->(s:Stay)-[r]->(c:Concept) RETURN p.id, s.id, c.kind, c.system, c.code, r.priority"
    ).values
    first = trained()
    wipe(hm)
    stays = sorted({row[1] for row in rows})
    random.Random(0).shuffle(stays)
    for part in (set(stays[:50]), set(stays[50:])):
        for late in (True, False):
            chosen = [row for row in rows if row[1] in part and (row[2] == "diag") == late]
            load_rows(hm, tmp_path, chosen, ["patient", "stay", "kind", "system", "code", "priority"])
    assert trained() == first
    hm.train(epochs=1, seed=1)
    assert embeddings(hm) != first["default"]


def test_readers_only_ever_see_a_whole_model(clinic):
    def answer():
        return tuple(map(tuple, clinic.query("rank", stay="s0-0").values))

    clinic.train(epochs=1, name="old")
    seen = {answer()}
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(clinic.train, epochs=1, name="new", seed=1, dimensions=32)
        while not training.done():
            seen.add(answer())
        training.result()
    seen.add(answer())
    assert seen == {tuple(map(tuple, clinic.rank("s0-0", model=name).values)) for name in ("old", "new")}


def test_an_interrupted_publication_is_invisible_and_is_cleared_away(clinic, monkeypatch):
    clinic.train(epochs=1, metapaths="none", name="old")
    before = clinic.rank("s0-0")
    with monkeypatch.context() as patch:
        patch.setattr("heteromed.publishing.publish.ranker_properties", lambda ranker: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            clinic.train(epochs=1, metapaths="none", name="new", seed=1)
    assert clinic.rank("s0-0").equals(before)
    clinic.train(epochs=1, metapaths="none", name="new", seed=1)
    assert not any("vector_2" in line for line in snapshot(clinic))


def test_models_are_named_switched_and_dropped_without_a_trace(clinic):
    clinic.build_metapaths()
    untrained = records_snapshot(clinic)
    name = "it's `odd` {}"
    clinic.train(epochs=1, name=name)
    first = embeddings(clinic)
    clinic.train(epochs=1, preset="paper", activate=False)
    assert dict(clinic.models()[["name", "active"]].values) == {name: True, "paper-2": False}
    with pytest.raises(InputError, match="never overwritten"):
        clinic.train(name=name)
    clinic.activate_model("paper-2")
    assert embeddings(clinic) != first
    clinic.drop_model("paper-2")
    with pytest.raises(NotFoundError, match="No model is active"):
        clinic.rank("s0-0")
    clinic.activate_model(name)
    assert embeddings(clinic) == first
    clinic.drop_model(name)
    assert records_snapshot(clinic) == untrained
    assert clinic.query("SHOW VECTOR INDEXES").empty


def test_stays_loaded_after_training_are_ranked_and_found_similar(clinic, tmp_path):
    clinic.train()
    for symptom, code in (("cough", "J18.9"), ("edema", "I50.9")):
        load_rows(clinic, tmp_path, [["late", "symp", symptom, 0], ["late", "symp", "unheard of", 0]], SHORT)
        assert clinic.rank("late")["code"][0] == code
        assert any(it.startswith(code) for it in clinic.similar("late")["diagnoses"][0])


def test_inputs_and_the_cut_off_hour_are_inherited(clinic, tmp_path, caplog):
    rows = [[stay, "symp", "cough", 1] for stay in "abc"] + [
        ["b", "lab", "bnp:high", 30],
        ["c", "symp", "edema", ""],
    ]
    load_rows(clinic, tmp_path, [*rows, ["d", "lab", "bnp:high", 30]], SHORT, split="test")
    clinic.train(epochs=2, within=24)
    assert clinic.rank("a").equals(clinic.rank("b"))
    assert clinic.rank("a").equals(clinic.rank("c"))
    with pytest.raises(NotFoundError, match="no finding by hour 24"):
        clinic.rank("d")
    predicted = clinic.predict(split="test").groupby("stay")["score"].apply(list)
    assert predicted["a"] == predicted["b"] == predicted["c"]
    assert "1 findings of these stays have no hour" in caplog.text
    assert "1 stays have no finding that the model knows" in caplog.text
    clinic.train(epochs=2, inputs="lab")
    assert clinic.rank("b").equals(clinic.rank("d"))


def test_a_cohort_is_inherited(clinic, caplog):
    def stays(split):
        return clinic.query("MATCH (s:Stay {position: 2, split: $split}) RETURN count(s)", split=split).iat[
            0, 0
        ]

    assert clinic.train(epochs=1, where="position=2 and start>=2020-02-01")["stays"][0] == stays("train")
    assert set(clinic.evaluate()["stays"]) == {stays("test")}
    clinic.rank("s0-0")
    assert "outside the model's cohort" in caplog.text


def test_stays_without_a_diagnosis_are_neither_trained_on_nor_scored(clinic, tmp_path):
    before = (
        clinic.train(epochs=1, metapaths="none")["stays"][0],
        embeddings(clinic),
        clinic.evaluate()["stays"][0],
    )
    for split in ("train", "validation", "test"):
        load_rows(
            clinic, tmp_path, [[split, "symp", "cough", 0], [split, "symp", "new", 0]], SHORT, split=split
        )
    assert (
        clinic.train(epochs=1, metapaths="none")["stays"][0],
        embeddings(clinic),
        clinic.evaluate()["stays"][0],
    ) == before
    assert clinic.rank("train")["code"][0] == "J18.9"


def test_training_works_without_validation_stays(hm, tmp_path, caplog):
    load_rows(hm, tmp_path, clinic_rows(3), split="train")
    hm.train()
    assert "cannot stop early" in caplog.text
    assert hm.rank("s0-0")["probability"].between(0, 1).all()
