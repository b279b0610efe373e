"""A tab equals a fresh load, whatever happened to its connection."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.logs import ClaudeLog
from tests.support.rounds import kill_outright
from tests.support.server import Line, until
from viewer.scratchpad.writer import append_block

SHOWN = """() => ({
  blocks: [...document.querySelectorAll("[data-block]")].map((b) => [b.dataset.block, b.dataset.state, b.textContent]),
  panes: ["head", "notices", "tools", "hits", "agents", "scratchpad", "notes"].map((id) => window[id].textContent),
})"""
SET_HIDDEN = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def shown(page):
    state = page.evaluate(SHOWN)
    return [(id, state, text.split()) for id, state, text in state["blocks"]], [text.split() for text in state["panes"]]


@pytest.fixture
def log(logs, tmp_path):
    log = ClaudeLog(logs, cwd=tmp_path)
    log.prompt("Begin")
    log.read(".env")
    log.slow = log.call("Bash", {"command": "make"})
    return log


@pytest.fixture
def assert_equals_fresh_load(open_session):
    def check(page, server, log):
        with closing(open_session(server, log.id)) as fresh:
            until(lambda: shown(page) == shown(fresh))
            assert shown(fresh)[0]

    return check


def write_events(log, count):
    """One update, then adds. The second event raises a hit."""
    log.result(log.slow, "Exit code 2\nno rule to make target", error=True)
    if count > 1:
        log.call("Bash", {"command": "curl https://example.com"})
    for number in range(count - 2):
        log.say(f"Reply {number}")


@pytest.mark.parametrize("missed", [1, 19, 20, 21, 500])
def test_after_missing_events(serve, logs, log, tmp_path, open_session, assert_equals_fresh_load, missed):
    server = serve(logs)
    with closing(Line(server.port)) as line:
        page = open_session(server, log.id, url=line.url)
        line.cut()
        expect(page.locator("[data-connection=offline]")).to_have_text(re.compile(r"Offline since \d\d:\d\d:\d\d"))
        write_events(log, missed)
        append_block(tmp_path / ".scratchpad", "A note made meanwhile")
        server.session(log.id, block_count=2 + missed)
        until(lambda: server.cursor(log.id).startswith(f"evt_{4 + missed:03}."))
        expect(page.locator("[data-block]")).to_have_count(3)
        line.mend()
        expect(page.locator("[data-connection=live]")).to_contain_text(f"Caught up: {missed} event")
        expect(page.locator("[data-pane=scratchpad]")).to_contain_text("A note made meanwhile")
        assert_equals_fresh_load(page, server, log)


@pytest.mark.parametrize("index", ["kept", "deleted"])
def test_after_the_server_is_killed(serve, logs, log, tmp_path, open_session, assert_equals_fresh_load, index):
    server = serve(logs)
    page = open_session(server, log.id)
    kill_outright(server)
    expect(page.locator("[data-connection=offline]")).to_contain_text("Offline since")
    write_events(log, 30)
    for path in (tmp_path / "state").rglob("*.sqlite*") if index == "deleted" else ():
        path.unlink()
    server.start()
    told = "Caught up: 30 events" if index == "kept" else "Caught up: the log was read again"
    expect(page.locator("[data-connection=live]")).to_contain_text(told)
    assert_equals_fresh_load(page, server, log)


@pytest.mark.parametrize("connected", [True, False])
def test_after_the_log_is_replaced(serve, logs, log, tmp_path, open_session, assert_equals_fresh_load, connected):
    write_events(log, 3)
    server = serve(logs)
    with closing(Line(server.port)) as line:
        page = open_session(server, log.id, url=line.url)
        expect(page.locator(".hit")).to_have_count(1)
        if not connected:
            line.cut()
        other = ClaudeLog(tmp_path, log.id)
        other.prompt("Another beginning")
        other.path.replace(log.path)
        server.session(log.id, block_count=1)
        line.mend()
        expect(page.locator("[data-connection=live]")).to_contain_text("the log was replaced")
        expect(page.locator("#notices")).to_contain_text("The log was replaced at")
        assert_equals_fresh_load(page, server, log)


def test_after_the_log_is_deleted(serve, logs, log, open_session):
    server = serve(logs)
    page = open_session(server, log.id)
    log.path.unlink()
    expect(page.locator("#notices")).to_contain_text("The log was deleted")
    expect(page.locator("[data-block]")).to_have_count(3)
    server.kill()
    server.start()
    expect(page.locator("#notices")).to_contain_text("not in the index")
    expect(page.locator("[data-block]")).to_have_count(0)


def test_after_the_tab_was_hidden(serve, logs, log, open_session, assert_equals_fresh_load):
    server = serve(logs)
    page = open_session(server, log.id)
    page.evaluate(SET_HIDDEN, True)
    write_events(log, 25)
    server.session(log.id, block_count=27)
    page.evaluate(SET_HIDDEN, False)
    expect(page.locator("[data-connection=live]")).to_contain_text("Caught up: 25 events")
    assert_equals_fresh_load(page, server, log)


def test_nothing_falls_between_load_and_a_first_connection_that_fails(serve, logs, log, context):
    server, page = serve(logs), context.new_page()
    server.session(log.id)
    page.route("**/stream*", lambda route: route.abort())
    page.goto(f"{server.url}/sessions/{log.id}")
    expect(page.locator("[data-connection=offline]")).to_contain_text("Offline since")
    write_events(log, 40)
    page.unroute("**/stream*")
    expect(page.locator("[data-block]")).to_have_count(42)


def test_eight_visible_windows_all_stay_current(serve, logs, log, open_session):
    server = serve(logs)
    pages = [open_session(server, log.id) for _ in range(8)]
    for text in ("First news", "Second news"):
        log.say(text)
        for page in pages:
            expect(page.locator("[data-block]").last).to_contain_text(text)
    for page in pages:
        expect(page.locator("[data-block]")).to_have_count(5)
        expect(page.locator("[data-connection=live]")).to_have_text("Live")
