"""Pi's logs."""

from datetime import timedelta

import pytest

from tests.support.logs import START
from tests.support.pi import PiLog
from tests.support.reading import assert_any_chunking_equals_whole, calls_of, of_type, session_in, sessions_in


@pytest.fixture
def log(logs):
    return PiLog(logs)


def states(session):
    return {block["text"]: block["state"] for block in of_type(session, "user")}


@pytest.mark.parametrize(
    ("output", "fields", "expected"),
    [
        ("Command exited with code 3", {"durationMs": 1}, ("ok", 0)),
        ("oops\n\nCommand exited with code 3", {"isError": True, "durationMs": 1}, ("error", 3)),
        ("half\n\nCommand aborted", {"isError": True, "durationMs": 1}, ("interrupted", None)),
        ("Command timed out after 5 seconds", {"isError": True, "durationMs": 1}, ("error", None)),
        ("Not on a Friday", {"isError": True}, ("denied", None)),
        ('Validation failed for tool "bash"', {"isError": True}, ("error", None)),
    ],
)
def test_a_commands_outcome(log, output, fields, expected):
    log.result(log.call("bash", {"command": "make"}, durationMs=9), output, **fields)
    (call,) = calls_of(session_in(log.path))
    assert (call["outcome"], call.get("exit_code")) == expected


def test_an_old_version_has_no_durations_and_one_replacement_for_each_edit(log):
    log.result(log.call("edit", {"path": "a.py", "oldText": "one", "newText": "two"}), "No such file", isError=True)
    (call,) = calls_of(session_in(log.path))
    assert (call["outcome"], call["diffs"][0]["text"]) == ("error", "@@\n-one\n+two")


def test_only_the_branch_of_the_latest_entry_is_current(log, logs, tmp_path):
    log.prompt("Start")
    fork = log.say("Ready")
    log.prompt("Left")
    left = log.say("Went left")
    log.last = fork
    log.prompt("Right")
    assert states(session_in(logs)) == {"Start": "current", "Left": "rewound", "Right": "current"}
    log.last = left
    log.prompt("On")
    assert states(session_in(logs)) == {"Start": "current", "Left": "current", "Right": "rewound", "On": "current"}
    assert_any_chunking_equals_whole(logs, tmp_path, seed=1)


def test_a_damaged_line_is_no_rewind(log):
    log.prompt("Start")
    log.raw(b'{"type": "message", "id": "lost"\n')
    log.last = "lost"
    fork = log.prompt("Next")
    log.prompt("Left")
    log.last = fork
    log.prompt("Right")
    assert list(states(session_in(log.path)).values()) == ["current", "current", "rewound", "current"]


def test_a_forks_copy_is_inherited_and_not_counted(log, logs):
    log.prompt("Old")
    last = log.say("Done")
    fork = PiLog(logs, start=START + timedelta(hours=1), parentSession=f"C:\\sessions\\{log.path.name}")
    fork.raw(log.path.read_bytes().partition(b"\n")[2])
    fork.last = last
    fork.prompt("New")
    fork.say("Done again")
    session = sessions_in(logs)[fork.id]
    assert states(session) == {"Old": "inherited", "New": "current"}
    assert (session["forked_from"], session["title"], session["tokens"]["output"]) == (log.id, "New", 10)


def test_a_failed_request_is_a_failure_until_it_is_tried_again(log):
    log.prompt("Go")
    failed = log.message("assistant", content=[], stopReason="error", errorMessage="Overloaded")
    assert session_in(log.path)["status"] == "failed"
    log.entry("context_edit", targetId=failed, replacement=None)
    assert session_in(log.path)["status"] != "failed"


def test_a_compaction_keeps_its_latest_entries_and_counts_its_tokens_apart(log):
    log.prompt("Old")
    log.say("Done")
    kept = log.prompt("Recent")
    log.entry("compaction", summary="So far", firstKeptEntryId=kept, usage={"input": 40, "output": 2})
    session = session_in(log.path)
    (gap,) = of_type(session, "gap")
    assert (gap["text"], gap["gap"]["blocks"]) == ("So far", 2)
    assert (session["tokens"]["input"], session["side_tokens"]["input"]) == (3, 40)
