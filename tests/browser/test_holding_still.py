"""Nothing that the reader looks at moves, and blocks keep their order however fast they come."""

import random
import time

from playwright.sync_api import expect

from tests.browser.test_transcript import TOP_OF
from tests.support.logs import ClaudeLog
from tests.support.reading import SHARED
from tests.support.server import until

NEXT_FRAME = "() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
DISTANCE_TO_END = "() => transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight"
BLOCK_IDS = "() => [...blocks.children].map((block) => block.id)"
# Replayed too, where the shared logs are.
REAL_LOG = "logs/claude/projects/*/4931d45a-*.jsonl"


def test_the_reader_keeps_their_place(serve, logs, log, open_session):
    log.prompt("<command-name>/Begin</command-name>")
    log.prompt("A prompt after the command")
    child = log.child("a1", toolUseId=log.call("Agent", {"description": "Look around", "prompt": "Look"}))
    child.prompt("Look")
    replies = [f"b-{log.say(f'Reply {number}.')}" for number in range(35)]
    long_call = "b-" + log.run("report", "".join(f"row {number}\n" for number in range(600)))
    server = serve(logs)
    server.session(child.id)
    page = open_session(server, log.id)

    def top_of(locator):
        page.evaluate(NEXT_FRAME)
        return locator.evaluate(TOP_OF)

    # A long call that is opened at the end, and whose output loads afterwards.
    row = page.locator(f"#{long_call} .call > summary")
    top = top_of(row)
    row.click()
    expect(page.locator(f"#{long_call} .output")).to_contain_text("row 0")
    log.say("Meanwhile")
    expect(page.locator("#to-end")).to_have_text("↓ 1 new")
    assert top_of(row) == top

    # An open sub-agent that grows, first with its end in view and then out of view.
    page.locator("summary.child").click()
    nested = page.locator(".nested > .block")
    expect(nested).to_have_count(1)
    for count, held in ((5, replies[2]), (9, replies[25])):
        page.locator(f"#{held}").evaluate("(block) => block.scrollIntoView({ block: 'start' })")
        page.evaluate("transcript.scrollBy(0, -120)")
        top = top_of(page.locator(f"#{held}"))
        for number in range(4):
            child.say(f"Finding {number}.")
        expect(nested).to_have_count(count)
        assert top_of(page.locator(f"#{held}")) == top

    # A notice that appears above the transcript.
    log.raw(b"not json\n")
    expect(page.locator("#problems")).to_be_visible()
    assert top_of(page.locator(f"#{held}")) == top

    # The keys, from a fresh load.
    page.reload()
    page.keyboard.press("PageUp")
    page.wait_for_function(f"() => ({DISTANCE_TO_END})() > 300")
    page.keyboard.press("b")
    expect(page.locator("#blocks > [aria-current]")).to_contain_text("Begin")
    page.keyboard.press("e")
    page.keyboard.press("Shift+Tab")
    expect(page.locator("#blocks > :last-child:focus-within")).to_have_count(1)
    expect(page.locator(f"#b-{log.say('Followed')}")).to_be_in_viewport()


def test_a_replay_at_random_speeds_leaves_the_order_of_the_api(serve, logs, tmp_path, open_session):
    written = ClaudeLog(tmp_path / "written")
    written.prompt("Begin")
    for turn in range(14):
        calls = [written.call("Bash", {"command": f"make part{turn}-{part}"}) for part in range(3)]
        written.say(f"Waiting for turn {turn}")
        for call in reversed(calls):
            written.result(call, "line\n" * turn, error=turn % 5 == 0)
    server = serve(logs)
    for seed, source in enumerate([written.path, *SHARED.glob(REAL_LOG)]):
        chance, replayed = random.Random(seed), ClaudeLog(logs / str(seed), source.stem)
        lines = source.read_bytes().splitlines(keepends=True)
        replayed.raw(b"".join(lines[:8]))
        with open_session(server, replayed.id) as page:
            for line in lines[8:]:
                replayed.raw(line)
                time.sleep(chance.choice([0, 0, 0, 0, 0.003, 0.03]))
                # These load pages, and start the transcript over, while events are on their way.
                if chance.random() < 0.03:
                    page.keyboard.press(chance.choice(["b", "e", "PageUp", "P"]))
            last = replayed.prompt("The end", parentUuid=None)
            page.keyboard.press("e")
            assert_same_order(page, server, replayed.id, f"b-{last}")


def assert_same_order(page, server, session, last):
    def listed():
        return [block["id"] for block in server.get(f"/api/sessions/{session}/blocks", limit=10_000)["blocks"]]

    def has_all():
        page.evaluate("() => [earlier, later].forEach((edge) => edge.click())")
        return page.evaluate("(last) => earlier.hidden && later.hidden && !!document.getElementById(last)", last)

    until(has_all)
    assert page.evaluate(BLOCK_IDS) == listed()
