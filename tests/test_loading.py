"""Invariants 1, 3 and 6: splits are set once, stays are whole, and stale things say so."""

import hashlib
import itertools
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import heteromed
from helpers import clinic_rows, counts, load_rows, records_snapshot, snapshot, wipe, write_csv
from heteromed import InputError
from heteromed_cypher.writing import sole_writer
from heteromed_loaders.splits import split_of_new_patient
from heteromed_loaders.writer import write

SHORT = ["stay", "kind", "code", "hour"]


def rows_of(hm, cypher):
    return sorted(map(tuple, hm.graph.read(cypher).values), key=repr)


def test_splits_follow_the_hash_of_the_patients_id():
    splits = [split_of_new_patient(str(n), None) for n in range(20_000)]
    assert [round(splits.count(name) / 20_000, 2) for name in ("train", "validation", "test")] == [
        0.8,
        0.1,
        0.1,
    ]
    assert int(hashlib.sha256(b"0").hexdigest(), 16) % 10 == 5
    assert splits[0] == "train"


@given(st.text())
def test_fit_only_moves_test_patients_to_training(patient):
    assert split_of_new_patient(patient, "fit") == split_of_new_patient(patient, None).replace(
        "test", "train"
    )


def test_a_patient_keeps_the_first_split(hm, tmp_path):
    header = ["patient", "stay", "kind", "code"]
    load_rows(hm, tmp_path, [["a", "1", "lab", "x"]], header, split="train")
    later = load_rows(hm, tmp_path, [[*ids, "lab", "x"] for ids in ("a1", "a2", "b3")], header, split="test")
    load_rows(hm, tmp_path, [["b", "4", "lab", "x"]], header)
    assert rows_of(hm, "MATCH (p)-[:HAS_STAY]->(s) RETURN s.id, p.split, s.split, s:TrainStay") == [
        ("1", "train", "train", True),
        ("2", "train", "unused", False),
        ("3", "test", "test", False),
        ("4", "test", "test", False),
    ]
    assert counts(later, "split") == {"train": 1, "unused": 1, "test": 1}
    assert "1 stays keep the split of their first load" in later.notes[0]


def test_loading_again_and_a_dry_run_change_nothing(hm, tmp_path):
    assert counts(load_rows(hm, tmp_path, clinic_rows(), dry_run=True), "change") == {"new": 180}
    assert snapshot(hm) == []
    load_rows(hm, tmp_path, clinic_rows())
    before = snapshot(hm)
    assert counts(load_rows(hm, tmp_path, clinic_rows()[::-1]), "change") == {"unchanged": 180}
    assert snapshot(hm) == before


def test_a_reload_replaces_only_the_kinds_that_it_supplies(hm, tmp_path):
    load_rows(hm, tmp_path, [[stay, kind, "old", 1] for stay in "123" for kind in ("lab", "symp")], SHORT)
    load_rows(hm, tmp_path, [["1", "lab", "new", 2], ["2", "diag", "late", ""]], SHORT)
    assert rows_of(hm, "MATCH (s:Stay)-[r]->(c:Concept) RETURN s.id, c.kind, c.code, r.hour") == [
        ("1", "lab", "new", 2), ("1", "symp", "old", 1),
        ("2", "diag", "late", None), ("2", "symp", "old", 1),
        ("3", "lab", "old", 1), ("3", "symp", "old", 1),
    ]  # fmt: skip


def test_sources_add_to_each_other_in_any_order(hm, tmp_path):
    said = {
        "triage": [["1", "symp", "fever", 0], ["1", "symp", "cough", 0]],
        "ward": [["1", "symp", "fever", 5], ["1", "symp", "rash", 5]],
        "notes": [["1", "symp", "fever", ""]],
    }
    graphs = []
    for order in itertools.permutations(said):
        wipe(hm)
        for source in order:
            load_rows(hm, tmp_path, said[source], SHORT, source=source)
        graphs.append(records_snapshot(hm))
    assert all(graph == graphs[0] for graph in graphs)
    symptoms = "MATCH (:Stay {id: '1'})-[r:HAS_SYMPTOM]->(c) RETURN c.code, r.hour"
    assert rows_of(hm, symptoms) == [("cough", 0), ("fever", 0), ("rash", 5)]
    load_rows(hm, tmp_path, [["1", "symp", "", ""], ["2", "symp", "cough", 0]], SHORT, source="triage")
    assert rows_of(hm, symptoms) == [("fever", 5), ("rash", 5)]


@pytest.mark.parametrize(
    ("column", "order"), [("start", ["2020-01-09", "2020-01-10", "2021-01-01"]), ("position", [2, 10, 11])]
)
def test_a_stay_that_arrives_late_is_linked_in(hm, tmp_path, column, order):
    rows = [["p", stay, when, "lab", "x"] for stay, when in zip("cab", order, strict=True)]
    for part in ([rows[2], rows[0]], [rows[1]]):
        load_rows(hm, tmp_path, part, ["patient", "stay", column, "kind", "code"])
    assert rows_of(hm, "MATCH (a)-[:NEXT]->(b) RETURN a.id, b.id, a.position < b.position") == [
        ("a", "b", True),
        ("c", "a", True),
    ]


def test_stays_of_unknown_order_are_not_linked(hm, tmp_path):
    load_rows(hm, tmp_path, [["p", stay, "lab", "x"] for stay in "12"], ["patient", "stay", "kind", "code"])
    assert rows_of(hm, "MATCH (s:Stay) RETURN s.position, EXISTS { (s)-[:NEXT]-() }") == [(None, False)] * 2


def test_ids_of_another_data_set_or_patient_are_refused(hm, tmp_path):
    header = ["patient", "stay", "kind", "code"]
    load_rows(hm, tmp_path, [["p", "1", "lab", "x"]], header, dataset="north")
    before = snapshot(hm)
    for ids, dataset in ((["q", "1"], "south"), (["p", "2"], "south"), (["q", "1"], "north")):
        with pytest.raises(InputError, match="--prefix"):
            load_rows(hm, tmp_path, [["z", "9", "lab", "y"], [*ids, "lab", "y"]], header, dataset=dataset)
    assert snapshot(hm) == before
    load_rows(hm, tmp_path, [["p", "1", "lab", "x"]], header, dataset="south", prefix="s-")
    assert rows_of(hm, "MATCH (p)-[:HAS_STAY]->(s) RETURN p.id, s.id") == [("p", "1"), ("s-p", "s-1")]


def test_an_interrupted_load_leaves_whole_patients_and_is_finished_by_a_rerun(hm, tmp_path, monkeypatch):
    links = "MATCH (p:Patient)-->(s:Stay)-[r]->() RETURN p.id, count(r)"
    load_rows(hm, tmp_path, clinic_rows())
    whole, undisturbed = rows_of(hm, links), records_snapshot(hm)
    wipe(hm)
    calls, create_links = itertools.count(), write.create_links

    def fail_midway(*arguments):
        if next(calls) == 17:
            raise KeyboardInterrupt
        create_links(*arguments)

    monkeypatch.setattr(write, "_LINKS_IN_A_TRANSACTION", 100)
    monkeypatch.setattr(write, "create_links", fail_midway)
    with pytest.raises(KeyboardInterrupt):
        load_rows(hm, tmp_path, clinic_rows())
    assert set() < set(rows_of(hm, links)) < set(whole)
    assert "interrupted" in hm.status()["detail"].iloc[-1]
    load_rows(hm, tmp_path, clinic_rows())
    assert records_snapshot(hm) == undisturbed
    assert "heteromed train" in hm.status()["detail"].iloc[-1]


def test_a_second_writer_waits_and_says_for_whom(hm, tmp_path, caplog):
    with heteromed.connect(hm.home.folder) as other, caplog.at_level(logging.WARNING, "heteromed"):
        second = threading.Thread(target=load_rows, args=(other, tmp_path, [["1", "lab", "x", 0]], SHORT))
        with sole_writer(hm.graph, "heteromed train"):
            second.start()
            while "Waiting for `heteromed train`" not in caplog.text and second.is_alive():
                second.join(0.05)
            second.join(1)
            assert second.is_alive()
            assert rows_of(hm, "MATCH (s:Stay) RETURN s.id") == []
        second.join()
    assert rows_of(hm, "MATCH (s:Stay) RETURN s.id") == [("1",)]


def test_only_a_real_change_to_their_splits_makes_things_stale(hm, tmp_path, caplog):
    def stale():
        return set(hm.metapaths()["state"]), bool(hm.models()["stale"].iloc[-1])

    load_rows(hm, tmp_path, clinic_rows())
    hm.train(epochs=1)
    load_rows(hm, tmp_path, clinic_rows())
    load_rows(hm, tmp_path, [["t", "symp", "fever", 0]], SHORT, split="test")
    assert stale() == ({"current"}, False)
    load_rows(hm, tmp_path, [["v", "symp", "fever", 0]], SHORT, split="validation")
    assert stale() == ({"current"}, True)
    load_rows(hm, tmp_path, [["n", "symp", "fever", 0]], SHORT, split="train")
    assert stale() == ({"stale"}, True)
    hm.rank("t")
    assert "is stale" in caplog.text
    hm.train(epochs=1)
    assert stale() == ({"current"}, False)


def test_two_first_writers_both_succeed(hm, tmp_path):
    for name in hm.graph.read("SHOW CONSTRAINTS YIELD name").column("name"):
        hm.graph.write(f"DROP CONSTRAINT {name}")
    paths = [write_csv(tmp_path / f"{stay}.csv", SHORT, [[stay, "lab", "x", 0]]) for stay in "ab"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda path: hm.load("events", path), paths))
    assert rows_of(hm, "MATCH (n:Stay|Lab|Meta) RETURN n.id") == [
        ("a",),
        ("b",),
        ("heteromed",),
        ("lab:local:x",),
    ]
