"""Notebooks and exports."""

import csv
import inspect
from pathlib import Path

import nbformat
import numpy as np
import polars as pl
import py2neo.errors
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbclient import NotebookClient

import heteromed
from helpers import EVENT_HEADER, clinic_rows, embeddings, load_rows, snapshot
from heteromed import HeteroMedError
from heteromed.api import HeteroMed
from heteromed.spreadsheets import csv_cell

FORMULA, AWKWARD = '=HYPERLINK("a","b")', '"tab\there, and\nline ü'


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_objects_show_what_the_graph_holds(hospital):
    id, ids = hospital.graph.read(
        "MATCH (p:Patient)-[:HAS_STAY]->(s) WITH p, s ORDER BY s.start WITH p.id AS id, collect(s.id) AS ids "
        "RETURN id, ids ORDER BY size(ids) DESC, id LIMIT 1"
    ).values[0]
    stays = hospital.objects.patient(id).stays
    assert [stay.id for stay in stays] == ids
    assert stays[0].patient.id == id
    assert stays[0]["age"] > 0
    coded = hospital.query(
        "MATCH (:Stay {id: $id})-[r:HAS_DIAGNOSIS]->(d) RETURN d.code AS code ORDER BY r.priority", id=ids[0]
    )
    assert [it.code for it in stays[0].diagnoses] == list(coded["code"])
    assert {"lab", "gender"} <= {it.kind for it in stays[0].findings}
    assert (
        hospital.objects.concept("diag:icd9cm:401.9").embedding == embeddings(hospital)["diag:icd9cm:401.9"]
    )
    with pytest.raises(HeteroMedError, match="no stay"):
        hospital.objects.stay("' OR 1=1 //")


def test_objects_cannot_write_and_do_not_go_stale(hm, tmp_path):
    load_rows(hm, tmp_path, clinic_rows(3))
    before, stay = snapshot(hm), hm.objects.stay("s0-0")
    for name in ("split", "diagnoses"):
        with pytest.raises((HeteroMedError, AttributeError)):
            setattr(stay, name, "x")
    node, graph = stay.__node__, stay.__node__.graph
    node["split"] = "x"
    for write, what in (
        (graph.push, node),
        (graph.delete, node),
        (graph.run, "CREATE ()"),
        (graph.update, "CREATE ()"),
    ):
        with pytest.raises(py2neo.errors.ClientError, match="AccessMode"):
            write(what)
    assert snapshot(hm) == before

    assert hm.objects.stay("s0-0").diagnoses[0].embedding is None
    load_rows(hm, tmp_path, clinic_rows(40))
    hm.train(epochs=1, metapaths="none")
    assert hm.objects.concept("diag:icd10cm:I50.9").embedding == embeddings(hm)["diag:icd10cm:I50.9"]


def test_the_example_notebook_runs(hospital, monkeypatch):
    monkeypatch.setenv("HETEROMED_HOME", str(hospital.home.folder))
    notebook = nbformat.read(Path(__file__).parent.parent / "examples" / "tour.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=180).execute()
    printed = [
        it.text for cell in notebook.cells for it in cell.get("outputs", []) if it.get("name") == "stdout"
    ]
    total, score = map(float, printed[0].split())
    assert total == pytest.approx(score, abs=0.002)
    assert len(hospital.gds.graph.list()) == 0


def test_vectors_in_every_form(hm, cli, tmp_path):
    names = {"cough": FORMULA, "fever": AWKWARD}
    rows = [[f"={row[0]}", *row[1:], names.get(row[5], "")] for row in clinic_rows(40)]
    load_rows(hm, tmp_path, rows, [*EVENT_HEADER, "name"])
    hm.train(epochs=1, metapaths="none")
    stored = dict(sorted(embeddings(hm).items()))
    named = dict(hm.graph.read("MATCH (c:Concept) RETURN c.id, c.name").values)
    for file in ("v.csv", "v.parquet", "v.vec", "v.tsv"):
        assert cli(hm, "export", "vectors", tmp_path / file).exit_code == 0
        assert (tmp_path / file).stat().st_mode & 0o077 == 0

    frame, table = pl.read_parquet(tmp_path / "v.parquet"), read_csv(tmp_path / "v.csv")
    assert frame.select("id", "name").rows() == [(id, named[id]) for id in stored]
    assert {FORMULA, named["symp:local:fever"]} <= {*frame["name"]}
    assert [row["name"] for row in table] == [f"'{it}" if it == FORMULA else it for it in frame["name"]]
    header, *lines = (line.split(" ") for line in (tmp_path / "v.vec").read_text("utf-8").splitlines())
    vectors = np.array(list(stored.values()))
    assert tuple(map(int, header)) == vectors.shape
    for found in (
        frame[:, 6:].to_numpy(),
        [list(row.values())[6:] for row in table],
        [line[1:] for line in lines],
        np.loadtxt(tmp_path / "v.tsv"),
    ):
        np.testing.assert_allclose(np.array(found, float), vectors, rtol=1e-6)
    labels = [line.split("\t") for line in (tmp_path / "v.metadata.tsv").read_text("utf-8").splitlines()]
    assert [line[1] for line in labels] == ["id", *stored]
    assert {len(line) for line in labels} == {6}
    assert f"'{FORMULA}" in [line[0] for line in labels]

    hm.export_cohort(tmp_path / "all.csv")
    assert read_csv(tmp_path / "all.csv")[0]["patient"] == "'=p0"


def test_cohorts_and_predictions(hospital, cli, tmp_path):
    expected = hospital.query(
        "MATCH (s:Stay {split: 'train'})-[:HAS_DIAGNOSIS]->(d) WHERE d.code STARTS WITH '428' AND s.age >= 65 "
        "RETURN DISTINCT s.id AS id ORDER BY id"
    )["id"]
    for file in ("c.csv", "c.parquet"):
        cli(
            hospital,
            "export",
            "cohort",
            tmp_path / file,
            "--concept",
            "428",
            "--where",
            "age>=65",
            "--split",
            "train",
        )
    cohort = pl.read_parquet(tmp_path / "c.parquet")
    assert (
        list(cohort["stay"]) == [row["stay"] for row in read_csv(tmp_path / "c.csv")] == list(expected) != []
    )
    assert cohort["diagnosis_codes"].str.contains("428").all()
    assert cohort["age"].min() >= 65
    assert cohort["start"].dtype == pl.Datetime
    assert set(cohort["sex"]) == {"Female", "Male"}

    cli(hospital, "export", "predictions", tmp_path / "p.parquet", "--split", "test", "--top", 3)
    assert pl.read_parquet(tmp_path / "p.parquet").to_dicts() == hospital.predict(
        split="test", top=3
    ).to_dict("records")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("vectors kept.csv", "--force"),
        ("vectors missing/v.csv", "no folder"),
        ("vectors v.xlsx", "--format"),
        ("vectors v.csv --kind drugz", "Unknown kind"),
        ("cohort c.vec", "--format"),
        ("cohort c.csv --concept nonsense", "No stay has"),
        ("cohort c.csv --where agee>3", "age"),
        ("cohort c.csv --where age>300", "Widen"),
    ],
)
def test_a_refused_export_leaves_no_file(hospital, cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    Path("kept.csv").write_text("mine")
    result = cli(hospital, "export", *words.split())
    assert (result.exit_code, message in result.output) == (1, True)
    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [("kept.csv", "mine")]


@given(st.text("=+-@\t\r\n 1.eA(", max_size=6))
def test_no_text_becomes_a_formula(text):
    cell = csv_cell(text)
    assert cell in (text, f"'{text}")
    if cell.lstrip().startswith(tuple("=+-@")):
        assert np.isfinite(float(cell))


def test_a_notebook_can_show_the_signature_of_every_verb():
    verbs = {"connect": heteromed.connect, **dict(inspect.getmembers(HeteroMed, inspect.isfunction))}
    parameters = {name: inspect.signature(verb).parameters for name, verb in verbs.items()}
    assert "home" in parameters["connect"] and "top" in parameters["rank"]
