"""Working notes, which need no set-up."""

import pytest

from tests.support.codex import CodexLog
from tests.support.gemini import GeminiLog
from tests.support.reading import SHARED, needs_shared


def notes(server, log, **point):
    return server.get(f"/api/sessions/{log.id}/scratchpad", **point)["notes"]


def steps(shown):
    return [(step["text"], step["status"]) for step in shown["plan"]]


def test_each_agents_plan(serve, logs, log):
    codex, gemini = CodexLog(logs), GeminiLog(logs)
    log.call("TodoWrite", {"todos": [{"content": "Look", "status": "completed"}]})
    log.result(log.call("TodoWrite", {"todos": [{"content": "Refused"}]}), "Invalid", error=True)
    codex.call("exec", "await tools.update_plan({plan: [{step: 'Look', status: 'completed'}]})")
    gemini.call("write_todos", {"todos": [{"description": "Look", "status": "completed"}]}, "success")
    server = serve(logs)
    for one in (log, codex, gemini):
        server.session(one.id)
        assert steps(notes(server, one)) == [("Look", "completed")]


def test_a_task_list_is_built_up_and_can_be_stepped_back(serve, logs, log):
    for number, subject in enumerate(("Look", "Fix", "Boast"), 1):
        made = log.call("TaskCreate", {"subject": subject})
        log.result(made, "Created", toolUseResult={"task": {"id": str(number)}})
    for task, status in (("1", "completed"), ("3", "deleted")):
        log.result(log.call("TaskUpdate", {"taskId": task, "status": status}))
    server = serve(logs)
    server.session(log.id)
    assert steps(notes(server, log)) == [("Look", "completed"), ("Fix", "pending")]
    # A task is on the list once its call has returned.
    assert steps(notes(server, log, block=f"b-{made}")) == [("Look", "pending"), ("Fix", "pending")]
    assert steps(notes(server, log, step=4)) == [(text, "pending") for text in ("Look", "Fix", "Boast")]


def test_memory_files_however_they_were_written(serve, logs, log):
    paths = [
        "/work/CLAUDE.md",
        "/work/README.md",
        "/home/a/.claude/projects/p/memory/db.md",
        "/work/src/memory/notes.md",
    ]
    for path in paths:
        log.result(log.call("Write", {"file_path": path, "content": "Use tabs"}))
    log.run("echo 'Use tabs' >> AGENTS.md")
    log.run("cat AGENTS.md")
    server = serve(logs)
    server.session(log.id)
    written = [block["effects"][-1]["target"] for block in notes(server, log)["memories"]]
    assert written == ["AGENTS.md", paths[2], paths[0]]


def test_a_compaction_is_measured_by_the_next_request_and_the_chart_keeps_its_drop(serve, logs):
    log = CodexLog(logs)
    log.prompt("Begin")
    for number in range(1, 501):
        log.count(number, number)
    log.record("compacted", {"message": "So far"})
    for number in range(501, 1000):
        log.count(number, number - 499)
    server = serve(logs)
    server.session(log.id)
    shown = notes(server, log)
    gap = shown["compactions"][0]["gap"]
    assert (gap["blocks"], gap["tokens_before"], gap["tokens_after"]) == (1, 5000, 20)
    assert len(shown["context"]) < 130
    assert shown["context"][shown["context"].index(5000) + 1] == 20


def test_a_plan_in_prose_is_kept_unless_it_was_rejected(serve, logs, log):
    log.result(log.call("ExitPlanMode", {"plan": "Look, then **fix**"}), "User has approved your plan.")
    log.result(log.call("ExitPlanMode", {"plan": "Boast"}), "User rejected", error=True)
    server = serve(logs)
    server.session(log.id)
    assert steps(notes(server, log)) == [("Look, then **fix**", "approved")]
    page = server.http.get(f"/sessions/{log.id}/scratchpad").text
    assert "<strong>fix</strong>" in page
    assert "0 of 0" not in page


def test_a_size_from_before_an_unmeasured_compaction_says_so(serve, logs):
    log = CodexLog(logs)
    log.prompt("Begin")
    for number in (1, 2):
        log.count(number, number)
    log.record("compacted", {"message": "So far"})
    server = serve(logs)
    server.session(log.id)
    assert "before the last compaction" in server.http.get(f"/sessions/{log.id}/scratchpad").text


@needs_shared
@pytest.mark.parametrize(("start", "tokens", "told"), [("2bf1e990", 13_919, "13.9k"), ("b701b3be", 3_155, "3.2k")])
def test_the_context_ends_at_a_compactions_size_unless_a_request_follows(serve, start, tokens, told):
    (path,) = (SHARED / "recorded/claude").rglob(f"{start}*.jsonl")
    server = serve(path)
    server.session(path.stem)
    shown = server.get(f"/api/sessions/{path.stem}/scratchpad")["notes"]
    assert shown["context"][-1] == tokens
    assert f'Context <span class="count">{told} tokens' in server.http.get(f"/sessions/{path.stem}/scratchpad").text
