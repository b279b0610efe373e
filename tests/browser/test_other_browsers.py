"""The pages work in Firefox, and use nothing that is known to be missing from the oldest supported Safari."""

import os
import re
import shutil

import pytest

from tests.support.firefox import open_firefox
from viewer.render.assets import HOME

FIREFOX = os.environ.get("FIREFOX") or shutil.which("firefox-esr")
ENTER = "\ue007"
NEXT_FRAME = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
TOP_OF_CALL = f"{NEXT_FRAME}.then(() => Math.round(document.querySelector('.call').getBoundingClientRect().top))"
NOT_IN_SAFARI = re.compile(
    r"closedby|scrollend|requestIdleCallback|commandfor|anchor-name|field-sizing|Promise\.try|RegExp\.escape|URL\.parse"
    r"|Iterator\.|\.(take|drop|toArray)\(|\.(keys|values|entries)\(\)\.|writeText|: safe "
    r"|(?<!-webkit-user-select: none;) user-select"
)


def test_nothing_needs_a_newer_safari():
    paths = [*HOME.glob("static/js/*"), *HOME.glob("static/css/*"), *HOME.glob("templates/**/*.html")]
    code = {path.name: re.sub(r"(?m)^\s*//.*", "", path.read_text(encoding="utf-8")) for path in paths}
    assert {name: found[0] for name, text in code.items() if (found := NOT_IN_SAFARI.search(text))} == {}


@pytest.mark.skipif(not FIREFOX, reason="Firefox is not installed: install firefox-esr, or set FIREFOX to its path")
def test_a_session_in_firefox(serve, logs, log, tmp_path):
    log.prompt("Begin")
    for number in range(60):
        log.say(f"Step {number}")
    server = serve(logs)
    server.session(log.id, block_count=61)
    with open_firefox(FIREFOX, tmp_path / "firefox") as tab:
        tab.goto(f"{server.url}/sessions/{log.id}")
        tab.wait_for_text("#connection", "Live")
        log.run("report", "row\n" * 3000 + "the last row")
        tab.wait_for_text("[data-outcome=ok] .call", "report")
        tab.type("k")
        top = tab.evaluate(TOP_OF_CALL)
        tab.type("o")
        tab.wait_for_text(".call .output", "row")
        assert 0 < tab.evaluate(TOP_OF_CALL) == top < tab.evaluate("innerHeight")
        tab.type("b")
        tab.wait_for_text("#blocks > [aria-current]", "Begin")
        tab.type("c")
        tab.wait_for_text("#toast", "Copied the block")
        tab.type(f"/step 41{ENTER}")
        tab.wait_for_text("#find output", "1 of 1")
    assert tab.errors == []
