"""Every page is accessible, fits a phone and keeps the console clear."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.logs import eventful
from viewer.api import add_to_scratchpad

OPEN_FOLDS = "document.querySelectorAll('details:not(.raw)').forEach((fold) => (fold.open = true))"


@pytest.mark.parametrize(("scheme", "width"), [("light", 1400), ("dark", 1400), ("light", 390)])
def test_every_page(serve, logs, tmp_path, agent, context, scheme, width):
    varied = eventful(logs)
    log = agent.log(logs)
    log.envelope["cwd"] = str(tmp_path)
    log.prompt("Ship it")
    log.say("## Plan\n\n```python\ndef ship():  # now\n    return 'done', 1\n```\n\n[Docs](https://a.example)")
    log.call("TodoWrite", {"todos": [{"content": "Ship", "status": "in_progress"}]})
    log.result(log.call("Edit", {"file_path": "a.py", "old_string": "x = 1", "new_string": "x = 2"}))
    log.run("cat .env", "DB_PASSWORD=plain-words-here")
    failed = log.run("curl https://a.example", "\x1b[31mred\x1b[32m green\x1b[33m yellow\x1b[0m", error=True)
    log.raw(b"not json\n")
    log.call("Bash", {"command": "make release"})
    agent.says("waiting", waitingFor="permission prompt")
    for number in range(12):
        add_to_scratchpad(f"Note {number} " + "word " * 40, tmp_path / ".scratchpad")
    server = serve(logs, "--budget", 1000).searchable(3)
    server.session(varied.id)
    server.session(log.id, status="waiting")
    page, errors, faults = context.new_page(), [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})

    # The other rules find the same in any theme and at any width.
    varying = {"runOnly": ["color-contrast", "scrollable-region-focusable", "link-in-text-block"]}
    options = {"resultTypes": ["violations"]} | ({} if (scheme, width) == ("light", 1400) else varying)

    def check(name):
        page.wait_for_function("() => !document.querySelector('.htmx-request:not(#stream)')")
        for violation in Axe().run(page, options=options).response["violations"]:
            faults.extend((name, violation["id"], node["html"][:150]) for node in violation["nodes"][:3])
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((name, "too wide"))

    own = f"/sessions/{log.id}"
    digging = ("/search?q=a.py", "/history", f"/files?path={tmp_path}/a.py", f"{own}/summary", f"{own}?at=b-{failed}")
    for path in ("/", f"/sessions/{varied.id}", "/rules", f"{own}/scratchpad", f"{own}/raw", *digging, own):
        page.goto(server.url + path)
        page.evaluate(OPEN_FOLDS)
        check(path)
    for key, shown in (("Control+k", "#choices"), ("?", "#help"), ("x", "#export"), ("/", "#find")):
        page.keyboard.press(key)
        expect(page.locator(shown)).to_be_visible()
        check(key)
        page.keyboard.press("Escape")
    page.get_by_role("button", name="Settings and help").click()
    check("menu")
    assert errors == []
    page.goto(f"{server.url}/sessions/none")
    check("error")
    assert faults == []


def test_a_tab_that_follows_keeps_a_bounded_page(serve, logs, log, open_session):
    log.say("Start")
    page = open_session(serve(logs), log.id)
    for number in range(1500):
        log.say(f"Line {number}.")
        if number % 150 == 149:
            expect(page.locator("#blocks > *").last).to_contain_text(f"Line {number}.")
    assert page.locator("#blocks > *").count() == 600
    expect(page.locator("#blocks > *").last).to_be_in_viewport()
