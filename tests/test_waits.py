"""What a waiting agent wants, when a turn is over, and how long the user was waited for."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.codex import CodexLog
from tests.support.gemini import GeminiLog
from tests.support.logs import ClaudeLog
from tests.support.reading import assert_any_chunking_equals_whole, indexed, of_type, session_in
from tests.support.server import until
from viewer.model.status import Presence
from viewer.queries.summary import summary_of
from viewer.render.secrets import MASK
from viewer.status.causes import NOT_LOGGED, waits_of
from viewer.status.queue import queue_of


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def wanted(logs, log, since=None):
    """The details of a session's waits, if its process is at a permission prompt."""
    with indexed(logs) as store:
        session = store.sessions.get(log.id)
        session.presence = Presence(True, "waiting", "for permission", since or session.updated)
        return [cause.detail for cause in waits_of(store, session)]


def needing(logs):
    with indexed(logs) as store:
        return [cause.detail for entry in queue_of(store).needing for cause in entry.causes]


def ask_without_pausing(log):
    log.prompt("Add tax")
    question = {"title": "Which rate?", "options": ["Full", "Reduced"]}
    log.output(log.call("request_user_input_async", {"questions": [question]}), '{"accepted":true}')


def test_a_question_without_a_pause_is_open_until_the_next_prompt(logs, tmp_path):
    log = CodexLog(logs, start=ago(minutes=1))
    ask_without_pausing(log)
    assert (session_in(logs)["status"], needing(logs)) == ("working", ["Which rate? (Full / Reduced)"])
    log.event("task_complete")
    session = session_in(logs)
    assert (session["status"], needing(logs)) == ("waiting", ["Which rate? (Full / Reduced)"])
    assert "accepted" not in json.dumps(of_type(session, "question"))
    assert_any_chunking_equals_whole(logs, tmp_path, seed=1, pieces=8)
    log.prompt("Full")
    log.event("task_complete")
    assert (session_in(logs)["status"], needing(logs)) == ("idle", [])


def test_an_old_open_question_does_not_need_you(logs):
    log = CodexLog(logs, start=ago(days=2))
    ask_without_pausing(log)
    log.event("task_complete")
    assert (session_in(logs)["status"], needing(logs)) == ("idle", [])


def test_claude_code_asks_about_one_call_at_a_time_and_may_not_have_logged_it(logs, log):
    log.prompt("Go")
    assert wanted(logs, log) == [NOT_LOGGED]
    first = log.call("Bash", {"command": "make a", "description": "Build"}, id="m1")
    second = log.call("Edit", {"file_path": "/work/shop/b.py", "old_string": "1", "new_string": "2"}, id="m1")
    assert wanted(logs, log) == ["make a (Build)"]
    log.raw({"type": "call-started", "toolUseId": first})
    assert wanted(logs, log) == ["Edit /work/shop/b.py"]
    log.result(first)
    log.result(second)
    assert wanted(logs, log) == [NOT_LOGGED]


def test_a_sub_agents_call_is_named_unless_it_is_older_than_the_prompt(logs, log):
    log.prompt("Go")
    helper = log.child("a", toolUseId=log.call("Agent", {"prompt": "Clean up"}))
    helper.prompt("Clean up")
    helper.call("Bash", {"command": "make clean"})
    assert wanted(logs, log) == ["make clean"]
    assert wanted(logs, log, log.start + timedelta(minutes=5)) == [NOT_LOGGED]


def test_codex_and_gemini_give_their_reasons(logs):
    codex, gemini = CodexLog(logs), GeminiLog(logs)
    codex.prompt("Go")
    codex.call("exec", 'await tools.exec_command({"cmd": "git tag v2", "justification": "May I tag it?"})')
    gemini.call("run_shell_command", {"command": "make", "description": "Build it"})
    assert wanted(logs, codex) == ["git tag v2 (May I tag it?)"]
    assert wanted(logs, gemini) == ["make (Build it)"]


@pytest.mark.parametrize(("calls_come_late", "status"), [(False, "idle"), (True, "working")])
def test_a_gemini_reply_ends_the_turn_unless_its_calls_may_come_late(logs, monkeypatch, calls_come_late, status):
    log = GeminiLog(logs, start=ago(seconds=20))
    if calls_come_late:
        log.raw({"$set": {"messages": []}})
    log.message("user", "Go")
    log.message("gemini", "Here it is")
    monkeypatch.setattr("viewer.model.sessions.DONE_SOON_AFTER", timedelta(seconds=30))
    assert session_in(logs)["status"] == "working"
    monkeypatch.setattr("viewer.model.sessions.DONE_SOON_AFTER", timedelta())
    assert session_in(logs)["status"] == status
    log.call("run_shell_command", {"command": "make"})
    assert session_in(logs)["status"] == "working"


def test_a_wait_that_was_seen_is_not_counted_as_work(logs, log):
    log.prompt("Go", at=0)
    log.result(log.call("Bash", {"command": "make"}, at=5), at=105)
    start = log.start.timestamp()
    with indexed(logs) as store:
        with store.transaction():
            store.waits.record({log.id: start + 6}, start + 7)
            store.waits.record({}, start + 96)
        assert summary_of(store, store.sessions.get(log.id), {}).time == (15, 90, 0)


def test_pages_and_the_api_show_a_wait_and_the_summary_keeps_it(serve, logs, agent):
    log = agent.log(logs)
    log.prompt("Go", at=50)
    call = log.call("Bash", {"command": "API_KEY=abcdef123 make <b>", "description": "Publish it"}, at=55)
    agent.says("waiting", waitingFor="permission prompt", statusUpdatedAt=round(time.time() * 1000) - 4000)
    old = ClaudeLog(logs)
    old.call("Bash", {"command": "make"})
    server = serve(logs).searchable(2)
    (cause,) = until(lambda: server.get("/api/attention")["causes"])
    assert cause["detail"] == f"API_KEY={MASK} make <b> (Publish it)"
    for path in ("/", f"/sessions/{log.id}"):
        page = server.http.get(path).text
        assert '<p class="explanation">Publish it</p>' in page
        assert "abcdef123" not in page
    assert ">last active</span>" in server.http.get(f"/sessions/{old.id}").text
    agent.says("busy")
    log.result(call, at=60)
    server.session(log.id, status="working")
    assert server.get(f"/api/sessions/{log.id}/summary")["seconds"]["waiting"] >= 4
