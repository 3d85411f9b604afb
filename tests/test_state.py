"""A state's wide export, and loads that pass through memory a portion at a time."""

import polars as pl
import pytest

from helpers import clinic_rows, counts, load_rows, records_snapshot, wipe
from heteromed import InputError
from heteromed_loaders import spool


@pytest.fixture
def small_portions(monkeypatch):
    def shrink():
        monkeypatch.setattr(spool, "ROWS_AT_ONCE", 600)
        monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 1)

    return shrink


def test_a_simulated_state_loads_with_the_shipped_mapping(hm, cli, tmp_path):
    assert "--mapping state-ed" in cli(hm, "simulate", tmp_path, "--stays", 600, "--form", "state").output
    visits = pl.read_csv(tmp_path / "state_ed_0001.csv.gz", infer_schema=False)
    assert sum(name.startswith("DX") for name in visits.columns) == 25
    loaded = hm.load("table", tmp_path, mapping="state-ed")
    codes = visits.select(pl.concat_list("^(DX|ECAUSE)[0-9]+$").list.drop_nulls().list.n_unique()).to_series()
    patients = visits["patient_id"].n_unique()
    expected = {
        "stays": 600,
        "patients": patients,
        "diag": codes.sum(),
        "age": 600,
        "gender": 600,
        "eth": 600,
    }
    assert expected.items() <= counts(loaded, "loaded").items()
    assert loaded.dataset == "simulated"
    primary = hm.graph.read(
        "MATCH (s)-[:HAS_DIAGNOSIS {priority: 1}]->(d) RETURN s.id, replace(d.code, '.', '')"
    )
    assert dict(primary.values) == dict(
        visits.select(pl.format("{}-{}", "patient_id", "visit_order"), "DX1").rows()
    )
    steps = hm.graph.read("MATCH (a)-[:NEXT]->(b) RETURN b.position - a.position, count(*)").values
    assert list(map(tuple, steps)) == [(1, 600 - patients)]


def test_many_portions_give_the_same_graph_and_report_as_one(hm, tmp_path, small_portions):
    rows = clinic_rows()

    def load_in_two_steps():
        wipe(hm)
        load_rows(hm, tmp_path, [row for row in rows if row[1].endswith("-1")])
        loaded = load_rows(hm, tmp_path, rows)
        return records_snapshot(hm), loaded.counts.to_dict(), loaded.samples.to_json()

    at_once = load_in_two_steps()
    small_portions()
    assert load_in_two_steps() == at_once
    assert counts(load_rows(hm, tmp_path, rows), "change") == {"unchanged": 180}


def test_a_refusal_in_the_last_portion_comes_before_any_write(hm, tmp_path, small_portions):
    small_portions()
    rows = clinic_rows()
    load_rows(hm, tmp_path, [row for row in rows if row[0] == "p99"], dataset="other")
    before = records_snapshot(hm)
    with pytest.raises(InputError, match="already used by data set 'other'"):
        load_rows(hm, tmp_path, rows)
    assert records_snapshot(hm) == before
