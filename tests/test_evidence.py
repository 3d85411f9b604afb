"""Baselines, intervals, targets, calibration, ablations and the audit."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from helpers import clinic_rows, load_rows, snapshot, write_csv
from heteromed.evaluation.ablate import Trials
from heteromed.evaluation.intervals import Resampler
from heteromed_loaders.terminology.groups import Grouper


def test_intervals_resample_patients_and_not_stays():
    values = np.random.default_rng(0).normal(size=400)
    widths = []
    for copies in (1, 9):
        cells = (
            Resampler(np.repeat(np.arange(400), copies))
            .means({"x": np.repeat(values, copies)})["x"]
            .cells("x")
        )
        widths.append(cells["x_high"] - cells["x_low"])
    assert widths[0] == pytest.approx(widths[1])
    assert widths[0] == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=30))
def test_auroc_is_scikit_learn_s_also_with_ties(cases):
    truth, scores = map(np.array, zip(*cases, (True, 1), (False, 1), strict=True))
    assert Resampler(np.arange(len(truth))).auroc(truth, scores).value == pytest.approx(
        roc_auc_score(truth, scores)
    )


def test_a_variant_is_recommended_only_beyond_the_noise():
    def merits(gain, seed):
        return np.random.default_rng([seed, int(gain * 2000)]).normal(gain, 1, 500)

    trials = Trials(merits, Resampler(np.arange(500)), seeds=3)
    alike = trials.compared("", {str(n): n / 2000 for n in range(40)} | {"0": 0.02}, "x")
    assert sum(row["verdict"] == "within noise" for row in alike) >= 35
    assert [row["recommended"] for row in trials.compared("", {"a": 0, "b": 0.001, "c": 0.5}, "x")] == [
        False,
        False,
        True,
    ]


def test_every_baseline_is_scored_on_the_same_stays_with_paired_intervals(hospital):
    table = hospital.evaluate(model="default", baselines="all").set_index("model")
    assert list(table.index) == [
        "default",
        "popularity",
        "history",
        "ridge",
        "med2vec",
        "skip-gram",
        "unsupervised",
    ]
    assert table["stays"].nunique() == 1
    assert (table["map@10_low"] <= table["map@10"]).all() and (table["map@10"] <= table["map@10_high"]).all()
    assert table["gain"]["popularity"] == pytest.approx(
        table["map@10"]["default"] - table["map@10"]["popularity"]
    )
    assert table["gain_low"]["popularity"] > 0
    assert table["map@10"]["history"] > table["map@10"]["popularity"]


def test_breakdowns_divide_the_stays_or_their_codes(hospital):
    whole = hospital.evaluate(model="default").iloc[0]
    rows = hospital.evaluate(model="default", by="sex,age,ethnicity,setting,chapter,rarity,recurrence")
    for by in ("sex", "age", "ethnicity", "setting"):
        part = rows[(rows["by"] == by) & (rows["model"] == "default")]
        assert part["stays"].sum() == whole["stays"]
        assert np.average(part["map@10"], weights=part["stays"]) == pytest.approx(whole["map@10"])
    recall = rows[rows["model"] == "history"].set_index("level")["recall@10"]
    assert recall["recurring"] > 0.7 > recall["new"]


def test_cohorts_stand_beside_a_forest_and_mimic_learning(hospital):
    means = hospital.evaluate("cohorts", model="default", baselines="forest,mimic").query("group == 'mean'")
    assert list(means["model"]) == ["default", "ridge", "forest", "mimic"]
    assert (means["auroc"] > 0.55).all()


def test_conformal_sets_from_rank_cover_what_evaluate_says(hospital):
    truth = dict(
        hospital.query("MATCH (s:Stay {split: 'test'})-->(d:Diagnosis) RETURN s.id, collect(d.code)").values
    )
    covered = [
        np.isin(codes, hospital.rank(stay, coverage=0.5)["code"]).mean() for stay, codes in truth.items()
    ]
    stated = hospital.evaluate("coverage", model="default").set_index("asked")["covered"][0.5]
    assert np.mean(covered) == pytest.approx(stated, abs=0.005)
    assert stated == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("system", "code", "groups"),
    [
        ("icd9cm", "428.0", {"categories": "428", "chapters": "390-459", "ccs": "108", "ccsr": "CIR019"}),
        ("icd10cm", "I50.9", {"categories": "I50", "chapters": "I00-I99", "ccs": "108", "ccsr": "CIR019"}),
        ("icd10cm", "J18", {"ccs": "122", "ccsr": "RSP002"}),
    ],
)
def test_both_revisions_of_icd_meet_in_groups(system, code, groups):
    found = {group.scheme: group.code for group, default in Grouper().groups_of(system, code) if default}
    assert found.items() >= groups.items()


def test_targets_and_the_warning_about_two_revisions(hm, tmp_path, caplog):
    rows = []
    for n in range(80):
        failure = ["icd9cm", "428.0"] if n % 2 else ["icd10cm", "I50.9"]
        rows += [
            [n, "diag", *failure, 1],
            [n, "diag", "icd10cm", "R06.02", 2],
            [n, "diag", "icd10cm", "I10", 3],
        ]
        rows.append([n, "symp", "", "edema", ""])
    load_rows(hm, tmp_path, rows, ["stay", "kind", "system", "code", "priority"])

    def ranked(**settings):
        caplog.clear()
        hm.train(epochs=1, dimensions=8, **settings)
        return set(hm.rank(0)["code"]), "two diseases" in caplog.text

    assert ranked(target="categories", symptom_codes=False) == ({"428", "I50", "I10"}, True)
    assert ranked(target="primary") == ({"428.0", "I50.9"}, True)
    assert ranked(target="ccsr", symptom_codes=False) == ({"CIR019", "CIR007"}, False)
    assert hm.explain(0, "CIR019")["contribution"].sum() == pytest.approx(
        hm.rank(0).set_index("code")["score"]["CIR019"]
    )
    assert hm.evaluate(model=hm.models()["name"].iloc[-1])["recall@3"][0] == 1


def test_ahrq_s_file_and_the_plain_table_give_names_and_further_categories(hm, tmp_path, real_data):
    load_rows(hm, tmp_path, [[1, "diag", "icd10cm", "I11.0"]], ["stay", "kind", "system", "code"])

    def categories():
        rows = hm.query("describe", concept="I11.0")
        return rows[rows["place"].str.startswith("ccsr")].set_index("code")["name"].to_dict()

    header = ["ICD-10-CM CODE", "Default CCSR CATEGORY IP", "CCSR CATEGORY 1", "CCSR CATEGORY 1 DESCRIPTION"]
    ahrq = [[f"'{it}'" for it in header], ["'I110'", "'CIR019'", "'CIR019'", "Failing heart"]]
    hm.load_terminology("ccsr", write_csv(tmp_path / "DXCCSR.csv", ahrq[0], ahrq[1:]))
    assert categories() == {"CIR019": "Failing heart"}
    hm.load_terminology("ccsr", real_data("ccsr"))
    assert categories().keys() == {"CIR008", "CIR019"} and categories()["CIR019"] == "Heart failure"


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_ablation_finds_the_input_that_matters_and_publishes_nothing(hm, tmp_path, preset):
    load_rows(hm, tmp_path, [row for row in clinic_rows(200) if row[3] != "lab"])
    before = snapshot(hm)
    only = "inputs" if preset == "paper" else ()
    rows = hm.ablate(preset=preset, seeds=2, epochs=2, dimensions=16, only=only).set_index("variant")
    assert rows["verdict"]["without symp"] == "worse"
    assert rows["verdict"]["without gender"] != "worse"
    assert preset == "paper" or {"pres", "symp-diag"} <= set(rows.index)
    assert snapshot(hm) == before


def problems(hm, **options):
    return dict(hm.audit(**options).query("result != 'ok'")[["check", "result"]].values)


def test_the_audit_finds_each_planted_leak_and_nothing_before(hm, tmp_path):
    dice = random.Random(0)
    rows = [row for row in clinic_rows() if row[3] == "diag" or dice.random() < 0.7]
    load_rows(hm, tmp_path, rows)
    hm.train(epochs=1, dimensions=8)
    assert problems(hm) == {}
    assert problems(hm, within=24) == {"inputs after the cut-off": "leak"}

    def planted(cypher, undoing):
        hm.graph.write(cypher)
        found = problems(hm)
        hm.graph.write(undoing)
        return found

    assert planted(
        "MATCH (p:Patient {split: 'test'})-->(s:Stay {position: 2}) WITH s LIMIT 1 SET s.split = 'validation', s.moved = true",
        "MATCH (s:Stay {moved: true}) SET s.split = 'test'",
    ) == {"patients in two splits": "leak"}
    assert planted(
        "MATCH ()-[r:LAB_DIAG]->() SET r.stays = r.stays + 1",
        "MATCH ()-[r:LAB_DIAG]->() SET r.stays = r.stays - 1",
    ) == {"held-out stays in metapaths": "leak"}
    assert planted(
        "MATCH (s:Symptom) SET s.stays_1 = s.stays_1 + 1", "MATCH (s:Symptom) SET s.stays_1 = s.stays_1 - 1"
    ) == {"held-out or late events in the model": "leak"}

    for split in ("train", "test"):
        load_rows(
            hm,
            tmp_path,
            [[split, "lab", f"rare {n}"] for n in range(8)],
            ["stay", "kind", "code"],
            split=split,
        )
    assert problems(hm) == {"duplicate stays across splits": "warning"}
    load_rows(
        hm, tmp_path, rows + [[*row[:3], "hist", "", "pump trouble", 0] for row in rows if row[5] == "I50.9"]
    )
    assert "pump trouble" in hm.audit().set_index("check")["example"]["a finding all but equals a diagnosis"]
