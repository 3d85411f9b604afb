"""`forget` and `unload` leave no trace in the graph, say where copies are, and touch nothing else."""

import shutil
from dataclasses import astuple

import pytest

from helpers import EVENT_HEADER, clinic_rows, load_rows, records_snapshot, snapshot, write_csv
from heteromed import InputError, NotFoundError
from heteromed.server.browser import pages_folder
from heteromed_cypher.schema import KINDS

LABELS = [
    "Patient",
    "Stay",
    "Concept",
    "Category",
    "Group",
    "Model",
    "Metapath",
    "Load",
    "Terminology",
    "Person",
]


def items(table, section):
    return set(table[table["section"] == section]["item"])


def test_a_forgotten_patient_leaves_no_trace_and_the_rest_still_answers(trained, tmp_path):
    late = [["p1", "s1-2", "2020-03-15", "lab", "", code, 0] for code in ("bnp:high", "")]
    trained.load("events", write_csv(tmp_path / "Ada_p1.csv", EVENT_HEADER, late), dataset="clinic")
    old = trained.backup(tmp_path / "old.zip")
    forecasts, before = trained.predict("p3", task="next-visit"), snapshot(trained)
    assert trained.forget("p1", dry_run=True)["count"].tolist()[:2] == [1, 3]
    assert snapshot(trained) == before

    report = trained.forget("p1")
    assert items(report, "model") == {"old", "next"}
    assert items(report, "metapath") == set(trained.metapaths()["name"])
    assert str(old) in items(report, "backup")
    # Only the models may still know the rare disease, and the report has said so.
    left = "\n".join(line for line in snapshot(trained) if not line.startswith("(['Model']"))
    for trace in ("'p1'", "s1-", "Ada", "A20", "Plague"):
        assert trace in "".join(before)
        assert trace not in left

    ranking = trained.rank("s3-0")
    assert ranking["code"].tolist() == trained.predict("s3-0")["code"].tolist()
    terms = trained.explain("s3-0", ranking["code"][0])
    assert terms["contribution"].sum() == pytest.approx(ranking["score"][0], abs=1e-4)
    assert trained.predict("p3", task="next-visit").equals(forecasts)
    assert len(trained.evaluate()) and len(trained.evaluate(task="next-visit"))

    new = trained.backup(tmp_path / "new.zip")
    moved = shutil.move(trained.backup(tmp_path / "moved.zip"), tmp_path / "elsewhere.zip")
    load_rows(trained, tmp_path, late[:1], dataset="clinic")
    named = items(trained.forget("p1"), "backup")
    assert {str(old), str(tmp_path / "moved.zip")} <= named
    assert not {str(new), str(moved)} & named


def test_unloading_undoes_a_load(trained, tmp_path, cli):
    before = records_snapshot(trained)
    rare = [["p0", "s0-0", "2020-01-15", kind, "icd9cm", "020.0", 0] for kind in ("diag", "lab")]
    load_rows(trained, tmp_path, clinic_rows(20) + rare, dataset="visitors", prefix="v", split="test")
    trained.predict(task="next-visit")
    result = cli(trained, "unload", "visitors", "--format", "csv")
    assert "removed,patients,20" in result.stdout
    assert "is stale" not in result.stdout
    assert records_snapshot(trained) == before
    assert items(trained.status(), "load") == {"clinic"}

    assert "old" in items(trained.unload("clinic"), "removed")
    labels = trained.graph.read("MATCH (n) UNWIND labels(n) AS it RETURN DISTINCT it").column("it")
    assert set(labels) <= {"Meta", "WriteLock", "Terminology", "Model", "Metapath"}
    assert not trained.graph.read("SHOW VECTOR INDEXES").values


def test_wrong_names_remove_nothing(trained):
    before = snapshot(trained)
    for verb, name, hint in (
        (trained.forget, "s1-0", "That is a stay's id"),
        (trained.forget, "' OR true //", "There is no patient"),
        (trained.unload, "clinik", "Did you mean 'clinic'"),
    ):
        with pytest.raises(NotFoundError, match=hint):
            verb(name)
    assert snapshot(trained) == before


@pytest.mark.managed
def test_the_guide_and_its_example_stay_go_too(trained):
    name = trained.refresh_guide().rpartition("/")[2]
    guide = pages_folder(trained.home.folder / "neo4j") / name
    assert guide.exists()
    trained.forget("p2")
    assert not guide.exists()


def test_others_nodes_on_an_own_server_stay_as_they_are(hm, tmp_path, monkeypatch):
    for name, value in zip(("URI", "USERNAME", "PASSWORD"), astuple(hm.graph.address), strict=False):
        monkeypatch.setenv(f"NEO4J_{name}", value)
    hm.graph.write(
        "UNWIND $labels AS label WITH label, 'their ' + label AS name "
        "CREATE (it:$(label) {id: name, name: name, embedding: [1.0], active: true}) CREATE (it)-[:KNOWS]->(it)",
        labels=LABELS + [kind.label for kind in KINDS.values()],
    )
    theirs = snapshot(hm)
    load_rows(hm, tmp_path, clinic_rows(30), dataset="clinic")
    hm.train(epochs=1, dimensions=16)
    hm.status()
    for patient, stay in (("their Patient", "new"), ("new", "their Stay")):
        with pytest.raises(InputError, match="--prefix"):
            load_rows(hm, tmp_path, [[patient, stay, "2020-01-15", "lab", "", "x", 0]], dataset="clinic")
    with pytest.raises(NotFoundError):
        hm.forget("their Patient")
    with pytest.raises(InputError, match="nodes that HeteroMed did not write"):
        hm.restore(hm.backup(tmp_path / "all.zip"), replace=True)
    assert [line for line in snapshot(hm) if "their " in line] == theirs
    hm.forget("p1")
    hm.unload("clinic")
    assert [line for line in snapshot(hm) if "their " in line] == theirs
