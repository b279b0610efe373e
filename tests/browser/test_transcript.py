"""What the transcript shows, and how it scrolls."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.copilot import CopilotLog
from tests.support.logs import PIXEL

TOP_OF = "(block) => Math.round(block.getBoundingClientRect().top)"
COLOUR = "(element) => getComputedStyle(element).color.match(/\\d+/g).map(Number)"


@pytest.fixture
def server(serve, logs, log):
    log.prompt("Begin")
    return serve(logs)


@pytest.fixture
def page(server, log, open_session):
    return open_session(server, log.id)


def is_red(locator):
    red, green, blue = locator.evaluate(COLOUR)
    return red > 2 * max(green, blue)


def fill(server, log, count):
    blocks = [f"b-{log.say(f'Reply number {number}.')}" for number in range(count)]
    server.session(log.id, block_count=count + 1)
    return blocks


def test_each_kind_of_block(page, log):
    log.reply({"type": "thinking", "thinking": "Short gist.\n\n" + "More. " * 60 + "The end of the thought."})
    log.say("**Bold**, `List<String>` and [a link](https://example.com/?a=1&b=2)\n```python\nreturn 1\n```")
    asked = log.call("AskUserQuestion", {"questions": [{"question": "Which?", "options": [{"label": "This"}]}]})
    expect(page.locator(".question")).to_contain_text("No answer")
    log.result(asked, "answered", toolUseResult={"answers": {"Which?": "This"}})
    log.record("system", subtype="turn_duration", durationMs=75_000)
    log.prompt([{"type": "image", "source": {"media_type": "image/png", "data": PIXEL}}])
    log.raw(b"not json\n")
    expect(page.locator(".user").first).to_contain_text("21:00:01")
    expect(page.get_by_text("The end of the thought.")).to_be_hidden()
    page.locator(".thinking .note summary").click()
    expect(page.get_by_text("The end of the thought.")).to_be_visible()
    expect(page.locator(".assistant strong")).to_have_text("Bold")
    expect(page.locator(".assistant p code")).to_have_text("List<String>")
    expect(page.get_by_role("link", name="a link")).to_have_attribute("href", "https://example.com/?a=1&b=2")
    expect(page.locator(".assistant .tok-keyword")).to_have_text("return")
    expect(page.locator(".question .answer")).to_have_text("Answer This")
    expect(page.locator(".duration")).to_contain_text("1 min 15 s")
    expect(page.locator(".image img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator("#notices")).to_contain_text("1 line could not be read: line 8")


def test_a_call_completes_in_place_and_a_failure_needs_no_click(page, log):
    call = log.call("Bash", {"command": "pytest -q"})
    log.say("Meanwhile")
    row = page.locator(f"[data-block=b-{call}]")
    expect(row.get_by_text("no result", exact=True)).to_be_visible()
    log.result(call, "Exit code 1\n" + "noise\n" * 50 + "10%\r\x1b[31mE assert 70 == 72\x1b[0m", error=True)
    expect(row.locator(".preview")).to_have_text(re.compile(r"noise\nE assert 70 == 72$"))
    expect(row.locator(".call summary")).to_contain_text("exit 1")
    assert is_red(row.locator(".target"))
    assert is_red(row.locator(".preview span"))
    expect(page.locator("[data-block]")).to_have_text([re.compile(text) for text in ("Begin", "pytest", "Meanwhile")])


def test_an_edit_shows_true_line_numbers(page, log):
    call = log.call("Edit", {"file_path": "/work/shop/a.py", "old_string": "x = 1", "new_string": "x = 2"})
    hunk = {"oldStart": 40, "oldLines": 2, "newStart": 42, "newLines": 2, "lines": [" pass", "-x = 1", "+x = 2"]}
    log.result(call, "ok", toolUseResult={"filePath": "/work/shop/a.py", "structuredPatch": [hunk]})
    page.locator("[data-outcome=ok] .call summary").click()
    expect(page.locator(".diff td")).to_have_text(["40", "42", "pass", "41", "", "x = 1", "", "43", "x = 2"])
    expect(page.locator(".diff mark")).to_have_text(["1", "2"])


def test_an_open_fold_survives_updates_and_long_output_loads_on_demand(page, log):
    call = log.call("Bash", {"command": "report"})
    page.locator(".call summary").click()
    page.locator(".tool_call .raw summary").click()
    expect(page.locator(".records pre")).to_have_count(1)
    log.result(call, "FIRST\n" + "filler\n" * 3000 + "MIDDLE\n" + "filler\n" * 3000 + "LAST")
    output = page.locator(".call .output")
    expect(output).to_be_visible()
    expect(output).to_contain_text(re.compile(r"FIRST.*characters not shown.*LAST", re.DOTALL))
    expect(page.locator(".tool_call .records pre")).to_contain_text(['"tool_use"', '"tool_result"'])
    page.get_by_role("button", name="Show all").click()
    expect(output).to_contain_text("MIDDLE")
    log.say("Later")
    expect(page.locator(".assistant")).to_have_count(1)
    expect(output).to_contain_text("MIDDLE")


@pytest.mark.parametrize("turns", [40, 150])
def test_a_rewind_that_replaces_the_log_keeps_the_readers_place(server, logs, open_session, turns):
    log = CopilotLog(logs)
    prompts = [log.prompt(f"Step {number}") for number in range(turns)]
    page = open_session(server, log.id, f"?block=b-{prompts[15]}")
    held = page.locator(f"#b-{prompts[15]}")
    expect(held).to_be_in_viewport()
    top = held.evaluate(TOP_OF)
    epoch = page.locator("#blocks").get_attribute("data-epoch")
    log.rewind(prompts[-2])
    expect(page.locator("#blocks")).not_to_have_attribute("data-epoch", epoch)
    page.wait_for_function(
        f"() => Math.abs(document.getElementById('b-{prompts[15]}')?.getBoundingClientRect().top - {top}) < 80"
    )
    page.locator("#to-end").click()
    expect(page.locator("#blocks > :last-child")).to_contain_text("Rewound")


def test_it_follows_the_end_until_the_reader_scrolls_up(server, log, open_session):
    blocks = fill(server, log, 60)
    page = open_session(server, log.id)
    expect(page.locator(f"#{blocks[-1]}")).to_be_in_viewport()
    expect(page.locator(f"#b-{log.say('Followed')}")).to_be_in_viewport()
    page.locator("#transcript").evaluate("(pane) => pane.scrollBy(0, -300)")
    held = page.locator(f"#{blocks[40]}")
    top = held.evaluate(TOP_OF)
    log.say("One")
    expect(page.locator("#to-end")).to_have_text("↓ 1 new")
    log.run("ls")
    last = log.say("Three")
    expect(page.locator("#to-end")).to_have_text("↓ 3 new")
    assert held.evaluate(TOP_OF) == top
    page.locator("#to-end").click()
    expect(page.locator(f"#b-{last}")).to_be_in_viewport()
    expect(page.locator(f"#b-{log.say('Followed again')}")).to_be_in_viewport()


def test_earlier_pages_load_without_moving_the_view(server, log, open_session):
    blocks = fill(server, log, 249)
    page = open_session(server, log.id)
    for count, first in ((140, blocks[-40]), (240, blocks[-140]), (250, blocks[-240])):
        top = page.locator(f"#{first}").evaluate(f"(block) => (transcript.scrollTop = 0, ({TOP_OF})(block))")
        expect(page.locator("[data-block]")).to_have_count(count)
        assert abs(page.locator(f"#{first}").evaluate(TOP_OF) - top) <= 1
    assert page.locator("[data-block]").evaluate_all("(all) => all.map((block) => block.id)")[1:] == blocks
    expect(page.locator("#earlier")).to_be_hidden()


def test_a_page_opens_at_its_end_with_a_full_window_even_before_its_scripts(server, log, browser):
    for number in range(30):
        log.say(f"Answer {number}\n\n" + "- a point\n" * 18)
    server.session(log.id, block_count=31)
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(f"{server.url}/sessions/{log.id}")
        expect(page.locator("[data-block]")).to_have_count(3)
        expect(page.locator("[data-block] li").last).to_be_in_viewport()
        expect(page.locator("#earlier")).not_to_be_in_viewport()


def test_a_link_opens_at_an_old_block_and_the_end_is_one_click_away(server, log, open_session):
    blocks = fill(server, log, 400)
    page = open_session(server, log.id, f"?block={blocks[120]}")
    expect(page.locator(f"#{blocks[120]}[aria-current]")).to_be_in_viewport()
    last = log.say("News")
    expect(page.locator("#to-end")).to_have_text("↓ 1 new")
    expect(page.locator(f"#b-{last}")).to_have_count(0)
    page.locator("#to-end").click()
    expect(page.locator(f"#b-{last}")).to_be_in_viewport()


def test_a_tab_that_follows_keeps_a_bounded_page(page, log):
    for _ in range(5):
        last = [log.say("More") for _ in range(150)][-1]
        expect(page.locator(f"#b-{last}")).to_be_in_viewport()
    expect(page.locator("[data-block]")).to_have_count(600)
    expect(page.locator("#earlier")).to_be_visible()


def test_log_text_stays_text(server, page, log):
    hostile = (
        '</hx-partial></template><script>window.owned=1</script><img class="planted" src=x hx-get="/x">" class="planted'
        "\n\nevent: synced\n[x](javascript:window.owned=1) ![y](https://example.com/y.png) {{ 7 * 7 }}"
    )
    log.envelope |= {"gitBranch": hostile}
    log.raw({"type": "custom-title", "customTitle": hostile})
    log.raw({"type": hostile})
    log.prompt(hostile, uuid=hostile)
    log.say(f"{hostile}\n```{hostile}\n```\n| a |\n|--:|\n| {hostile} |")
    log.read(f"{hostile}/.env")
    log.run(f"curl https://example.com # {hostile}", hostile, error=True)
    log.result(log.call(hostile, {hostile: hostile}, call=hostile + "2"), hostile)
    log.call("Write", {"file_path": hostile, "content": hostile})
    log.call("AskUserQuestion", {"questions": [{"question": hostile, "options": [{"label": hostile}]}]})
    for _ in ("live", "reloaded"):
        expect(page.locator("[data-block]")).to_have_count(8)
        expect(page.locator(".hit").first).to_contain_text("example.com")
        page.evaluate("() => document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        expect(page.locator(".records[data-state=loaded]")).to_have_count(8)
        expect(page.locator(".user .verbatim").last).to_have_text(hostile)
        expect(
            page.locator(".planted, body script:not([src^='/static/']), a[href^=javascript], img[src^=http]")
        ).to_have_count(0)
        assert page.evaluate("() => window.owned") is None
        page.reload()
