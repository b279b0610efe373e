import json
import shutil
import uuid

import pytest

from tests.support.logs import ClaudeLog, eventful
from tests.support.reading import (
    assert_any_chunking_equals_whole,
    calls_of,
    hits_in,
    of_type,
    prompts_of,
    session_in,
    sessions_in,
)


def test_only_what_a_person_typed_is_a_prompt(log):
    log.prompt(
        "<command-message>init</command-message>\n<command-name>/init</command-name><command-args>a</command-args>"
    )
    log.prompt("The expanded command", isMeta=True)
    log.prompt("<local-command-stdout>ok</local-command-stdout>")
    log.prompt("<bash-input>ls</bash-input>")
    log.prompt("<task-notification><status>failed</status><summary>It broke</summary></task-notification>")
    log.prompt("A timer fired", origin={"kind": "cron"})
    log.prompt([{"type": "text", "text": "[Request interrupted by user]"}])
    log.prompt("<system-reminder>Be brief</system-reminder>\nTyped after a reminder")
    log.prompt("<div> is what I typed, with\u2028a separator")
    session = session_in(log.path)
    assert prompts_of(session) == ["Typed after a reminder", "<div> is what I typed, with\u2028a separator"]
    assert session["title"] == "Typed after a reminder"
    notes = [(block["label"], block.get("text"), block["level"]) for block in of_type(session, "system")]
    assert notes[0] == ("Command", "/init a", "info")
    assert ("Background task failed", "It broke", "error") in notes
    assert len(notes) == 8


def test_a_prompt_typed_mid_turn_appears_once(log):
    call, later = log.call("Bash", {"command": "make"}), str(uuid.uuid4())
    log.raw({"type": "queue-operation", "operation": "enqueue", "content": "Hurry"})
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "Hurry", "source_uuid": later}
    log.record("attachment", attachment=queued)
    log.result(call)
    assert prompts_of(session_in(log.path)) == ["Hurry"]
    log.prompt("Hurry", uuid=later)
    assert prompts_of(session_in(log.path)) == ["Hurry"]


@pytest.mark.parametrize(
    ("content", "fields", "outcome"),
    [
        ("The user doesn't want to proceed", {}, "ok"),
        ("Exit code 2\nPermission denied", {"error": True}, "error"),
        ("The user doesn't want to proceed with this tool use.", {"error": True}, "denied"),
        ("Permission to use Bash with command x has been denied.", {"error": True}, "denied"),
        ("Any words", {"error": True, "toolDenialKind": "permission-rule"}, "denied"),
        ("x", {"error": True, "toolDenialKind": "user-rejected", "toolCallEnded": "stopped_during_run"}, "interrupted"),
        ("x", {"error": True, "toolDenialKind": "interrupted", "toolCallEnded": "end_unknown"}, "unfinished"),
    ],
)
def test_outcomes(log, content, fields, outcome):
    log.result(log.call("Bash", {"command": "x"}), content, **fields)
    assert calls_of(session_in(log.path))[0]["outcome"] == outcome


def test_calls_and_results_pair_in_either_order_and_ids_may_be_reused(log):
    log.result("early", "first")
    log.call("Read", {"file_path": "a"}, call="early")
    for command in ("one", "two"):
        log.result(log.call("Bash", {"command": command}, call="call_0"), command)
    log.result("never called", "kept")
    session = session_in(log.path)
    assert [(call["target"], call["output"]) for call in calls_of(session)] == [
        ("a", "first"),
        ("one", "one"),
        ("two", "two"),
    ]
    assert session["blocks"][-1]["output"] == "kept"


def test_a_reply_of_several_lines_counts_once_with_its_last_usage(log):
    log.say("a", id="msg_1", output=9)
    log.say("b", id="msg_1", output=159)
    assert session_in(log.path)["tokens"] == {"input": 3, "output": 159, "cache_read": 100, "cache_write": 0}


def test_api_errors(log):
    log.record("system", subtype="api_error", error={"status": 529}, retryAttempt=1, maxRetries=2)
    log.say("API Error: overloaded", isApiErrorMessage=True)
    session = session_in(log.path)
    assert [block["text"] for block in of_type(session, "system")] == ["529; retry 1 of 2", "API Error: overloaded"]
    assert session["status"] == "failed"


def test_a_compaction_is_a_gap_and_replayed_turns_are_not_doubled(log):
    first = log.prompt("one", at=1)
    log.run("ls")
    kept = log.say("kept")
    log.record(
        "system", subtype="compact_boundary", compactMetadata={"preTokens": 900, "preservedSegment": {"headUuid": kept}}
    )
    log.prompt("The summary", isCompactSummary=True)
    log.prompt("one", at=1)
    log.prompt("one", at=60)
    session = session_in(log.path)
    (gap,) = of_type(session, "gap")
    assert (gap["text"], prompts_of(session)) == ("The summary", ["one", "one"])
    assert [gap["gap"][key] for key in ("blocks", "first_block", "tokens_before")] == [2, f"b-{first}", 900]


def test_only_two_prompts_under_one_parent_are_a_rewind(log):
    fork = log.say("start", parentUuid="never written")
    for _ in range(2):
        log.call("Read", {"file_path": "a"}, parentUuid=fork)
    log.prompt("one way", parentUuid=fork)
    log.say("taken back")
    log.prompt("another", parentUuid=fork)
    states = [block["state"] for block in session_in(log.path)["blocks"]]
    assert states == ["current"] * 3 + ["rewound"] * 2 + ["current"] * 2


def test_titles_in_their_order(log):
    log.raw({"type": "summary", "summary": "Another file's", "leafUuid": str(uuid.uuid4())})
    leaf = log.prompt("The prompt")
    for record, title in [
        ({"type": "mode"}, "The prompt"),
        ({"type": "summary", "summary": "Ours", "leafUuid": leaf}, "Ours"),
        ({"type": "ai-title", "aiTitle": "Generated"}, "Generated"),
        ({"type": "custom-title", "customTitle": "Chosen"}, "Chosen"),
        ({"type": "ai-title", "aiTitle": "Generated again"}, "Chosen"),
    ]:
        log.raw(record)
        assert session_in(log.path)["title"] == title


def forked(log, logs, named):
    log.prompt("shared")
    log.read(".env")
    log.run("curl https://example.com")
    fork = ClaudeLog(logs)
    for record in map(json.loads, log.path.read_text().splitlines()):
        origin = {"requestSessionId": log.id} if named and record["type"] == "assistant" else {}
        fork.raw(record | {"sessionId": fork.id} | origin)
    log.say("the original goes on", at=20)
    fork.prompt("own", at=30)
    fork.say("own reply", output=5)
    return fork


@pytest.mark.parametrize("named", [True, False])
def test_a_fork_is_linked_and_its_copy_counts_for_nothing(log, logs, named):
    fork = forked(log, logs, named)
    original, copy = (sessions_in(logs)[one.id] for one in (log, fork))
    assert (copy["forked_from"], original["forked_from"]) == (log.id, None)
    assert [block["state"] for block in copy["blocks"]] == ["inherited"] * 3 + ["current"] * 2
    assert (original["tokens"]["output"], copy["tokens"]["output"], copy["call_count"]) == (30, 5, 0)
    assert [hit["session"] for hit in hits_in(logs)] == [log.id]


def family(log):
    """Returns each sub-agent's brief with the session and call that started it."""
    calls = {brief: log.call("Agent", {"prompt": brief}) for brief in ("by meta", "by words", "inline", "flat")}
    outer = log.child("a", toolUseId=calls["by meta"])
    outer.prompt("by meta, reworded")
    nested = outer.call("Agent", {"prompt": "nested"})
    log.child("b", toolUseId=nested).prompt("nested")
    log.child("c").prompt("by words")
    log.prompt("inline", isSidechain=True, parentUuid=None)
    log.say("inline reply", isSidechain=True)
    ClaudeLog(log.path.parent, log.id, name="agent-d.jsonl", isSidechain=True, agentId="d").say("flat")
    log.result(calls["flat"], toolUseResult={"agentId": "d"})
    workflow = log.call("Workflow", {"script": "fan out"})
    log.result(workflow, toolUseResult={"runId": "wf_1"})
    worker = log.child("e", folder="workflows/wf_1")
    worker.prompt("workflow")
    worker.path.with_name("journal.jsonl").write_text('{"type": "started", "agentId": "e"}\n')
    calls |= {"by meta, reworded": calls.pop("by meta"), "workflow": workflow}
    return {brief: (log.id, f"b-{call}") for brief, call in calls.items()} | {"nested": (outer.id, f"b-{nested}")}


def test_sub_agents_in_every_layout(log, logs):
    expected, sessions = family(log), sessions_in(logs)
    assert len(sessions.pop(log.id)["blocks"]) == 5
    assert {one["blocks"][0]["text"]: (one["parent"], one["parent_block"]) for one in sessions.values()} == expected
    assert not any(prompts_of(session) for session in sessions.values())


@pytest.mark.parametrize("fork_id", ["00000000-0000-4000-8000-000000000000", "ffffffff-0000-4000-8000-000000000000"])
@pytest.mark.parametrize("first_line", [0, 2])
def test_a_fork_of_a_finished_session_or_of_its_later_turns(log, logs, fork_id, first_line):
    for text in ("one", "two"):
        log.prompt(text)
        log.say(text)
    fork = ClaudeLog(logs, fork_id)
    for line in log.path.read_text().splitlines()[first_line:]:
        fork.raw(json.loads(line) | {"sessionId": fork.id})
    fork.say("own", output=5, at=60)
    shown = {id: (one["forked_from"], one["tokens"]["output"]) for id, one in sessions_in(logs).items()}
    assert shown == {log.id: (None, 20), fork.id: (log.id, 5)}


def test_a_background_agent_that_was_killed_has_ended(log, logs):
    call = log.call("Agent", {"prompt": "go"})
    log.result(call, "launched")
    helper = log.child("a", toolUseId=call)
    helper.call("Bash", {"command": "sleep 900"})
    log.prompt(f"<task-notification><tool-use-id>{call}</tool-use-id><status>killed</status></task-notification>")
    sessions = sessions_in(logs)
    assert (calls_of(sessions[log.id])[0]["outcome"], sessions[helper.id]["status"]) == ("interrupted", "ended")


def test_a_renamed_log_is_known_by_its_first_reply(logs):
    log = ClaudeLog(logs, name="mine.jsonl")
    log.prompt("Carry out the plan\n<system-reminder>Be brief</system-reminder>", sessionId=str(uuid.uuid4()))
    log.say("Done")
    assert prompts_of(sessions_in(logs)[log.id]) == ["Carry out the plan"]


@pytest.mark.parametrize("seed", range(10))
def test_forks_and_families_do_not_depend_on_the_order_of_reading(log, logs, tmp_path, seed):
    forked(log, logs, named=seed % 2)
    family(log)
    assert_any_chunking_equals_whole(logs, tmp_path, seed)


def test_a_log_copied_under_any_name_opens_with_the_same_ids(logs, tmp_path):
    log = eventful(logs)
    copy = sessions_in(shutil.copy(log.path, tmp_path / "notes from tuesday"))[log.id]
    assert copy["blocks"] == sessions_in(log.path)[log.id]["blocks"]


def test_a_second_copy_is_listed_too_and_other_jsonl_is_not(log, logs):
    log.prompt("one")
    shutil.copy(log.path, logs / "backup.jsonl")
    (logs / "other.jsonl").write_text('{"type": "user", "name": "a row of some table"}\n')
    sessions = sessions_in(logs)
    assert sessions[log.id]["path"] == str(log.path)
    assert [prompts_of(session) for session in sessions.values()] == [["one"], ["one"]]
