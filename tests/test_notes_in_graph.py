import json

import numpy as np
import pytest

from helpers import clinic_rows, counts, links_of, load_rows, reduced, snapshot, write_csv
from heteromed import InputError, NotFoundError
from heteromed.simulation.clinic import PAPER_SCALE, Clinic
from heteromed.simulation.stays import draw_events, draw_stays

SYMPTOMS = "MATCH (s:Stay)-[r:HAS_SYMPTOM]->(c) RETURN s.id, c.code, r.hour ORDER BY s.id, c.code"


def test_notes_add_present_symptoms_and_their_text_is_not_stored(hm, tmp_path):
    load_rows(
        hm,
        tmp_path,
        [["p", "1", "symp", "rash", 0]],
        ["patient", "stay", "kind", "code", "hour"],
        dataset="ward",
    )
    notes = [
        ["1", 'HPI: Mrs "Zebra" has fever,\nno cough.\n\nHospital Course: seizure'],
        ["2", "dizzy"],
        ["2", "Plan: treat the tremor"],
        ["", "nausea"],
    ]
    loaded = hm.load("notes", write_csv(tmp_path / "notes.csv", ["Stay", "Text"], notes))
    assert hm.graph.read(SYMPTOMS).values == [("1", "fever", 0), ("1", "rash", 0), ("2", "dizziness", None)]
    assert (loaded.dataset, counts(loaded, "left out")) == ("ward", {"note": 2})
    assert "1 of them have no headings" in loaded.notes[0]
    assert "Zebra" not in "".join(snapshot(hm))


def test_a_folder_of_notes_and_a_lexicon_that_the_database_keeps(hm, tmp_path):
    (tmp_path / "own.lexicon").write_text("brain fog: fuzzy head\n")
    (tmp_path / "7.txt").write_bytes("CC: fuzzy head, café-au-lait".encode("cp1252"))
    hm.load("notes", tmp_path, lexicon=tmp_path / "own.lexicon")
    assert hm.graph.read(SYMPTOMS).values == [("7", "brain fog", 0)]
    assert counts(hm.load("notes", tmp_path), "change") == {"unchanged": 1}
    assert list(hm.extract_symptoms(tmp_path).iloc[0]) == [
        "7.txt",
        4,
        14,
        "fuzzy head",
        "brain fog",
        "present",
    ]


def test_extract_prints_offsets_into_the_original_text(hm, cli, tmp_path):
    text = "  Café.\r\nNo N/V, but dizzy."
    (tmp_path / "notes.jsonl").write_text(json.dumps({"id": 5, "text": text}))
    for path in (
        tmp_path / "notes.jsonl",
        write_csv(tmp_path / "notes.csv", ["note_id", "text"], [[5, text]]),
    ):
        rows = json.loads(cli(hm, "symptoms", "extract", path, "--format", "json").stdout)
        assert [(row["note"], text[row["start"] : row["end"]], row["code"], row["status"]) for row in rows] == [
            ("5", "N/V", "nausea", "negated"), ("5", "N/V", "vomiting", "negated"), ("5", "dizzy", "dizziness", "present"),
        ]  # fmt: skip


def test_the_simulated_notes_give_back_exactly_the_symptoms_on_arrival(hospital_files):
    """They also hold denied, family and later symptoms, addenda, and notes in error."""
    random, clinic = np.random.default_rng(0), Clinic(700 / PAPER_SCALE)
    drawn = draw_events(clinic, draw_stays(700, random), random)["symptoms"]
    expected = {
        (str(20_000_001 + stay), f"symp:local:{clinic.names['symptoms'][n]}") for stay, n in drawn.rows()
    }
    records = reduced("mimic3", hospital_files)
    assert {link for link in links_of(records) if link[1].startswith("symp:")} == expected
    reasons = {why for _, kind, why in records.left_out if kind == "note"}
    assert reasons == {"marked as recorded in error", "no section known on arrival"}


def test_mining_reads_training_stays_only(hm, tmp_path, monkeypatch):
    load_rows(hm, tmp_path, clinic_rows(30))
    splits = dict(hm.query("MATCH (s:Stay) RETURN s.id, s.split").values)
    path = write_csv(tmp_path / "notes.csv", ["stay", "text"], [*splits.items(), ("unloaded", "unloaded")])
    read = []
    monkeypatch.setattr("heteromed_loaders.notes.mining.mine", lambda texts, *_: read.extend(texts) or [])
    hm.mine_symptoms(path, output=tmp_path / "mined.txt")
    assert read == [split for split in splits.values() if split == "train"]
    with pytest.raises(InputError, match="may hold your edits"):
        hm.mine_symptoms(path, output=tmp_path / "mined.txt")
    with pytest.raises(NotFoundError, match="--outside"):
        hm.mine_symptoms(path, output=tmp_path / "other.txt", prefix="x-")


def test_ranking_from_text_uses_what_is_present_and_says_so(hospital, cli):
    result = cli(
        hospital, "rank", "--text", "three days of fever and cough, no chest pain", "--format", "json"
    )
    assert json.loads(result.stdout) == hospital.rank(findings=["fever", "cough"]).to_dict("records")
    assert "486" in [row["code"] for row in json.loads(result.stdout)[:2]]
    assert "'chest pain' (chest pain): negated" in result.stderr
    assert "Ranking from: fever (symp:local:fever); cough" in result.stderr
    assert "No finding is left" in cli(hospital, "rank", "--text", "no fever").stderr
