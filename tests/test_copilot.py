"""Copilot CLI's logs."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.copilot import CopilotLog
from tests.support.reading import (
    assert_any_chunking_equals_whole,
    calls_of,
    indexed,
    prompts_of,
    read_whole,
    session_in,
    sessions_in,
    tailing,
)
from viewer.render.resume import resume_of
from viewer.status.causes import waits_of

PATCH = "*** Begin Patch\n*** Add File: a.py\n+one\n*** Delete File: b.py\n*** End Patch"


@pytest.fixture
def log(logs):
    log = CopilotLog(logs)
    log.start = datetime.now(UTC) - timedelta(minutes=2)
    log.prompt("Ship it")
    return log


def waits(logs, session):
    with indexed(logs) as store:
        return [(one.text, one.detail, one.certain) for one in waits_of(store, store.sessions.get(session))]


def test_outcomes_come_from_exit_codes_prompts_and_aborts(log, logs, tmp_path):
    log.result(log.call("bash", {"command": "make"}), "no rule", shellExecution={"exitCode": 2})
    log.result(log.call("bash", {"command": "make"}), "no rule\n<shellId: 3 completed with exit code 2>")
    log.result(log.call("view", {"path": "notes"}), "<shellId: 3 completed with exit code 2>")
    log.result(log.call("bash", {"command": "git push"}), "", success=False, error={"code": "denied"})
    log.ask(refused := log.call("apply_patch", PATCH))
    log.answer(refused, "denied-interactively-by-user")
    log.result(refused, "", success=False, error={"message": "No"})
    log.call("bash", {"command": "sleep 60"})
    log.event("abort")
    session = session_in(logs)
    assert [(call["outcome"], call.get("exit_code")) for call in calls_of(session)] == [
        *[("error", 2), ("error", 2), ("ok", None), ("denied", None), ("denied", None), ("interrupted", None)]
    ]
    assert (calls_of(session)[1]["output"], session["status"]) == ("no rule", "idle")
    assert [(one["kind"], one["target"]) for one in calls_of(session)[4]["effects"]] == [
        ("write", "a.py"),
        ("delete", "b.py"),
    ]
    assert_any_chunking_equals_whole(logs, tmp_path, seed=1)


def test_a_command_that_outlasts_its_call_gets_its_exit_code_later(log, logs):
    for shell, command in enumerate(["pytest", "make", "npm start"]):
        log.result(
            log.call("bash", {"command": command}), f"<command with shellId: {shell} is still running after 30 s>"
        )
    assert {call["label"] for call in calls_of(session_in(logs))} == {"left running"}
    log.result(log.call("read_bash", {"shellId": "0"}), "2 failed in 41.00s\n<shellId: 0 completed with exit code 1>")
    log.event("system.notification", content="Done", kind={"type": "shell_completed", "shellId": "1", "exitCode": 0})
    log.result(log.call("stop_bash", {"shellId": "2"}), "Stopped")
    session = session_in(logs)
    assert [call["outcome"] for call in calls_of(session)[:3]] == ["error", "ok", "interrupted"]
    assert (calls_of(session)[0]["tests"], session["failure_count"]) == ("failed", 1)


def test_a_call_that_lost_its_result_does_not_keep_the_session_working(log, logs):
    log.call("bash", {"command": "make"})
    log.event("assistant.turn_start")
    log.say("Built.")
    assert session_in(logs)["status_reason"] == "its turn is over"
    log.ask(log.call("task", {"prompt": "Review"}))
    log.prompt("And now?", delivery="idle")
    log.say("Done.")
    session = session_in(logs)
    assert session["status_reason"] == "its turn is over"
    assert [call["outcome"] for call in calls_of(session)] == ["unfinished"] * 2


def test_a_background_sub_agents_call_gives_the_reason_of_its_failure(log, logs):
    call = log.call("task", {"prompt": "Review", "mode": "background"})
    log.result(call, "Agent started in background with agent_id: review")
    log.event("subagent.started", "review", toolCallId=call)
    log.event("subagent.failed", "review", toolCallId=call, error="No quota")
    (shown,) = calls_of(sessions_in(logs)[log.id])
    assert (shown["outcome"], shown["later_output"]) == ("error", "No quota")


def test_a_prompt_is_a_certain_wait_for_its_own_call_whatever_else_is_logged(log, logs):
    _, asked, read = log.calls(("bash", {"command": "ls"}), ("bash", {"command": "rm a"}), ("view", {"path": "b"}))
    log.ask(asked)
    log.result(read, "text")
    assert waits(logs, log.id) == [("Waiting for permission", "rm a", True)]
    log.answer(asked, "approved")
    assert (waits(logs, log.id), session_in(logs)["status"]) == ([], "working")


def test_a_sub_agents_prompt_ends_when_its_parent_is_interrupted(log, logs):
    task = log.call("task", {"description": "Tidy up", "prompt": "Remove a"})
    log.event("subagent.started", "helper", toolCallId=task)
    log.prompt("Remove a", "helper")
    log.ask(log.call("bash", {"command": "rm a"}, "helper"), "helper")
    assert waits(logs, f"{log.id}-helper") == [("Waiting for permission", "rm a", True)]
    log.event("abort")
    child = sessions_in(logs)[f"{log.id}-helper"]
    assert (child["title"], child["parent_block"], child["status"]) == ("Tidy up", f"b-{task}", "ended")
    assert calls_of(child)[0]["outcome"] == "interrupted"


def test_a_rewind_replaces_the_log_and_leaves_a_marker(log, logs, tmp_path):
    log.say("Shipped")
    regretted = log.prompt("Now break it")
    with tailing(logs, tmp_path / "state") as tail:
        before = tail.contents()[log.id]["blocks"]
        log.rewind(regretted)
        after = tail.contents()
    assert after == read_whole(logs)
    *kept, marker = after[log.id]["blocks"]
    assert [block["id"] for block in kept] == [block["id"] for block in before[:2]]
    assert (marker["label"], "deleted" in marker["text"]) == ("Rewound", True)


def test_an_old_versions_totals_come_from_its_shutdowns(log, logs):
    def shutdown(requests):
        usage = {"inputTokens": 1001 * requests, "cacheReadTokens": 900 * requests, "outputTokens": 5 * requests}
        log.event("session.shutdown", modelMetrics={"test": {"requests": {"count": requests}, "usage": usage}})

    log.say("One", model="test", outputTokens=5)
    assert "too low" in session_in(logs)["notes"][0]
    shutdown(1)
    log.event("session.resume")
    log.say("Two", model="test", outputTokens=5)
    shutdown(3)
    session = session_in(logs)
    assert session["tokens"] == {"input": 303, "output": 15, "cache_read": 2700, "cache_write": 0}
    assert (session["notes"], session["context_tokens"], session["status"]) == ([], None, "ended")


def test_title_plan_injected_text_and_resume_command(log, logs):
    (log.path.parent / "workspace.yaml").write_text("\ufeffname: |-\r\n  Release: 2.0\r\n  today\r\n")
    log.prompt("Use this skill", source="skill-release")
    log.result(log.call("update_todo", {"todos": "- [x] Build\n- [ ] Tag"}), "Updated")
    session = session_in(logs)
    assert (session["title"], prompts_of(session)) == ("Release: 2.0 today", ["Ship it"])
    assert calls_of(session)[0]["target"] == "1 of 2 done"
    with indexed(logs) as store:
        assert resume_of(store.sessions.get(log.id)).commands["posix"].endswith(f"copilot --resume={log.id}")
