from collections import Counter, defaultdict

import pytest

from helpers import clinic_rows, load_rows, snapshot
from heteromed import InputError, NotFoundError, metapaths
from heteromed_loaders.splits import split_of_new_patient


def expected_pairs(source, target, least):
    stays = defaultdict(set)
    for patient, stay, _, kind, _, code, _ in clinic_rows():
        if split_of_new_patient(patient, None) == "train":
            stays[stay].add((kind, code))
    pairs = Counter(
        (a, b)
        for events in stays.values()
        for kind, a in events
        for other, b in events
        if (kind, other) == (source, target) and (source != target or a < b)
    )
    return {pair: count for pair, count in pairs.items() if count >= least}


def stored_pairs(hm, link):
    rows = hm.graph.read(f"MATCH (a)-[r:{link}]->(b) RETURN a.code, b.code, r.stays").values
    assert len(rows) == len({row[:2] for row in rows})
    return {row[:2]: row[2] for row in rows}


def test_pairs_count_training_stays_only(hm, tmp_path):
    load_rows(hm, tmp_path, clinic_rows())
    built = hm.build_metapaths("diag-lab", "symp-symp", "Symptom-pres", min_stays=1)
    assert list(built["name"]) == ["lab-diag", "symp-symp", "symp-pres"]
    for name, pairs, paths in built[["name", "pairs", "paths"]].values:
        expected = expected_pairs(*name.split("-"), least=1)
        assert stored_pairs(hm, name.replace("-", "_").upper()) == expected
        assert (pairs, paths) == (len(expected), sum(expected.values()))


def test_a_rebuild_replaces_the_pairs_and_a_dry_run_only_counts_them(hm, tmp_path):
    load_rows(hm, tmp_path, clinic_rows())
    hm.build_metapaths("lab-diag", min_stays=1)
    before = snapshot(hm)
    assert hm.build_metapaths("lab-diag", min_stays=6, dry_run=True)["pairs"][0] == len(
        expected_pairs("lab", "diag", 6)
    )
    assert snapshot(hm) == before
    hm.build_metapaths("lab-diag", min_stays=6)
    assert stored_pairs(hm, "LAB_DIAG") == expected_pairs("lab", "diag", 6)
    hm.drop_metapath("lab-diag")
    assert stored_pairs(hm, "LAB_DIAG") == {}
    with pytest.raises(NotFoundError, match="has not been built"):
        hm.drop_metapath("lab-diag")


def test_an_interrupted_build_leaves_the_old_one_in_force(hm, tmp_path, monkeypatch):
    load_rows(hm, tmp_path, clinic_rows())
    hm.build_metapaths("lab-diag", min_stays=1)
    current = "MATCH (m:Metapath) MATCH ()-[r:LAB_DIAG {build: m.build}]->() RETURN count(r)"
    with monkeypatch.context() as patch:
        pair_up = metapaths._pair_up
        patch.setattr(metapaths, "_pair_up", lambda *arguments: pair_up(*arguments) and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            hm.build_metapaths("lab-diag", min_stays=6)
    assert hm.graph.read(current).scalar() == len(expected_pairs("lab", "diag", 1))
    hm.build_metapaths("lab-diag")
    assert stored_pairs(hm, "LAB_DIAG") == expected_pairs("lab", "diag", 1)


def test_a_kind_that_the_data_lacks_is_skipped_and_an_unknown_one_refused(hm, tmp_path):
    load_rows(hm, tmp_path, [row for row in clinic_rows() if row[3] != "lab"])
    states = dict(hm.build_metapaths()[["name", "state"]].values)
    assert states.pop("symp-diag") == "built"
    assert set(states.values()) == {"skipped: no lab events in training stays"}
    with pytest.raises(InputError, match="Unknown kind 'drug'"):
        hm.build_metapaths("symp-drug")
