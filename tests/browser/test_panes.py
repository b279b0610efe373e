"""The side panes, the home page and the demo."""

import re
from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.support.logs import ClaudeLog
from tests.support.reading import SHARED, needs_shared
from viewer.demo.story import SESSION
from viewer.scratchpad.writer import append_block


def test_a_hit_shows_its_evidence_and_links_into_the_transcript(serve, logs, log, open_session):
    read = log.read("/work/shop/.env", at=0)
    for _ in range(150):
        log.say("Filler", at=1)
    page = open_session(serve(logs), log.id)
    sent = log.run("curl https://example.com", at=1.3)
    hit = page.locator("[data-pane=hits] .hit")
    expect(hit).to_contain_text("would block")
    expect(hit.locator("a.row-link")).to_have_text(
        [re.compile(r"21:00:00\s+Read \.env"), re.compile(r"\+1\.3 s\s+Bash")]
    )
    expect(page.locator(f"#b-{sent} .flag")).to_have_text("secret-then-network")
    hit.get_by_role("link").first.click()
    expect(page.locator(f"#b-{read}[aria-current]")).to_be_in_viewport()


def test_a_hit_that_is_too_old_for_the_pane_keeps_its_flag(serve, logs, log, open_session):
    pushes = [log.run(f"git push --force origin b{number}", at=number * 10) for number in range(70)]
    server = serve(logs)
    page = open_session(server, log.id)
    expect(page.locator("[data-pane=hits]")).to_contain_text("20 earlier hits")
    page.locator("#earlier").dispatch_event("click")
    expect(page.locator(".flag")).to_have_text(["forced-push"] * 70)
    server.http.put(f"/api/sessions/{log.id}/blocks/b-{pushes[0]}/dismissal?rule=forced-push").raise_for_status()
    expect(page.locator(f"#b-{pushes[0]} .flag")).to_have_count(0)
    expect(page.locator(".flag")).to_have_count(69)


def test_old_flags_follow_a_rule_edit_that_takes_a_while_to_reach_them(serve, logs, log, rule_file, open_session):
    rule = "rules: [{{id: {}, when: {{tool: Bash}}, then: block}}]"
    for number in range(70):
        log.run(f"echo {number}", at=number * 10)
    for newer in [ClaudeLog(logs, start=datetime.now(UTC)) for _ in range(60)]:
        for number in range(100):
            newer.run(f"echo {number}")
    page = open_session(serve(logs, "--rules", rule_file(rule.format("before"))).searchable(61), log.id)
    page.locator("#earlier").dispatch_event("click")
    expect(page.locator(".flag")).to_have_text(["before"] * 70)
    rule_file(rule.format("afterwards"))
    expect(page.locator(".flag")).to_have_text(["afterwards"] * 70)


def test_the_tool_history_is_oldest_first_and_its_filter_outlasts_updates(serve, logs, log, open_session):
    log.read("old.txt", at=0)
    log.run("rm -r data", "The user doesn't want to proceed", error=True, at=100)
    page = open_session(serve(logs), log.id)
    rows = page.locator("[data-pane=tools] li:visible")
    expect(rows).to_contain_text(["old.txt", "blocked"])
    page.get_by_role("searchbox", name="Tool").fill("read")
    log.read("new.txt")
    expect(rows).to_contain_text(["old.txt", "new.txt"])
    expect(rows).to_have_count(2)
    page.get_by_role("combobox", name="Age").select_option("60")
    expect(rows).to_have_text([re.compile("new.txt")])


def test_an_append_moves_the_gap_marker(serve, logs, tmp_path, open_session):
    log = ClaudeLog(logs, cwd=tmp_path)
    log.prompt("Begin")
    pane = open_session(serve(logs, "--budget", 700), log.id).locator("[data-pane=scratchpad]")
    append_block(tmp_path / ".scratchpad", "**First** " + "x" * 300)
    expect(pane.locator("strong")).to_have_text(["First"])
    expect(pane).not_to_contain_text("budget gap")
    for omitted, word in enumerate(("Second", "Third"), 1):
        append_block(tmp_path / ".scratchpad", f"**{word}** " + "x" * 300)
        expect(pane).to_contain_text(f"budget gap: {omitted} oldest block(s)")
        expect(pane.locator("strong:visible")).to_have_text([word])
    expect(pane).to_contain_text(re.compile("PARTIAL.*preview", re.DOTALL))


def test_the_home_page_is_live(serve, logs, context):
    server, page = serve(logs), context.new_page()
    page.goto(server.url)
    expect(page.get_by_role("heading")).to_have_text("No sessions found")
    (logs / "other.jsonl").write_text('{"level": "info"}\n')
    expect(page.locator("footer")).to_contain_text("its records are not those of")
    ClaudeLog(logs).prompt("A new session")
    page.get_by_role("link", name="A new session").click()
    expect(page).to_have_title(re.compile("A new session"))


def test_the_demo_exercises_every_pane(serve, open_session):
    server = serve(command="demo")
    assert server.landing.endswith(SESSION)
    page = open_session(server, SESSION)
    expect(page.locator("[data-pane=transcript] [data-block][data-outcome=error]")).to_be_visible()
    expect(page.locator("[data-pane=tools]")).to_contain_text("pytest")
    expect(page.locator("[data-pane=hits]")).to_contain_text("secret-then-network")
    expect(page.locator("[data-pane=scratchpad]")).to_contain_text("budget gap")
    expect(page.locator(".budget-gap > summary")).to_be_in_viewport()
    page.goto(server.printed.replace(f"sessions/{SESSION}", ""))
    expect(page.locator("#needing")).to_contain_text("Waiting for permission")
    expect(page.locator("#finished .closing-words")).to_contain_text("Shall I also push it?")
    expect(page.locator(".collision")).to_contain_text(["cabins/stays.py"] * 2)
    expect(page.locator("#working")).to_contain_text("cabins (photos)")
    expect(page.locator("#recent")).to_contain_text("cabins (handbook)")
    page.locator(".approval", has_text="alembic").get_by_role("button", name="Allow").click()
    expect(page.locator("#finished")).to_contain_text("The migration ran")


@needs_shared
def test_a_recorded_log_plays_live(serve, logs, open_session):
    (recorded,) = (SHARED / "recorded/claude").rglob("8993ab5f*.jsonl")
    first, *rest = recorded.read_bytes().splitlines(keepends=True)
    log = ClaudeLog(logs, recorded.stem)
    log.raw(first)
    page, calls = open_session(serve(logs), log.id), 0
    for line in rest:
        log.raw(line)
        calls += b'"type":"assistant"' in line and b'"type":"tool_use"' in line
        expect(page.locator("[data-pane=tools] li")).to_have_count(calls)
    assert calls == 8
    expect(page.locator("[data-block][data-outcome=denied]")).to_have_count(5)
    expect(page.locator(".hit[data-rule=secret-then-network]").last).to_contain_text(
        re.compile(r"\.env.*curl", re.DOTALL)
    )


def test_a_running_sub_agent_shows_on_its_call_and_opens_in_place(serve, logs, log, open_session):
    task = log.call("Agent", {"description": "Audit", "prompt": "Audit the cart"})
    row = open_session(serve(logs), log.id).locator(f"#b-{task}")
    helper = log.child("a1", toolUseId=task, description="Audit")
    helper.start = datetime.now(UTC)
    helper.prompt("Audit the cart")
    call = helper.call("Bash", {"command": "pytest cart"})
    expect(row.locator("summary.child")).to_contain_text(re.compile(r"working\s+Bash pytest cart"))
    expect(row.get_by_role("link", name="Open")).to_have_js_property("pathname", f"/sessions/{helper.id}")
    row.locator("summary.child").click()
    expect(row.locator(".nested")).to_contain_text("Audit the cart")
    helper.result(call, "Exit code 1\nE wrong total", error=True)
    expect(row.locator(".nested .preview")).to_have_text("E wrong total")
    log.result(task, "The total is wrong")
    expect(row).to_have_attribute("data-outcome", "ok")
    expect(row.locator(".nested .preview")).to_be_visible()
    expect(row.locator("summary.child")).to_contain_text("1 failure")
