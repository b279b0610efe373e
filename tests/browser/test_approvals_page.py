"""Answering requests from the page."""

import re
from datetime import UTC, datetime, timedelta

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.hooks import HookedAgent, verdict
from tests.support.logs import ClaudeLog
from tests.test_hook_service import CURL, RULES
from viewer.scratchpad.writer import append_block

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
CLICK_AT_ONCE = """() => new MutationObserver((_, observer) => {
  const button = document.querySelector("[data-decision=allow]");
  if (!button) return;
  observer.disconnect();
  button.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
}).observe(document.getElementById("approvals"), { childList: true, subtree: true })"""


def test_requests_are_shown_whole_and_answered_once(serve, logs, tmp_path, rule_file, context, open_session):
    log = ClaudeLog(logs, cwd=tmp_path, start=datetime.now(UTC) - timedelta(seconds=20))
    log.prompt("Ship it")
    log.run("cat .env")
    server = serve(logs, "--enforce", "--rules", rule_file(RULES))
    agent = HookedAgent("claude", tmp_path / "state", log.id, cwd=tmp_path, scratchpad=True)
    session = open_session(server, log.id)
    session.set_viewport_size({"width": 390, "height": 800})
    session.evaluate(CLICK_AT_ONCE)

    command = f"echo <b> {SECRET} \u202e{'x' * 5000} && rm end"
    prompt = agent.prompt(command)
    expect(session.locator("#toast")).to_contain_text("just appeared or moved")
    expect(session.locator(".approval pre")).to_have_text(command.replace("\u202e", "U+202E"))
    assert session.evaluate("document.documentElement.scrollWidth") == 390
    expect(session.locator(".unpaired")).to_be_visible()
    session.get_by_label("A message to send").fill("Too long")

    # Pairing one tab pairs the others, and what was typed there survives the changes meanwhile.
    home = context.new_page()
    home.goto(server.printed)
    expect(session.locator(".unpaired")).to_be_hidden()
    assert (home.url, [one["name"] for one in context.cookies()]) == (f"{server.url}/", ["session_viewer_browser"])
    questions = [{"question": "Which\nparts?", "multiSelect": True, "options": [{"label": "A"}, {"label": '"B"'}]}]
    asked = agent.send("permission", tool_name="AskUserQuestion", tool_input={"questions": questions})
    expect(session.locator("[data-state=open]")).to_have_count(2)
    assert not (checked := Axe().run(session, "#approvals")).violations_count, checked.generate_report()
    session.get_by_role("button", name="Refuse").first.click()
    assert verdict(prompt.reply())[1].endswith("Too long")
    expect(home.locator("#approvals")).to_contain_text("Refused from the browser.")

    expect(home.locator("[data-state=open]")).to_have_count(1)
    for key in ("a", "Tab", "Tab", "Tab", "Space", "Tab", "C", "Enter"):
        home.keyboard.press(key)
    assert asked.reply()["hookSpecificOutput"]["decision"]["updatedInput"]["answers"] == {"Which\nparts?": '"B", C'}
    home.close()

    session.set_viewport_size({"width": 1400, "height": 800})
    assert verdict(agent.before(CURL, "toolu_1").reply())[0] == "deny"
    log.result(log.call("Bash", {"command": CURL}, call="toolu_1"), "PreToolUse:Bash hook error: no", error=True)
    expect(session.locator("#b-toolu_1 .decision")).to_have_text("blocked by leak")
    expect(session.locator("#hits .verdict")).to_have_text("blocked by leak")
    session.locator("#denied summary").click()
    session.get_by_role("button", name="Allow once").click()
    expect(session.locator("#denied")).to_contain_text("One identical retry is allowed")
    agent.run(CURL)
    session.get_by_role("button", name="Dismiss").click()
    expect(session.locator("#hits")).to_contain_text("1 dismissed hit")

    append_block(str(tmp_path / ".scratchpad"), "Remember this", "task")
    given = agent.send("session_start", source="compact").reply()["hookSpecificOutput"]["additionalContext"]
    expect(session.locator("#given pre")).to_have_text(re.compile(f"^{re.escape(given)}$"))
    session.goto(f"{server.url}/rules")
    expect(session.locator("#loaded [data-action]")).to_contain_text(["denies the call", "asks you", "warns you"])
