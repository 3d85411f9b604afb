"""Real Chromium, for the tests of pages."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Install Chromium to test pages.")
    with sync_playwright() as playwright:
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        browser = playwright.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=not as_root
        )
        yield browser.new_page(viewport={"width": 1280, "height": 800})
        browser.close()


@pytest.fixture
def requests(page):
    """Each address that the page asks for and its security policy lets through."""
    sent = []
    page.on("request", lambda request: sent.append(request.url))
    page.on("requestfailed", lambda request: request.failure == "csp" and sent.remove(request.url))
    page.on("websocket", lambda socket: sent.append(socket.url))
    return sent
