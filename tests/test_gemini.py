import json

import pytest

from tests.support.gemini import TOKENS, GeminiLog
from tests.support.reading import (
    assert_any_chunking_equals_whole,
    calls_of,
    of_type,
    prompts_of,
    read_whole,
    session_in,
    sessions_in,
    tailing,
)


@pytest.fixture
def log(logs):
    return GeminiLog(logs)


def test_a_repeated_message_is_one_block_and_one_request(log, logs):
    (logs / "shop/.project_root").write_text("/work/shop\r\n")
    log.message("user", [{"text": "<session_context>\nToday"}])
    log.message("user", "Run it")
    log.call("run_shell_command", {"command": "make"}, "success", output="Output: built\nProcess Group PGID: 7")
    session = session_in(logs)
    (call,) = calls_of(session)
    assert (prompts_of(session), session["cwd"]) == (["Run it"], "/work/shop")
    assert (call["kind"], call["target"], call["output"], call["seconds"]) == ("shell", "make", "built", 1)
    assert session["tokens"] == {"input": 40, "output": 10, "cache_read": 60, "cache_write": 0}


@pytest.mark.parametrize(
    ("status", "response", "outcome"),
    [
        (None, {}, "unfinished"),
        ("success", {"output": "<untrusted_context>\nOutput: no\nExit Code: 1\n</untrusted_context>"}, "error"),
        ("success", {"output": "Output: it said\nExit Code: 1\nand went on\nProcess Group PGID: 7"}, "ok"),
        ("error", {"error": "No such folder"}, "error"),
        ("error", {"error": "Tool execution blocked: not here"}, "denied"),
        ("cancelled", {"error": "[Operation Cancelled] Reason: User denied execution."}, "denied"),
        ("cancelled", {"error": "[Operation Cancelled] Reason: User cancelled operation"}, "interrupted"),
    ],
)
def test_outcomes(log, status, response, outcome):
    log.call("run_shell_command", {"command": "x"}, status, **response)
    assert calls_of(session_in(log.path))[0]["outcome"] == outcome


def compress(log, by):
    old = [
        log.message(type, text) for type, text in [("user", "yes"), ("gemini", "a"), ("user", "yes"), ("gemini", "b")]
    ]
    new = [("user", "<state_snapshot>So far</state_snapshot>"), ("gemini", "Got it."), ("user", "yes"), ("gemini", "b")]
    if by == "$patch":
        for type, text in new:
            log.message(type, [{"text": text}], at=log.seconds)
        log.raw({"$patch": {"removeIds": [message["id"] for message in old]}})
    else:
        log.raw({"$set": {"messages": [{"id": text[:9], "type": type, "content": text} for type, text in new]}})
    log.message("user", "yes", at=log.seconds)


@pytest.mark.parametrize("by", ["$patch", "$set"])
def test_compress_neither_loses_nor_doubles_a_prompt(log, by):
    compress(log, by)
    assert [(block["type"], block["text"], block["state"]) for block in session_in(log.path)["blocks"]] == [
        ("user", "yes", "compacted"),
        ("assistant", "a", "compacted"),
        ("user", "yes", "current"),
        ("assistant", "b", "current"),
        ("gap", "So far", "current"),
        ("user", "yes", "current"),
    ]


def test_a_rewind_marks_what_was_taken_back(log):
    kept, taken_back = log.message("user", "one"), log.message("user", "two")
    log.raw({"$rewindTo": taken_back["id"]})
    log.raw({"$set": {"messages": [kept]}})
    assert [block["state"] for block in of_type(session_in(log.path), "user")] == ["current", "rewound"]


def test_a_list_of_messages_updates_those_already_seen(log):
    draft = log.message("gemini", "draft")
    log.raw({"$set": {"messages": [draft | {"content": "final", "tokens": TOKENS}]}})
    session = session_in(log.path)
    assert ([block["text"] for block in session["blocks"]], session["tokens"]["output"]) == (["final"], 10)


def test_a_document_that_was_converted_to_a_change_log_is_one_session(log, logs):
    first = log.message("user", "one")
    log.message("user", "two")
    log.path.with_suffix(".json").write_text(json.dumps(log.header | {"messages": [first]}, indent=2))
    assert prompts_of(session_in(logs)) == ["one", "two"]


def test_a_sub_agent_is_linked_while_it_runs(log, logs):
    log.call("invoke_agent", {"prompt": "Audit"})
    child = GeminiLog(logs, log)
    child.message("user", [{"text": "Audit"}])
    sessions = sessions_in(logs)
    assert sessions[child.id]["parent_block"] == calls_of(sessions[log.id])[0]["id"]
    assert prompts_of(sessions[child.id]) == []


def test_a_document_is_compared_by_message_id(log, logs, tmp_path):
    first, running = log.message("user", "one"), log.call("read_file", {"file_path": "a"})
    done = running | {"toolCalls": [running["toolCalls"][0] | {"status": "success"}]}
    later = log.message("gemini", "two")
    log.path.unlink()
    with tailing(logs, tmp_path / "state") as tail:

        def save(*messages, cut=None):
            log.path.with_suffix(".json").write_text(json.dumps(log.header | {"messages": messages}, indent=2)[:cut])
            tail.look()
            return tail.store.session(log.id).cursor

        epoch = save(first, running).epoch
        assert save(first, done, cut=0) == save(first, done, cut=300) == (2, epoch)
        assert save(first, done, later) == (4, epoch)
        assert tail.contents() == read_whole(logs)
        assert save(first, later).epoch != epoch
        assert tail.contents() == read_whole(logs)


def test_the_default_folder_is_read(serve, home):
    log = GeminiLog(home / ".gemini/tmp")
    log.message("user", "one")
    assert serve().session(log.id, block_count=1)["agent"] == "gemini"


@pytest.mark.parametrize("seed", range(10))
def test_any_chunking_with_restarts_equals_reading_whole(log, logs, tmp_path, seed):
    child = GeminiLog(logs, log)
    child.call("read_file", {"file_path": ".env"}, "success", output="KEY=1")
    log.call("invoke_agent", {"prompt": "Audit"}, "success", agent=child.id)
    log.call("web_fetch", {"prompt": "https://example.com"}, "error", error="No")
    compress(log, "$patch")
    log.raw({"$rewindTo": log.message("user", "oops")["id"]})
    document = {"sessionId": "old", "projectHash": "ab", "messages": [{"id": "1", "type": "user", "content": "hi"}]}
    (logs / "old.json").write_text(json.dumps(document, indent=2))
    assert_any_chunking_equals_whole(logs, tmp_path, seed)
