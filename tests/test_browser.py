"""An analyst opens a real Neo4j Browser, and clicks or pastes the catalogue's queries."""

import re
from html import unescape
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect

from helpers import clinic_rows, load_rows
from heteromed.server.browser import page_names, pages_folder
from heteromed.workbench.style import style
from heteromed_cypher.catalogue import query_named, query_names

pytest_plugins = ["pages"]

AWKWARD = "a \"b\" 'c' `d` {e} <img src=x> &amp; $top \\u0041 // f;  g"
SLOW = 60_000


def log_in(page, hm):
    page.goto(hm.home.browser_url())
    page.get_by_test_id("password").fill(hm.graph.address.password)
    page.get_by_test_id("connect").click()
    expect(page.get_by_text("You are connected as user")).to_be_visible(timeout=SLOW)


def enter(page, text):
    page.locator("#monaco-main-editor").click()
    page.keyboard.insert_text(text)
    page.keyboard.press("Control+Enter")


def click(page, query):
    """Returns the frame of the answer."""
    page.locator(f"pre#{query}").click(timeout=SLOW)
    page.get_by_test_id("editor-Run").click()
    return page.get_by_test_id("frame").first


def queries_in(guide):
    return {
        name: unescape(text)
        for name, text in re.findall(r'<pre [^>]*id="(\w+)"[^>]*>(.*?)</pre>', guide, re.DOTALL)
    }


@pytest.mark.managed
def test_the_guide_opens_and_answers_and_nothing_leaves_the_machine(hospital, cli, page, requests):
    assert hospital.home.browser_url() in cli(hospital, "server", "browser").output
    log_in(page, hospital)
    stay = re.search(r'Stay \{id: "(\w+)"', page.locator("pre#rank").text_content(timeout=SLOW))[1]
    rows = click(page, "rank").locator("tbody tr")
    expect(rows).to_have_count(10, timeout=SLOW)
    for row, code in zip(rows.all(), hospital.rank(stay)["code"], strict=True):
        expect(row).to_contain_text(f'"{code}"')

    enter(page, f':param {{stay: "{stay}", top: 3}}')
    expect(page.get_by_test_id("frame").first).to_contain_text("Successfully set your parameters")
    enter(page, query_named("rank").text)
    expect(rows).to_have_count(3, timeout=SLOW)

    enter(page, "MATCH (it:Diagnosis {code: '401.9'}) RETURN it")
    node = page.get_by_test_id("frame").first.locator("g.node")
    expect(node).to_contain_text("401.9", timeout=SLOW)
    colour = re.search(r"node\.Diagnosis \{ color: (#\w+)", style())[1]
    expect(node.locator("circle.b-outline")).to_have_attribute("fill", colour)
    assert {urlparse(url).hostname for url in requests} <= {"127.0.0.1", None}


def test_each_query_of_the_guide_answers_as_it_stands(hospital, cli, tmp_path):
    folder = tmp_path / "new" / "workbench"
    assert cli(hospital, "export", "browser", folder).exit_code == 0
    queries = queries_in((folder / "guide.html").read_text("utf-8"))
    tasks = {None, *hospital.models().query("active")["task"]}
    assert set(queries) == {name for name in query_names() if query_named(name).task in tasks}
    assert [name for name, text in queries.items() if not hospital.graph.read(text).values] == []
    assert all(
        (folder / f"{name}.cypher").read_text("utf-8") == query_named(name).text for name in query_names()
    )
    assert "--force" in cli(hospital, "export", "browser", folder).output
    assert cli(hospital, "export", "browser", folder / "guide.html").exit_code == 1


@pytest.mark.managed
@pytest.mark.soak
def test_awkward_names_come_through_the_guide(hm, page, tmp_path):
    hm.export_browser(tmp_path / "empty")
    assert "heteromed train" in (tmp_path / "empty" / "guide.html").read_text("utf-8")
    rows = [[row[0], row[1] + AWKWARD, *row[2:]] for row in clinic_rows(60)]
    load_rows(hm, tmp_path, [[*row[:5], row[5] + AWKWARD * (row[3] == "symp"), row[6]] for row in rows])
    hm.train(epochs=2, metapaths="none")
    hm.export_browser(tmp_path / "out")
    hm.refresh_guide()
    for exported, served in zip(
        ("guide.html", "style.grass"), page_names(hm.graph.address.password), strict=True
    ):
        assert (tmp_path / "out" / exported).read_text("utf-8") == (
            pages_folder(hm.home.folder / "neo4j") / served
        ).read_text("utf-8")
    log_in(page, hm)
    expect(page.locator("pre#explain")).to_be_visible(timeout=SLOW)
    assert page.locator("img[src=x]").count() == 0
    answer = click(page, "explain")
    expect(answer.locator("tbody")).to_contain_text("baseline", timeout=SLOW)
    assert AWKWARD in answer.locator("tbody").text_content()
