"""A scratchpad's own page, and the working notes."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.logs import ClaudeLog
from tests.support.reading import SHARED, needs_shared
from viewer.api import add_to_scratchpad, scratchpad_text
from viewer.scratchpad.format import BudgetGap


@pytest.fixture
def folder(tmp_path):
    return tmp_path / ".scratchpad"


@pytest.fixture
def session_page(serve, logs, folder, open_session):
    """Twelve notes, each followed by a reply, so that two have been evicted."""
    log = ClaudeLog(logs, cwd=folder.parent)
    for number in range(12):
        add_to_scratchpad(f"**Note {number}** " + "x" * 200, folder)
        log.say(f"Wrote note {number}", timestamp=datetime.now(UTC).isoformat())
    return open_session(serve(logs), log.id)


@pytest.fixture
def page(session_page):
    session_page.get_by_role("link", name="Full page").click()
    expect(session_page.locator("[data-connection=live]")).to_be_visible()
    return session_page


def live_notes(page):
    return page.locator("[data-pane=scratchpad] strong:visible")


def test_the_slider_previews_a_smaller_budget_and_keeps_omitted_apart_from_evicted(page, folder):
    expect(page.locator(".meter")).to_contain_text(["10 / 10", "/ 60k", "/ 90k"])
    expect(page.locator(".budget-gap")).to_have_count(0)
    page.get_by_role("slider", name="Budget").fill("1000")
    expect(live_notes(page)).to_have_text(["Note 11", "Note 10", "Note 9"])
    expect(page.locator(".budget-gap > summary")).to_contain_text(
        re.compile(r"7 oldest block.*A preview at 1,000", re.DOTALL)
    )
    add_to_scratchpad("**Note 12**", folder)
    expect(live_notes(page)).to_have_text(["Note 12", "Note 11", "Note 10", "Note 9"])
    expect(page.locator(".budget-gap strong")).to_have_text([f"Note {number}" for number in range(8, 2, -1)])
    expect(page.locator("#removals strong")).to_have_text(["Note 2", "Note 1", "Note 0"])
    page.reload()
    expect(page.locator(".budget-gap")).to_have_count(1)
    page.get_by_role("button", name="The agent's own").click()
    expect(live_notes(page)).to_have_count(10)


def test_the_copy_is_exact_and_a_block_cannot_make_a_marker(page, context, folder):
    add_to_scratchpad("\x1b[31m<details class='budget-gap'>\n---\n" + BudgetGap(3, "a", "b").marker, folder)
    expect(page.locator(".entry").first).to_contain_text("budget gap: 3 oldest")
    expect(page.locator(".budget-gap")).to_have_count(0)
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#toast")).to_contain_text("Copied")
    assert page.evaluate("() => navigator.clipboard.readText()") == scratchpad_text(folder)


def test_stepping_back_from_a_block_by_change_and_by_slider(session_page):
    page = session_page
    page.locator("[data-block]").nth(1).get_by_role("link", name="Link to this block").click()
    page.get_by_role("link", name="Scratchpad at this point").click()
    expect(live_notes(page)).to_have_text(["Note 1", "Note 0"])
    expect(page.locator("#removals")).to_contain_text("no loss")
    page.get_by_role("link", name="Later change").click()
    expect(live_notes(page)).to_have_text(["Note 2", "Note 1", "Note 0"])
    page.get_by_role("link", name="Earlier change").click()
    expect(live_notes(page)).to_have_text(["Note 1", "Note 0"])
    expect(page.locator("[data-connection=live]")).to_be_visible()
    page.get_by_role("slider", name="Point in the session").fill("11")
    expect(live_notes(page)).to_have_text([f"Note {number}" for number in range(10, 0, -1)])


def test_corrupt_is_never_shown_as_empty(session_page, folder):
    (folder / "memory/scratchpad_blocks.json").write_text("[{")
    expect(session_page.locator("[data-pane=scratchpad]")).to_contain_text("scratchpad_blocks.json is corrupt")


def test_the_plan_follows_the_log(serve, logs, log, open_session):
    log.prompt("Begin")
    pane = open_session(serve(logs), log.id).locator("[data-pane=scratchpad]")
    for status, progress in (("in_progress", "0 of 2 done"), ("completed", "1 of 2 done")):
        log.call("TodoWrite", {"todos": [{"content": "Look", "status": status}, {"content": "Fix"}]})
        expect(pane).to_contain_text(progress)
    expect(pane).to_contain_text("103 tokens")
    expect(pane).not_to_contain_text("%")


@needs_shared
def test_a_compacted_real_log_shows_its_gap(serve, open_session):
    (path,) = (SHARED / "logs/claude").rglob("258c7280*.jsonl")
    page = open_session(serve(path), path.stem)
    gap = page.locator("[data-pane=scratchpad] .context-gap")
    expect(gap).to_contain_text(
        re.compile(r"\d+ blocks and [\d.]+k tokens left the context.*\d\d:\d\d:\d\d to \d\d", re.DOTALL)
    )
    expect(page.locator(".chart .drop")).to_have_count(1)
    gap.get_by_role("link").first.click()
    expect(page.locator("[data-block][aria-current]")).to_have_attribute("data-order", "1")
