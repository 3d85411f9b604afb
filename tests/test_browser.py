"""An analyst pastes the catalogue's ranking query into a real Neo4j Browser."""

import os
import shutil
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect, sync_playwright

from heteromed_cypher.catalogue import query_named

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Install Chromium to test Neo4j Browser.")
    with sync_playwright() as playwright:
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=not as_root
        )
        yield browser.new_page(viewport={"width": 1280, "height": 800})
        browser.close()


def log_in(page, hm):
    page.goto(hm.home.browser_url())
    page.get_by_test_id("password").fill(hm.graph.address.password)
    page.get_by_test_id("connect").click()
    expect(page.get_by_text("You are connected as user")).to_be_visible(timeout=60_000)


def run(page, text):
    page.locator("#monaco-main-editor").click()
    page.keyboard.insert_text(text)
    page.keyboard.press("Control+Enter")


def test_a_pasted_query_ranks_a_stay_and_nothing_leaves_the_machine(hospital, page):
    sent, blocked = [], []
    page.on("request", lambda request: sent.append(request.url))
    page.on("requestfailed", lambda request: request.failure == "csp" and blocked.append(request.url))
    page.on("websocket", lambda socket: sent.append(socket.url))
    log_in(page, hospital)
    run(page, ':param {stay: "20000001", top: 10}')
    expect(page.get_by_test_id("frame").first).to_contain_text("Successfully set your parameters")
    run(page, query_named("rank").text)
    rows = page.get_by_test_id("frame").first.locator("tbody tr")
    expect(rows).to_have_count(10, timeout=60_000)
    for row, code in zip(rows.all(), hospital.rank("20000001")["code"], strict=True):
        expect(row).to_contain_text(f'"{code}"')
    assert {urlparse(url).hostname for url in set(sent) - set(blocked)} <= {"127.0.0.1", None}
