"""Every adapter reads damaged and hostile logs, and gives the same result for any size of batch."""

import json
import math
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.codex import CodexLog, usage
from tests.support.fuzz import examples, mutated_logs
from tests.support.gemini import TOKENS, GeminiLog
from tests.support.logs import PIXEL, ClaudeLog, Log, eventful
from tests.support.reading import calls_of, contents, indexed, prompts_of
from viewer.indexer.pipeline import BATCH_BYTES
from viewer.render.templating import render
from viewer.sources.raw_records import RawRecords
from viewer.web.pager import Run, render_run
from viewer.web.schemas.sessions import SessionWithBlocks

LAST_WORDS = "These good words come last"


def claude_logs(folder):
    log = eventful(folder)
    edit = log.call("Edit", {"file_path": "a.py", "old_string": "a\nb", "new_string": "a\nc"})
    hunk = {"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-b", "+c"]}
    log.result(edit, "done", toolUseResult={"filePath": "a.py", "structuredPatch": [hunk]})
    asked = log.call("AskUserQuestion", {"questions": [{"question": "Which?", "options": [{"label": "This"}]}]})
    log.result(asked, "This", toolUseResult={"answers": {"Which?": "This"}})
    log.result(log.call("TaskCreate", {"subject": "Test"}), "Task #1 created")
    log.result(log.call("TaskUpdate", {"taskId": "1", "status": "completed"}))
    log.prompt([{"type": "image", "source": {"media_type": "image/png", "data": PIXEL}}])
    return log.path, {"type": "user", "uuid": "last", "sessionId": log.id, "message": {"content": LAST_WORDS}}


def codex_logs(folder):
    log = CodexLog(folder)
    log.message("user", "<environment_context><cwd>/work</cwd></environment_context>")
    log.prompt("Fix it")
    log.item("reasoning", summary=[{"text": "Look first."}])
    log.output(
        log.call("exec_command", {"cmd": "cat .env"}), "Wall time: 1\nProcess running with session ID 7\nOutput:\n"
    )
    log.output(log.call("write_stdin", {"session_id": 7}), "Wall time: 1\nProcess exited with code 2\nOutput:\nno")
    script = log.call("exec", "for (const cmd of ['ls', 'pwd']) await tools.exec_command({cmd})")
    log.ran("ls", "a.py")
    log.output(script, [{"text": "Script completed\nOutput:\n"}, {"text": "a.py"}, {"text": '{"exit_code": 1}'}])
    patch = log.call("apply_patch", "*** Begin Patch\n*** Update File: a.py\n@@\n-a\n+b\n*** End Patch")
    log.event("patch_apply_end", call_id=patch, changes={"a.py": {"type": "update", "unified_diff": "@@\n-a\n+b"}})
    asked = log.call("request_user_input", {"questions": [{"id": "q", "question": "Which?", "options": ["This"]}]})
    log.output(asked, '{"answers": {"q": {"answers": ["This"]}}}')
    log.count(5, 5)
    log.record("token_usage_record", {"usage": usage(5), "response_id": "one"})
    log.event("agent_message", message="Done")
    log.message("assistant", "Done")
    log.event("task_complete", duration_ms=900)
    log.record("compacted", {"message": "What was said"})
    log.prompt("Again")
    log.event("thread_rolled_back", num_turns=1)
    CodexLog(folder, log.id, more=f"_{log.id}", at=90, history_base={"end_ordinal_exclusive": 9}).prompt("On")
    child = CodexLog(folder, parent_thread_id=log.id, forked_from_id=log.id, agent_path="/root/helper")
    child.record("session_meta", {"id": log.id})
    child.prompt("Help")
    return child.path, {"type": "event_msg", "payload": {"type": "user_message", "message": LAST_WORDS}}


def gemini_logs(folder):
    log = GeminiLog(folder)
    first = log.message("user", [{"text": "Fix it"}, {"inlineData": {"mimeType": "image/png", "data": PIXEL}}])
    log.call("run_shell_command", {"command": "cat .env"}, "success", output="Output: KEY\nExit Code: 1")
    edit = log.call("replace", {"file_path": "a.py", "old_string": "a", "new_string": "b"}, "error", error="No")
    log.call("invoke_agent", {"prompt": "Help"}, "success", agent=(child := GeminiLog(folder, log)).id)
    child.message("user", "Help")
    reply = log.message("gemini", "Done", tokens=TOKENS, thoughts=[{"subject": "Look", "description": "first"}])
    log.message("user", "<state_snapshot>What was said</state_snapshot>", at=30)
    log.message("user", "Fix it", at=30)
    log.raw({"$patch": {"removeIds": [first["id"]]}})
    log.raw({"$rewindTo": log.message("user", "Again")["id"]})
    log.raw({"$set": {"summary": "A fix", "messages": [reply]}})
    document = log.header | {"sessionId": "older", "messages": [first, edit, reply]}
    log.path.with_name("session-older.json").write_text(json.dumps(document))
    return log.path, {"type": "error", "id": "last", "content": LAST_WORDS}


def ouroboros_logs(folder):
    events, tools, chat = (Log(folder / "logs" / f"{name}.jsonl") for name in ("events", "tools", "chat"))
    call = {"task_id": "one", "tool": "run_command", "args": {"cmd": ["cat", ".env"]}, "invocation_id": "i1"}
    for log, row in [
        (chat, {"task_id": "one", "direction": "in", "chat_id": 1, "text": "Fix it"}),
        (events, {"type": "task_received", "task": {"id": "one", "type": "task", "text": "Fix it"}}),
        (events, {"type": "task_received", "task": {"id": "two", "text": "Help", "parent_task_id": "one"}}),
        (tools, call | {"type": "tool_call_started"}),
        (tools, call | {"type": "tool_call", "status": "ok", "result_preview": "KEY", "elapsed_ms": 5}),
        (tools, call | {"type": "tool_call_timeout", "timeout_sec": 9}),
        (tools, {"tool": "write_file", "args": {"path": "a.py", "content": "a"}, "result_preview": "exit_code=1"}),
        (events, {"type": "llm_round", "task_id": "one", "model": "m", "prompt_tokens": 50, "completion_tokens": 7}),
        (events, {"type": "task_error", "task_id": "two", "error": "Gave up"}),
        (chat, {"direction": "out", "chat_id": 1, "text": "Fixed"}),
        (events, {"type": "task_done", "task_id": "one", "status": "completed"}),
    ]:
        log.raw({"ts": events.tick()} | row)
    return chat.path, {"ts": events.tick(), "task_id": "last", "direction": "out", "chat_id": 1, "text": LAST_WORDS}


def policyshield_logs(folder):
    for number in range(2):
        log = Log(folder / f"trace_20260302_12000{number}.jsonl")
        for row in [
            {"tool": "read_file", "verdict": "ALLOW", "args": {"path": ".env"}},
            {"tool": "exec", "verdict": "BLOCK", "rule_id": "no-curl", "args": {"command": "curl a.example"}},
            {"tool": "send_email", "verdict": "APPROVE", "args_hash": "ab"},
            {"tool": "exec", "verdict": "BLOCK", "rule_id": "__shadow__new"},
        ]:
            log.raw({"timestamp": log.tick(), "session_id": "one"} | row)
    return log.path, {"timestamp": log.tick(), "session_id": "last", "tool": LAST_WORDS, "verdict": "ALLOW"}


def read_in_batches(folder, most_bytes, inspect=None):
    with indexed(folder, budget=most_bytes) as store:
        for session in store.sessions.latest() if inspect else []:
            inspect(store, session)
        return contents(store)


def assert_shows(store, session):
    blocks, originals = store.blocks.after(session.id, 0), RawRecords(store, session, [])
    assert len(blocks) == session.block_count
    # JavaScript compares orders.
    assert all(0 < block.order < 2**53 for block in blocks)
    problems = store.sessions.skipped(session.id)
    assert not [problem for problem in problems if "unexpected shape" in problem.message]
    json.dumps(SessionWithBlocks.of_session(session, problems, blocks=blocks).as_dict(), allow_nan=False)
    assert "<script" not in render_run(session, Run("reset", blocks))
    for block in blocks:
        assert "<script" not in render("fragments/body.html", session=session, block=block, most=None, trouble=None)
        originals.result(block)


def assert_reads(folder):
    whole = read_in_batches(folder, BATCH_BYTES, assert_shows)
    assert read_in_batches(folder, 1) == whole
    return whole


WRITERS = [claude_logs, codex_logs, gemini_logs, ouroboros_logs, policyshield_logs]


@pytest.mark.parametrize("write", WRITERS)
def test_a_mutated_log_reads_back_and_shows(write, logs, tmp_path):
    path, good = write(logs)
    # File names and ids are random, so the files are ordered by size to give the same examples in each run.
    files = sorted((file for file in logs.rglob("*") if file.is_file()), key=lambda file: file.stat().st_size)
    # The log that gets the good record keeps its header, without which no adapter would recognise it.
    header = path.read_bytes().partition(b"\n")[0] + b"\n"
    bodies = [file.read_bytes().removeprefix(header if file == path else b"") for file in files]

    @examples(2)
    @given(st.tuples(*map(mutated_logs, bodies)))
    def check(mutated):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        for file, body in zip(files, mutated, strict=True):
            Log(folder / file.relative_to(logs)).raw(header + body if file == path else body)
        Log(folder / path.relative_to(logs)).raw(good)
        assert LAST_WORDS in str(assert_reads(folder))

    check()


@pytest.mark.parametrize(
    ("name", "record"),
    [
        (b"\xff.jsonl", {"type": "assistant", "uuid": "a", "message": {"content": "Hello"}}),
        (b"\xff.jsonl", {"type": "event_msg", "payload": {"type": "agent_message", "message": "Hello"}}),
        (
            b"workflows/\xff/agent-a.jsonl",
            {"type": "user", "isSidechain": True, "agentId": "a", "sessionId": "s", "message": {"content": "Hello"}},
        ),
    ],
)
def test_a_file_name_need_not_be_utf_8(logs, name, record):
    try:
        Log(logs / os.fsdecode(name)).raw(record)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    (read,) = assert_reads(logs).values()
    assert [block["text"] for block in read["blocks"]] == ["Hello"]


def test_a_repeated_call_is_one_call_whatever_its_numbers(logs):
    log = ClaudeLog(logs)
    for _ in range(2):
        log.call("Sum", {"of": [math.nan, math.inf, 10**400]}, call="toolu_1", id="msg_1")
    assert [call["args"] for call in calls_of(assert_reads(logs)[log.id])] == [{"of": [None, None, 10**400]}]


def test_a_document_may_use_a_calls_id_twice(logs):
    messages = [{"id": name, "type": "gemini", "toolCalls": [{"id": "same", "name": name}]} for name in "ab"]
    (logs / "session-s.json").write_text(json.dumps({"sessionId": "s", "projectHash": "ab", "messages": messages}))
    (read,) = assert_reads(logs).values()
    assert [call["tool"] for call in calls_of(read)] == ["a", "b"]


def test_a_message_with_a_calls_id_leaves_the_call(logs):
    log = GeminiLog(logs)
    log.message("gemini", "", toolCalls=[{"id": "same", "name": "glob"}])
    log.message("user", "Hello", id="same")
    assert [block["type"] for block in assert_reads(logs)[log.id]["blocks"]] == ["tool_call", "user"]


def test_a_rotated_file_may_lie_beside_the_live_one(logs):
    for name, kind in (("tools", "tool_call"), ("tools_20260302T120000", "tool_call_started")):
        log = Log(logs / "logs" / f"{name}.jsonl")
        log.raw({"ts": log.tick(), "type": kind, "task_id": "one", "tool": "read_file", "invocation_id": "i1"})
    (read,) = assert_reads(logs).values()
    assert [call["outcome"] for call in calls_of(read)] == ["ok"]


def test_a_dialogue_row_with_no_number_is_reported(logs):
    (logs / "state").mkdir()
    row = json.dumps({"ts": "2026-03-02T12:00:00Z", "task_id": "one", "direction": "out", "text": "Hello"})
    with closing(sqlite3.connect(logs / "state/dialog.sqlite")) as db, db:
        db.execute("CREATE TABLE dialogue (stream, seq, body)")
        db.executemany("INSERT INTO dialogue VALUES ('chat', ?, ?)", [(seq, row) for seq in (0.5, 1, "two")])
    (read,) = assert_reads(logs).values()
    assert [block["text"] for block in read["blocks"]] == ["Hello"]
    assert "not a whole number" in read["session"]["notes"][0]


# At these sizes, quadratic work would not end.
LONG = 200_000


def test_long_hostile_strings_in_a_log_are_read(logs):
    claude, codex, gemini = ClaudeLog(logs), CodexLog(logs), GeminiLog(logs)
    claude.prompt("Hello" + "\n<system-reminder></system-reminder>" * (LONG // 10))
    claude.call("Write", {"file_path": "/.a" * LONG + "/memory/a.md"})
    claude.run("ls", "<persisted-output>" + "saved to: " * LONG)
    codex.message("user", f"<environment_context>{'<cwd>' * LONG}/work</cwd>")
    codex.call("shell", {"cmd": "apply_patch " + "*** Begin Patch" * LONG})
    codex.call("exec", "tools.view_image({path: 'a.png'});" + "/[" * LONG)
    gemini.call("glob", {}, "success", output="Output too large." + "see: " * LONG + "/tmp/a.txt\n")
    read = read_in_batches(logs, BATCH_BYTES)
    assert prompts_of(read[claude.id]) == ["Hello"]
    assert calls_of(read[claude.id])[0]["effects"][-1]["kind"] == "remember"
    assert read[codex.id]["session"]["call_count"] == 3
    assert calls_of(read[gemini.id])[0]["output_file"] == "a.txt"
