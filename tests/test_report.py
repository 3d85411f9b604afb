"""The report tells what `evaluate` does, and nothing about any one patient."""

import re
from html import unescape

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from playwright.sync_api import expect

from helpers import EVENT_HEADER, clinic_rows, load_rows, write_csv
from heteromed.report.disclosure import FEWEST, POOL, Disclosure
from heteromed.report.projections import huddles

pytest_plugins = ["pages"]

GUARDED = Disclosure(FEWEST)
COUNTS = st.integers(0, 14) | st.integers(0, 300)
MARKUP = '<img src=x onerror=alert(1)> $\\frac{ "a" & `b`'


def tells_nothing(hidden):
    return sum(hidden) == 0 or (sum(hidden) >= FEWEST and np.count_nonzero(hidden) > 1)


@given(st.lists(COUNTS, max_size=8))
def test_a_total_gives_no_withheld_count_away(counts):
    withheld = GUARDED.withheld(counts)
    shown = [count for place, count in enumerate(counts) if place not in withheld]
    assert all(count == 0 or count >= FEWEST for count in shown)
    assert tells_nothing([counts[place] for place in withheld]) or sum(counts) < FEWEST
    assert withheld == set() or any(0 < count < FEWEST for count in counts)
    assert Disclosure(1).withheld(counts) == set()


@given(arrays(np.int64, (4, 4), elements=COUNTS))
def test_neither_a_row_nor_the_diagonal_gives_a_withheld_cell_away(counts):
    rows = [row for row in range(4) if counts[row].sum() >= FEWEST]
    hidden = GUARDED.withheld_in_square(counts, rows)
    assert all(count == 0 or count >= FEWEST for count in counts[~hidden])
    assert all(tells_nothing(counts[row][hidden[row]]) for row in rows)
    assert (
        tells_nothing(counts.diagonal()[hidden.diagonal()]) or not counts.diagonal()[~hidden.diagonal()].any()
    )


def test_counts_are_pooled_rounded_or_worded():
    assert GUARDED.pooled({"a": 50, "b": 3, "c": 12}) == {"a": 50, POOL: 15}
    assert GUARDED.pooled({"a": 4, "b": 3}) == {}
    assert [GUARDED.rough(it) for it in (0, 10, 11, 46_641)] == ["0", "<11", "20", "46,640"]
    assert [GUARDED.part(it, 100) for it in (5, 50, 97, 100)] == ["<11", "50", "nearly all", "100"]


@given(st.integers(0, 200))
def test_each_dot_stands_for_enough_visits(count):
    groups = huddles(np.random.default_rng(count).normal(size=(count, 2)), FEWEST)
    assert all(FEWEST <= len(group) < 2 * FEWEST for group in groups)
    assert sum(map(len, groups)) == (count if count >= FEWEST else 0)


def text_of(path):
    return unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", path.read_text("utf-8"), flags=re.DOTALL))


def test_the_hospitals_report_in_chromium(hospital, cli, page, requests, tmp_path):
    path = tmp_path / "report.html"
    assert cli(hospital, "report", path).exit_code == 0
    assert path.stat().st_mode & 0o077 == 0
    assert "exists" in cli(hospital, "report", path).output
    ids = hospital.query("MATCH (n:Patient|Stay) RETURN n.id AS id")["id"]
    assert not set(ids) & set(re.findall(r"\w+", text_of(path)))

    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.goto(path.as_uri())
    expect(page.locator("header")).to_contain_text("Simulated records")
    scored = hospital.evaluate(model="default").iloc[0]
    interval = f"{scored['map@10']:.3f} ({scored['map@10_low']:.3f} to {scored['map@10_high']:.3f})"
    expect(page.locator(".brief")).to_contain_text(f"MAP@10 is {interval} on {scored['stays']} test stays")
    assert page.locator("h3").all_inner_texts() == [
        "Records", "Cohort", "Ranking", "Where it fails", "Disease groups", "Calibration", "Conformal sets", "Treatments",
        "Coding review", "Map of the embeddings", "Worked cases", "Training", "Settings and provenance", "Audit",
    ]  # fmt: skip
    assert "Not measured" not in text_of(path)
    assert not [
        it
        for it in page.locator("section:not(:has(h3:text('Conformal'))) td:not(.words)").all_text_contents()
        if re.match(r"([1-9]|10)( |$)", it)
    ]

    dot = page.locator(".dot.Diagnosis").last
    expect(dot.locator("text")).to_be_hidden()
    page.get_by_label("Lab").uncheck()
    expect(page.locator(".dot.Lab").first).to_be_hidden()
    dot.locator("circle").hover()
    expect(dot.locator("text")).to_be_visible()
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert (requests, problems) == ([path.as_uri()], [])


def test_names_stay_text_and_rare_things_stay_out(hm, page, tmp_path):
    rows = [[*row[:5], MARKUP, row[6]] if row[5] == "cough" else row for row in clinic_rows(500)]
    stays = sorted({tuple(row[:3]) for row in rows})
    rows += [[*stay, "symp", "", "bitten by a llama", 0] for stay in stays[:10]]
    rows += [
        [*stay, "eth", "", "Lilliputian" if n % 100 == 0 else f"{n % 2}{MARKUP}", ""]
        for n, stay in enumerate(stays)
    ]
    hm.load("events", write_csv(tmp_path / "Jane Roe.csv", EVENT_HEADER, rows))
    hm.train(epochs=3, where="id!=s7-1")
    hm.train(task="next-visit", epochs=1)
    guarded = hm.report(tmp_path / "guarded.html")
    whole = hm.report(tmp_path / "whole.html", identifiable=True, model=hm.models()["name"][0])
    for secret in ("llama", "Lilliputian", "Jane", r"\bs\d+-\d\b"):
        assert re.search(secret, text_of(whole))
        assert not re.search(secret, guarded.read_text("utf-8"), re.IGNORECASE)

    page.goto(guarded.as_uri())
    assert page.locator("img").count() == 0
    assert MARKUP in page.locator(".dot title").all_text_contents()
    assert f"1{MARKUP}" in page.locator("td").all_text_contents()
    expect(page.locator("header")).not_to_contain_text("Simulated")
    scored = hm.evaluate(task="next-visit").iloc[0]
    expect(page.locator(".brief")).to_contain_text(f"Log loss is {scored['log_loss']:.3f}")
    for words in ("Confusion matrix", "t-SNE after PCA", "Visits of each patient"):
        expect(page.locator("main")).to_contain_text(words)


def test_a_hundred_stays(hm, tmp_path):
    load_rows(hm, tmp_path, clinic_rows(67))
    hm.train(name="tiny", epochs=1, dimensions=8, treatments="none", inputs="symp,gender")
    hm.train(task="next-visit", epochs=1)
    twelve = text_of(hm.report(tmp_path / "twelve.html"))
    assert "on 12 test stays" in twelve
    assert "fewer than 11 next visits" in twelve
    whole = text_of(hm.report(tmp_path / "whole.html", identifiable=True))
    assert "Confusion matrix" in whole
    assert not re.search(r"\b(nan|None)\b(?!,)", twelve + whole)
    nine = text_of(hm.report(tmp_path / "nine.html", split="validation", model="tiny", ablations=True))
    assert "fewer than 11 validation stays" in nine
    assert "MAP@10 is" not in nine
    assert "without symp" in nine
