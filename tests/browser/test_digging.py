"""Digging through the past. In the demo's story, each question takes at most three actions from the home page."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.support.logs import ClaudeLog
from viewer.demo import others
from viewer.demo.story import SESSION, story

TITLE = "Allow back-to-back bookings"
MARKED = "() => [...(CSS.highlights.get('current') ?? [])].map(String).join()"
AFTER_MARK = "() => [...CSS.highlights.get('current')].map((range) => range.endContainer.data[range.endOffset])[0]"
MARK_IN_VIEW = """() => [...CSS.highlights.get("current")].every((range) => {
  const { top, bottom } = range.getBoundingClientRect(), view = transcript.getBoundingClientRect();
  return top >= view.top && bottom <= view.bottom;
})"""


@pytest.fixture
def home_page(serve, logs, tmp_path, context):
    others.finished(logs, tmp_path)
    list(story(logs, tmp_path))
    page = context.new_page()
    page.goto(serve(logs).searchable(3).url)
    return page


def search(page, words):
    """Two actions."""
    page.get_by_label("Search all sessions").fill(words)
    page.keyboard.press("Enter")


def marked(page, text):
    page.wait_for_function(f"(text) => ({MARKED})() === text", arg=text)
    page.wait_for_function(MARK_IN_VIEW)


@pytest.mark.parametrize(("name", "shown"), [("stays.py", "a.check_in < b.check_out"), ("booking.md", "inferred")])
def test_which_session_changed_this_file_and_why(home_page, name, shown):
    search(home_page, name)
    home_page.locator(".path").click()
    expect(home_page.get_by_role("heading", name=TITLE)).to_be_visible()
    expect(home_page.locator(".cause-of")).to_contain_text("Guests can't book a cabin")
    expect(home_page.locator(".chapter").first).to_contain_text(shown)


def test_which_commands_failed(home_page):
    home_page.get_by_role("link", name=TITLE).click()
    home_page.get_by_role("link", name="Failures").click()
    expect(home_page.locator("[data-block] .target")).to_have_text(["pytest -q tests/test_stays.py"])
    expect(home_page.locator(".preview")).to_contain_text("assert not True")


def test_was_a_secret_read_before_a_network_call(home_page):
    home_page.get_by_role("link", name="secret-then-network").click()
    expect(home_page.locator("[data-block][aria-current]")).to_contain_text("curl")
    evidence = home_page.locator("[data-pane=hits] .row-link")
    expect(evidence).to_contain_text(["Read .env", "curl -s https://feed.example.com"])


def test_what_did_the_agent_lose_at_its_compaction(home_page):
    home_page.get_by_role("link", name=TITLE).click()
    home_page.get_by_text("What the agent lost").click()
    expect(home_page.locator(".loss .cause-of")).to_contain_text("Don't call the live calendar feed")
    expect(home_page.locator(".loss a", has_text="not in the summary")).to_contain_text(["docs/booking.md"])


def test_which_session_printed_this_error(home_page):
    search(home_page, '"assert not True"')
    expect(home_page.locator(".results .from")).to_contain_text([TITLE])
    home_page.locator(".found").click()
    expect(home_page.locator("[data-block][aria-current]")).to_contain_text("pytest -q tests/test_stays.py")
    marked(home_page, "assert not True")


def test_stepping_through_time(home_page):
    page = home_page
    page.get_by_role("link", name="secret-then-network").click()
    page.get_by_role("button", name="Go back to this moment").click()
    blocks, hits, notes = page.locator("[data-block]"), page.locator(".hit"), page.locator("#scratchpad")
    expect(blocks.last.get_by_text("running")).to_be_visible()
    expect(hits).to_have_count(1)
    expect(notes).not_to_contain_text("st_5521")
    page.keyboard.press(",")
    expect(blocks.last).to_contain_text(".env")
    expect(hits).to_have_count(0)
    expect(page.locator("#tools li").last).to_contain_text("Read .env")
    for _ in range(2):
        page.keyboard.press(".")
    expect(blocks.last).to_contain_text("No answer in the log yet")
    expect(notes).to_contain_text("st_5521")
    page.reload()
    expect(blocks.last).to_contain_text("No answer in the log yet")
    page.locator("[data-lane=agents] [data-to]").click(force=True)
    expect(blocks.last).to_contain_text("Check the other callers")
    expect(page.locator("#agents")).to_be_empty()
    page.get_by_role("link", name="Back to now").click()
    expect(page.locator("[data-connection=live]")).to_be_visible()
    expect(blocks.last).to_contain_text("Turn took")


def test_an_export_from_the_page_opens_offline(home_page, browser, tmp_path):
    page = home_page
    page.goto(f"{page.url}sessions/{SESSION}")
    for key, button in (("F", "Range from here"), ("h", "Range to here")):
        page.keyboard.press(key)
        expect(page.locator("[aria-current][data-block]")).to_contain_text("pytest" if key == "F" else "curl")
        page.get_by_role("button", name=button).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as(saved := tmp_path / "part.html")
    page.locator(".hit").get_by_role("link", name="Export").click()
    page.get_by_label("Markdown").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert "One hit, with its evidence" in download.value.path().read_text(encoding="utf-8")

    with browser.new_context(offline=True) as offline:
        opened, requests = offline.new_page(), []
        opened.on("request", lambda request: requests.append(request.url))
        opened.goto(saved.as_uri())
        expect(opened.locator(".left-out")).to_have_text(["2 blocks not in this export", "3 blocks not in this export"])
        expect(opened.locator(".tool_call[data-outcome=error] summary")).to_have_css("color", "rgb(189, 36, 40)")
        assert (requests, "demo-key-not-real" in opened.content()) == ([saved.as_uri()], False)


@pytest.mark.parametrize("query", ["", "?show=prose"])
def test_find_opens_each_match_across_pages_and_folds(serve, logs, log, open_session, query):
    log.run("make", "start\n" * 2000 + "a Needle一\n" + "end\n" * 3000 + "needle二")
    log.run("make again", "start\n" * 2000 + "deep needle三\n" + "end\n" * 3000)
    for number in range(300):
        log.say(f"Filler {number}")
    page = open_session(serve(logs).searchable(1), log.id, query)
    page.keyboard.press("/")
    page.keyboard.insert_text("EDLE三")
    page.keyboard.press("Enter")
    marked(page, "edle三")
    field = page.get_by_label("Find in this session")
    field.fill("needle")
    seen = set()
    for _ in range(3):
        was = page.evaluate(AFTER_MARK)
        field.press("Enter")
        page.wait_for_function(f"(was) => (({AFTER_MARK})() ?? was) !== was", arg=was)
        page.wait_for_function(MARK_IN_VIEW)
        seen.add(page.evaluate(AFTER_MARK))
    assert seen == set("一二三")
    expect(page.locator("#find output")).to_have_text(re.compile("[123] of 3"))
    field.fill("nowhere")
    field.press("Enter")
    expect(page.locator("#find output")).to_have_text("No match")


def test_find_marks_what_it_counts_in_any_case(serve, logs, log, open_session):
    log.prompt("Große ﬁle, Hauptstraße, İzmir, \u0131l\u0131k, cafe\u0301s, MASSE")
    log.result(log.call("mcp__zoo__feed", {"animal": "emu, Emu"}), "EMU")
    page = open_session(serve(logs).searchable(1), log.id)
    page.keyboard.press("/")
    field = page.get_by_label("Find in this session")
    spellings = {"STRASSE": "straße", "izmir": "İzmir", "ILIK": "\u0131l\u0131k", "CAFÉ": "cafe\u0301", "maße": "MASSE"}
    for typed, shown in (spellings | {"file": "ﬁle", "emu": "emu"}).items():
        field.fill(typed)
        field.press("Enter")
        marked(page, shown)
        expect(page.locator("#find output")).to_have_text("1 of 3" if typed == "emu" else "1 of 1")


def test_find_keeps_its_place_outside_the_filter_and_in_a_sub_agent(serve, logs, log, open_session):
    log.say("okapi一 and okapi二")
    log.run("make", "a note\n" + "start\n" * 2000 + "okapi三 is not ✓ here\n" + "end\n" * 3000)
    log.child("a1").say("okapi五")
    server = serve(logs).searchable(2)
    page = open_session(server, log.id, "?show=prose")
    page.keyboard.press("/")
    page.keyboard.insert_text("okapi")
    for key, told, after in (
        *(("Enter", f"{number} of 4", after) for number, after in enumerate("一二三", 1)),
        ("Enter", "4 of 4, in a sub-agent", "五"),
        ("Shift+Enter", "3 of 4", "三"),
    ):
        page.keyboard.press(key)
        expect(page.locator("#find output")).to_have_text(told)
        assert page.evaluate(AFTER_MARK) == after
    page.goto(f"{server.url}/search?q=not")
    page.locator(".found").click()
    marked(page, "not")
    assert page.evaluate(AFTER_MARK) == " "


def test_the_timeline_jumps_and_keeps_up_and_moves_nothing(serve, logs, log, open_session):
    failed = log.run("make early", error=True)
    for number in range(300):
        log.say(f"Filler {number}")
    page = open_session(serve(logs).searchable(1), log.id)
    top = page.locator("#transcript").bounding_box()["y"]
    log.prompt("A new turn")
    expect(page.locator("[data-lane=prompts] [data-to]")).to_have_count(1)
    assert page.locator("#transcript").bounding_box()["y"] == top
    page.locator("[data-lane=failures] .track").click()
    expect(page.locator(f"[data-block=b-{failed}][aria-current]")).to_be_in_viewport()


def test_un_keeping_the_last_copy_asks_first(serve, logs, open_session):
    log = ClaudeLog(logs / "shop")
    log.prompt("Hello")
    page, asked = open_session(serve(logs), log.id), []
    page.get_by_role("button", name="Keep", exact=True).click()
    expect(kept := page.get_by_role("button", name="Kept")).to_be_visible()
    shutil.rmtree(logs / "shop")
    expect(page.locator("#notices")).to_contain_text("This is the copy that you kept")
    page.on("dialog", lambda dialog: (dialog.accept if asked else dialog.dismiss)() or asked.append(dialog.message))
    with page.expect_event("dialog"):
        kept.click()
    page.reload()
    kept.click()
    expect(page.locator("#notices")).to_contain_text("The log was deleted")
    assert ["last copy" in question for question in asked] == [True, True]
