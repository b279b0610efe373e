"""A call's own state, its sub-agents' trouble and its plumbing, as the session page shows them."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.logs import ClaudeLog
from tests.test_outcomes import busy_codex


def test_calls_and_sub_agents_show_their_own_state(serve, logs, open_session):
    log, codex = ClaudeLog(logs, start=datetime.now(UTC) - timedelta(minutes=1)), busy_codex(logs)
    log.prompt("First")
    old = log.call("Bash", {"command": "sleep 1"})
    log.prompt("Second")
    task = log.call("Agent", {"description": "Index", "prompt": "Index"})
    log.result(task, "Launched", toolUseResult={"status": "async_launched", "agentId": "a1"})
    child = log.child("a1", toolUseId=task)
    child.prompt("Index")
    child.call("Bash", {"command": "./index"})
    new = log.call("Bash", {"command": "sleep 2"})
    log.record("attachment", attachment={"type": "queued_command", "commandMode": "prompt", "prompt": "Hurry"})
    server = serve(logs)
    page = open_session(server, log.id)
    expect(page.locator(f"#b-{old} .how")).to_have_text("no result")
    expect(page.locator(f"#b-{new} .how")).to_have_text("running")
    log.say("It goes on in the background.")
    expect(page.locator(f"#b-{new} .how")).to_have_text("no result")
    page.locator(f"#b-{task} summary.child").click()
    expect(page.locator(".nested .pending")).to_have_text("running")

    page.get_by_role("link", name="Failures").click()
    expect(page.locator("[data-connection=live]")).to_be_visible()
    child.run("make", "Exit code 2\nmain.c:3:1: error: no such type\nStop.", error=True)
    child.raw(b"{broken\n")
    below = page.locator("#sub-agent-failures")
    expect(below.locator(".reason")).to_have_text("main.c:3:1: error: no such type")
    expect(below).to_contain_text("1 line could not be read")
    # The timeline rests between updates, for longer on a busy machine.
    page.reload()
    for lane, what in (("failures", "1 failure"), ("gaps", "1 gap")):
        expect(page.locator(f"[data-lane={lane}] [data-to='b-{task}']")).to_have_attribute("data-what", what)
    child.path.write_bytes(b"".join(child.path.read_bytes().splitlines(keepends=True)[:2]))
    expect(below).to_contain_text("log truncated")
    expect(below.locator("li")).to_have_count(0)

    page.goto(f"{server.url}/sessions/{codex.id}")
    rows = page.locator("#blocks > .tool_call:visible")
    expect(rows).to_have_count(5)
    expect(page.locator("#tools li")).to_have_count(5)
    expect(rows.first.locator(".preview")).to_contain_text("--- FAIL: TestTax")
    rows.nth(3).locator("summary").first.click()
    expect(rows.nth(3).locator(".folded .tool")).to_have_text(["exec", "wait", "exec", "write_stdin"])
    script = page.locator("#blocks > .plumbing").nth(2).get_attribute("id")
    page.goto(f"{server.url}/sessions/{codex.id}?block={script}")
    expect(page.locator(f"#{script}")).to_be_visible()
    assert "--- FAIL: TestTax" in server.http.get(f"/sessions/{codex.id}/summary").text
