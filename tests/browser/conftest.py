import os
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.server import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="package")
def browser():
    """With no browser the tests fail, and are never skipped: `make test` installs one."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=path)) as launched:
        yield launched


@pytest.fixture
def context(browser):
    faults = []

    def on_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with closing(browser.new_context(viewport={"width": 1400, "height": 800}, timezone_id="Asia/Tokyo")) as opened:
        opened.on("weberror", lambda error: faults.append(error.error))
        opened.on("console", on_console)
        opened.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield opened
    assert faults == []


@pytest.fixture
def open_session(context):
    def opened(server, session, query="", url=None):
        server.session(session)
        page = context.new_page()
        page.goto(f"{url or server.url}/sessions/{session}{query}")
        expect(page.locator("[data-connection=live]")).to_be_visible()
        return page

    return opened
